// Kernels that allocate through ROCm's device library.
#include "rocgo.h"

extern "C" {
__device__ u32 *__ockl_dm_alloc(u64 size);
__device__ void __ockl_dm_dealloc(u32 *);
}

// Each thread marks both ends of a block of its own.
extern "C" __global__ void allocate(u32 **blocks, u64 words) {
  u32 *block = blocks[threadIdx.x] = __ockl_dm_alloc(4 * words);
  if (block) block[0] = block[words - 1] = threadIdx.x;
}

extern "C" __global__ void release(u32 **blocks, u64 words, u32 *intact) {
  u32 *block = blocks[threadIdx.x];
  if (block && block[0] == threadIdx.x && block[words - 1] == threadIdx.x) __atomic_fetch_add(intact, 1, __ATOMIC_RELAXED);
  __ockl_dm_dealloc(block);
}
