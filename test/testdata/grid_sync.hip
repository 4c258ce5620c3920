// Kernels that wait for each other through ROCm's device library.
#include "rocgo.h"

extern "C" {
__device__ void __ockl_grid_sync(), __ockl_multi_grid_sync();
__device__ u32 __ockl_multi_grid_thread_rank(), __ockl_multi_grid_size();
}

// In each round, every thread takes the word of one in another block.
template <void (*sync)()> __device__ void rotate(volatile u32 *words, u32 rank, u32 size) {
  for (int round = 0; round < 3; round++) {
    u32 taken = words[(rank + blockDim.x) % size];
    sync();
    words[rank] = taken;
    sync();
  }
}

extern "C" __global__ void rotate_grid(u32 *words) {
  rotate<__ockl_grid_sync>(words, blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x);
}

extern "C" __global__ void rotate_grids(u32 *words) {
  rotate<__ockl_multi_grid_sync>(words, __ockl_multi_grid_thread_rank(), __ockl_multi_grid_size());
}
