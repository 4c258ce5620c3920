// What people write for hipcc, host code included.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <cassert>
#include <rocprim/block/block_reduce.hpp>

__global__ void activate(__half *out, const float4 *in, int n) {
  assert(n > 0);
  using Reduce = rocprim::block_reduce<float, 64>;
  __shared__ Reduce::storage_type storage;
  float4 v = in[threadIdx.x];
  float sum;
  Reduce().reduce(tanhf(v.x + v.w), sum, storage);
  if (threadIdx.x == 0) {
    *out = __float2half(sum);
    printf("%d values\n", n);
  }
}

int main() {
  activate<<<1, 64>>>(nullptr, nullptr, 0);
  return hipDeviceSynchronize();
}
