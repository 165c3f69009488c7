#include "kernel_operator.h"
#include "old_tiling.h"

extern "C" __global__ __aicore__ void ramp(GM_ADDR out, int32_t start, float shift, Tiling tiling) {
  AscendC::GlobalTensor<float> global;
  global.SetGlobalBuffer((__gm__ float*)out);
  global.SetValue(AscendC::GetBlockIdx(), start + shift + tiling.step * AscendC::GetBlockIdx());
}
