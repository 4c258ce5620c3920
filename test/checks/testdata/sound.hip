// These kernels have no bug.
#include "frame.h"

KERNEL(copy) { out[I] = in[I]; }
KERNEL(increment) { zero[I] += 1; }
KERNEL(every_other) {
  if (T % 2 == 0) out[I] = in[I];
}
KERNEL(transpose) {
  __shared__ int s[32][32];
  for (int row = T / 32; row < 32; row += 4) s[row][T % 32] = in[I];
  __syncthreads();
  out[I] = s[T % 32][T / 32];
}
KERNEL(transpose_padded) {
  __shared__ int s[32][33];
  for (int row = T / 32; row < 32; row += 4) s[row][T % 32] = in[I];
  __syncthreads();
  out[I] = s[T % 32][T / 32];
}
KERNEL(gather_by_lines) { out[I] = in[I % 16 * 16]; }
KERNEL(much_shared_memory) {
  __shared__ int s[8192];
  s[T * 64] = T;
  __syncthreads();
  out[I] = s[(127 - T) * 64];
}

static __device__ int block_sum(int v) {
  __shared__ int s[128];
  __syncthreads();
  s[T] = v;
  for (int step = 64; step > 0; step /= 2) {
    __syncthreads();
    if (T < step) s[T] += s[T + step];
  }
  __syncthreads();
  return s[0];
}
KERNEL(last_block_sums) {
  __shared__ bool last;
  int sum = block_sum(in[I]);
  if (T == 0) {
    out[blockIdx.x] = sum;
    __threadfence();
    last = atomicAdd(&zero[0], 1) == (int)gridDim.x - 1;
  }
  __syncthreads();
  if (!last) return;
  sum = block_sum(T < (int)gridDim.x ? out[T] : 0);
  if (T == 0) out[0] = sum, zero[0] = 0;
}
KERNEL(last_block_reads_all_threads) {
  __shared__ bool last;
  out[I] = in[I];
  __syncthreads();
  if (T == 0) last = __hip_atomic_fetch_add(&zero[0], 1, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT) == 1;
  __syncthreads();
  if (last) zero[1 + T] = out[T] + out[128 + T];
}
KERNEL(last_block_reads_an_atomic_sum) {
  if (T != 0) return;
  atomicAdd(&zero[1], in[I]);
  __threadfence();
  if (atomicAdd(&zero[0], 1) == 1) out[0] = zero[1] + zero[0];
}
KERNEL(flag_after_the_data) {
  if (I == 128) {
    out[0] = n;
    STORE(&zero[0], 1, RELEASE, AGENT);
  } else if (I == 0) {
    while (LOAD(&zero[0], ACQUIRE, AGENT) == 0) {}
    out[1] = out[T];
  }
}
KERNEL(volatile_flag) {
  volatile int *flag = zero;
  if (I == 0) {
    out[0] = n;
    __threadfence();
    *flag = 1;
  } else if (I == 128) {
    while (*flag == 0) {}
    __threadfence();
    out[1] = out[T];
  }
}
KERNEL(chain_of_flags) {
  int turn = I / 64;
  if (I % 64 != 0) return;
  while (turn > 0 && LOAD(&zero[turn - 1], ACQUIRE, AGENT) == 0) {}
  out[turn] = turn > 0 ? out[0] + out[turn - 1] : 1;
  STORE(&zero[turn], 1, RELEASE, AGENT);
}
KERNEL(lock) {
  if (T % 64 != 0) return;
  for (int round = 0; round < 3; round++) {
    while (atomicCAS(&zero[0], 0, 1) != 0) {}
    __threadfence();
    zero[1] += 1;
    STORE(&zero[0], 0, RELEASE, AGENT);
  }
}
KERNEL(barrier_of_the_grid) {
  for (int round = 1; round <= 4; round++) {
    if (round % 2) out[I] = round;
    else atomicAdd(&zero[255], out[255 - I]);
    __syncthreads();
    if (T == 0) {
      __threadfence();
      atomicAdd(&zero[0], 1);
      while (LOAD(&zero[0], RELAXED, AGENT) < 2 * round) {}
      __threadfence();
    }
    __syncthreads();
  }
}
KERNEL(flag_in_shared_memory) {
  __shared__ int flag, data;
  if (T == 0) flag = 0;
  __syncthreads();
  if (T == 64) {
    data = in[I];
    STORE(&flag, 1, RELEASE, WORKGROUP);
  } else if (T == 0) {
    while (LOAD(&flag, ACQUIRE, WORKGROUP) == 0) {}
    out[I] = data;
  }
}
KERNEL(compaction) {
  __shared__ int count, base;
  if (T == 0) count = 0;
  __syncthreads();
  int mine = in[I] % 3 == 0 ? atomicAdd(&count, 1) : -1;
  __syncthreads();
  if (T == 0) base = atomicAdd(&zero[0], count);
  __syncthreads();
  if (mine >= 0) out[base + mine] = in[I];
}
KERNEL(all_store_the_same) {
  if (in[I] % 2) out[0] = 1;
}
KERNEL(neighbouring_bytes) { ((char *)out)[I % 4 * 64 + I / 4] = I; }
KERNEL(private_array) {
  int a[300];
  for (int i = 0; i < 300; i++) a[i] = in[i % 256];
  out[I] = a[T + 172];
}

template <class Number> __global__ void overrun(Number *out, int n) { out[n] = 1; }
template __global__ void overrun(float *, int);

KERNEL(compare_and_swap_loop) {
  int *p = &zero[I % 2], old = *p, assumed;
  do {
    assumed = old;
    old = atomicCAS(p, assumed, assumed * 3 + in[I]);
  } while (old != assumed);
}
KERNEL(atomic_that_the_compiler_expands) {
  atomicMax((float *)zero, (float)I);
  atomicAdd((double *)zero + 1, (double)I);
}
