// The sum of each row of a float matrix. Rows may be longer than UB.
#include "kernel_operator.h"

using namespace AscendC;

struct RowSumTiling {
  int64_t rows, columns;
  uint32_t tile;  // The elements of a row that are in UB at once.
};

__global__ __aicore__ void row_sum_kernel(GM_ADDR x, GM_ADDR sums, RowSumTiling tiling) {
  GlobalTensor<float> xGm, sumsGm;
  xGm.SetGlobalBuffer((__gm__ float*)x, tiling.rows * tiling.columns);
  sumsGm.SetGlobalBuffer((__gm__ float*)sums, tiling.rows);

  TPipe pipe;
  TQue<TPosition::VECIN, 1> inQueue;
  TQue<TPosition::VECOUT, 1> outQueue;
  TBuf<TPosition::VECCALC> partBuffer, scratchBuffer;
  pipe.InitBuffer(inQueue, 2, tiling.tile * sizeof(float));
  pipe.InitBuffer(outQueue, 2, sizeof(float));
  pipe.InitBuffer(partBuffer, sizeof(float));
  pipe.InitBuffer(scratchBuffer, tiling.tile * sizeof(float));
  LocalTensor<float> part = partBuffer.Get<float>(), scratch = scratchBuffer.Get<float>();

  for (int64_t row = GetBlockIdx(); row < tiling.rows; row += GetBlockNum()) {
    LocalTensor<float> sum = outQueue.AllocTensor<float>();
    Duplicate(sum, 0.0f, 1);

    for (int64_t at = 0; at < tiling.columns; at += tiling.tile) {
      const uint32_t count = tiling.columns - at < tiling.tile ? tiling.columns - at : tiling.tile;
      const DataCopyExtParams tile{1, static_cast<uint32_t>(count * sizeof(float)), 0, 0, 0};
      LocalTensor<float> values = inQueue.AllocTensor<float>();
      DataCopyPad(values, xGm[row * tiling.columns + at], tile, DataCopyPadExtParams<float>());
      inQueue.EnQue(values);

      values = inQueue.DeQue<float>();
      ReduceSum(part, values, scratch, count);
      PipeBarrier<PIPE_V>();
      Add(sum, sum, part, 1);
      PipeBarrier<PIPE_V>();
      inQueue.FreeTensor(values);
    }

    outQueue.EnQue(sum);
    sum = outQueue.DeQue<float>();
    DataCopyPad(sumsGm[row], sum, DataCopyExtParams{1, sizeof(float), 0, 0, 0});
    outQueue.FreeTensor(sum);
  }
}
