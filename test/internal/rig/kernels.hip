// The kernels that the integration tests share.
#include "rocgo.h"

#define KERNEL extern "C" __global__ void

static __device__ __forceinline__ u32 item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ __attribute__((used)) i32 table[4] = {1, 2, 3, 4};

KERNEL empty() {}

KERNEL store(i32 *p, i32 value) { *p = value; }

// Keeps its stream busy until the host or another stream sets *open.
KERNEL gate(i32 *open) {
  while (!__hip_atomic_load(open, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(8);
}

// Ends only if another kernel runs at the same time, with the flags the other way round.
KERNEL meet(i32 *mine, i32 *theirs) {
  __hip_atomic_store(mine, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  while (!__hip_atomic_load(theirs, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(8);
}

// Any change in the order of two calls changes the result.
KERNEL mix(u32 *dst, const u32 *src, u32 salt, u32 n) {
  u32 i = item();
  if (i < n) dst[i] = dst[i] * 31 + src[i] + salt;
}

// Reads a word, and tells the host so without a fence.
KERNEL peek(const u32 *word, u32 *seen) {
  __hip_atomic_store(seen, *word | 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

// Uses the GPU's own floating-point atomic, where it has one.
KERNEL add_float(float *sum) {
  [[clang::atomic(no_fine_grained_memory, no_remote_memory, ignore_denormal_mode)]] {
    __hip_atomic_fetch_add(sum, 1.0f, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  }
}

KERNEL sum_table(i32 *out) { *out = table[0] + table[1] + table[2] + table[3]; }

KERNEL static_lds(i32 *out, i32 i) {
  __shared__ volatile i32 tile[256];
  tile[i & 255] = i;
  *out = tile[i & 255];
}

__launch_bounds__(64) KERNEL at_most_64() {}

// Adds salt + i + pick to out[i], by way of a private array of N words.
template <int N> static __device__ __forceinline__ void through_scratch(u32 *out, u32 salt, u32 pick) {
  volatile u32 local[N];
  u32 i = item();
  for (int k = 0; k < N; k++) local[k] = salt + i + k;
  out[i] += local[pick % N];
}
KERNEL scratch_16(u32 *out, u32 salt, u32 pick) { through_scratch<16>(out, salt, pick); }
KERNEL scratch_64(u32 *out, u32 salt, u32 pick) { through_scratch<64>(out, salt, pick); }
KERNEL scratch_256(u32 *out, u32 salt, u32 pick) { through_scratch<256>(out, salt, pick); }

// Its frames outgrow the default stack at a depth of about 20.
static __device__ __noinline__ u32 descend(u32 depth) {
  volatile u32 frame[8];
  frame[depth % 8] = depth;
  return depth == 0 ? 0 : descend(depth - 1) + frame[depth % 8];
}
KERNEL recurse(u32 *out, u32 depth) { out[item()] = descend(depth + threadIdx.x % 2); }

// No generation has an instruction with this encoding.
KERNEL illegal() { asm volatile(".long 0xbfff0000"); }

// Every generation has this instruction, and the simulator lacks it.
typedef u32 u32x4 __attribute__((ext_vector_type(4)));
KERNEL unsimulated(u32x4 *p) { *p = __builtin_amdgcn_mqsad_u32_u8(threadIdx.x, 1, *p); }
