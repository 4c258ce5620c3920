#include "rocgo.h"

// Ends only if all its blocks run at once.
extern "C" __global__ void meet(u32 *arrived) {
  __atomic_fetch_add(arrived, 1, __ATOMIC_ACQ_REL);
  while (__atomic_load_n(arrived, __ATOMIC_ACQUIRE) < gridDim.x * blockDim.x) __builtin_amdgcn_s_sleep(8);
}
