// z = x + y, for any length and any number of blocks.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t kTileBytes = 16384;
constexpr uint8_t kBuffers = 2;  // One tile is copied while another is computed.

template <typename T>
__global__ __aicore__ void add_kernel(GM_ADDR x, GM_ADDR y, GM_ADDR z, int64_t n) {
  constexpr int64_t kTile = kTileBytes / sizeof(T);
  const int64_t share = (n + GetBlockNum() - 1) / GetBlockNum();
  const int64_t begin = share * GetBlockIdx();
  const int64_t end = begin + share < n ? begin + share : n;

  GlobalTensor<T> xGm, yGm, zGm;
  xGm.SetGlobalBuffer((__gm__ T*)x, n);
  yGm.SetGlobalBuffer((__gm__ T*)y, n);
  zGm.SetGlobalBuffer((__gm__ T*)z, n);

  TPipe pipe;
  TQue<TPosition::VECIN, 1> xQueue, yQueue;
  TQue<TPosition::VECOUT, 1> zQueue;
  pipe.InitBuffer(xQueue, kBuffers, kTileBytes);
  pipe.InitBuffer(yQueue, kBuffers, kTileBytes);
  pipe.InitBuffer(zQueue, kBuffers, kTileBytes);

  for (int64_t at = begin; at < end; at += kTile) {
    const uint32_t count = end - at < kTile ? end - at : kTile;
    const DataCopyExtParams tile{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
    const DataCopyPadExtParams<T> noPadding;

    LocalTensor<T> xLocal = xQueue.AllocTensor<T>();
    LocalTensor<T> yLocal = yQueue.AllocTensor<T>();
    DataCopyPad(xLocal, xGm[at], tile, noPadding);
    DataCopyPad(yLocal, yGm[at], tile, noPadding);
    xQueue.EnQue(xLocal);
    yQueue.EnQue(yLocal);

    xLocal = xQueue.DeQue<T>();
    yLocal = yQueue.DeQue<T>();
    LocalTensor<T> zLocal = zQueue.AllocTensor<T>();
    Add(zLocal, xLocal, yLocal, count);
    zQueue.EnQue(zLocal);
    xQueue.FreeTensor(xLocal);
    yQueue.FreeTensor(yLocal);

    zLocal = zQueue.DeQue<T>();
    DataCopyPad(zGm[at], zLocal, tile);
    zQueue.FreeTensor(zLocal);
  }
}
