// Each kernel has one bug. A comment names its kind on its line, or for a race on those of both sides.
#include "frame.h"

KERNEL(write_one_past) {
  out[I + 1] = 1;  // out of bounds
}
KERNEL(read_one_past) {
  int v = in[I + 1];  // out of bounds
  out[I] = v;
}
KERNEL(write_one_before) {
  out[I - 1] = 1;  // out of bounds
}
KERNEL(read_one_before) {
  int v = in[I - 1];  // out of bounds
  out[I] = v;
}
KERNEL(byte_past) {
  if (I == 0) ((char *)out)[4 * n] = 1;  // out of bounds
}
KERNEL(byte_before) {
  if (I == 0) ((char *)out)[n - 257] = 1;  // out of bounds
}
KERNEL(word_across_the_end) {
  if (I == 0) *(int *)((char *)out + 4 * n - 3) = 1;  // out of bounds
}
KERNEL(vector_across_the_end) {
  if (I < 64) *(int4v *)(out + 4 * I + n / 256) = I;  // out of bounds
}
KERNEL(loop_to_and_with_n) {
  for (int i = I; i <= n; i += 256) {
    out[i] = i;  // out of bounds
  }
}
KERNEL(uniform_read_past) {
  int v = in[n];  // out of bounds
  out[I] = v;
}
KERNEL(atomic_past) {
  atomicAdd(&zero[in[I] + 1], 1);  // out of bounds
}
KERNEL(wrong_pitch) {
  out[I / 16 * 17 + I % 16] = 1;  // out of bounds
}
KERNEL(far_past) {
  if (I == 0) out[n * 1024] = 1;  // out of bounds
}
KERNEL(wild_pointer) {
  out[((i64)n << 32) + I] = 1;  // page fault
}
static __device__ __noinline__ void put(int *p, int i) {
  p[i] = i;  // out of bounds in called_function
}
KERNEL(called_function) { put(out, I + 1); }

KERNEL(shared_write_past) {
  __shared__ int s[128];
  s[T + 1] = T;  // out of bounds
  __syncthreads();
  out[I] = s[T | 1];
}
KERNEL(shared_read_past) {
  __shared__ int s[128];
  s[T] = T;
  __syncthreads();
  int v = s[T + 1];  // out of bounds
  out[I] = v;
}
KERNEL(shared_read_before) {
  __shared__ int s[128];
  s[T] = T;
  __syncthreads();
  int v = s[T - n / 256];  // out of bounds
  out[I] = v;
}
KERNEL(shared_byte_past) {
  __shared__ char s[127];
  s[T] = T;  // out of bounds
  __syncthreads();
  out[I] = s[T / 2];
}
KERNEL(too_little_dynamic) {
  HIP_DYNAMIC_SHARED(i64, wide)
  wide[T] = T;  // out of bounds
  __syncthreads();
  out[I] = wide[T / 2];
}
KERNEL(private_write_past) {
  int a[300];
  for (int i = 0; i < 300; i++) a[i] = in[i % 256];
  a[n + 48 + T % 8] = 1;  // out of bounds
  out[I] = a[T];
}
KERNEL(private_read_past) {
  int a[300];
  for (int i = 0; i < 300; i++) a[i] = in[i % 256];
  int v = a[n + 48 + T % 8];  // out of bounds
  out[I] = v;
}

KERNEL(accumulate_into_blank) {
  out[I] += in[I];  // uninitialised read
}
KERNEL(half_written) {
  if (T < 127) out[I] = 1;
  __syncthreads();
  int v = out[I ^ 127];  // uninitialised read
  zero[I] = v;
}
KERNEL(atomic_on_blank) {
  atomicAdd(out, 1);  // uninitialised read
}
KERNEL(uniform_read_of_blank) {
  int v = out[n - 1];  // uninitialised read
  zero[I] = v;
}
KERNEL(blank_byte) {
  char *bytes = (char *)out;
  bytes[2 * I] = 1;
  __syncthreads();
  int v = bytes[2 * I + n / 256];  // uninitialised read
  zero[I] = v;
}
KERNEL(shared_not_cleared) {
  __shared__ int s[16];
  atomicAdd(&s[in[I] % 16], 1);  // uninitialised read
  __syncthreads();
  out[I] = s[T % 16];
}
KERNEL(shared_tail_not_written) {
  __shared__ int s[128];
  if (I < n - 3) s[T] = in[I];
  __syncthreads();
  int v = s[127 - T];  // uninitialised read
  out[I] = v;
}
KERNEL(left_by_another_block_dynamic) {
  HIP_DYNAMIC_SHARED(int, s)
  if (blockIdx.x == 0) s[T] = T;
  __syncthreads();
  int v = s[127 - T];  // uninitialised read
  out[I] = v;
}
KERNEL(private_not_written) {
  int a[300];
  for (int i = 0; i < n; i++) a[i] = in[i];
  int v = a[T + 150];  // uninitialised read
  out[I] = v;
}

KERNEL(no_barrier_before_read) {
  __shared__ int s[128];
  s[T] = 0;
  __syncthreads();
  s[T] = in[I];        // data race
  int v = s[127 - T];  // data race
  out[I] = v;
}
KERNEL(no_barrier_before_reuse) {
  __shared__ int s[128];
  s[T] = in[I];
  __syncthreads();
  int v = s[127 - T];  // data race
  s[T] = v + 1;        // data race
  __syncthreads();
  out[I] = s[T ^ 1];
}
KERNEL(reduction_without_barriers) {
  __shared__ int s[128];
  s[T] = in[I];
  if (T == 0) zero[blockIdx.x] = 0;
  __syncthreads();
  for (int step = n / 4; step > 0; step /= 2) {
    int v = s[(T + step) % 128];  // data race
    s[T] += v;                    // data race
  }
  out[I] = s[T];
}
KERNEL(scan_in_place) {
  __shared__ int s[128];
  s[T] = in[I];
  for (int step = 1; step < n / 2; step *= 2) {
    __syncthreads();
    if (T >= step) s[T] += s[T - step];  // data race
  }
  out[I] = s[T];
}
KERNEL(shared_counter_without_atomics) {
  __shared__ int count;
  if (T == 0) count = 0;
  __syncthreads();
  if (T % 64 == 0) count += in[I] + 1;  // data race
  __syncthreads();
  out[I] = count;
}
KERNEL(counter_read_too_soon) {
  __shared__ int count;
  if (T == 0) count = 0;
  __syncthreads();
  int mine = atomicAdd(&count, 1);  // data race
  int all = count;                  // data race
  out[I] = mine + all;
}
KERNEL(counter_cleared_too_late) {
  if (I == 255) zero[0] = n;  // data race
  atomicAdd(&zero[0], 1);     // data race
}
KERNEL(sum_of_blocks_without_atomics) {
  if (T == 0) zero[0] += in[I] + 1;  // data race
}
KERNEL(blocks_write_one_word) {
  if (T == 0) out[0] = blockIdx.x;  // data race
}
KERNEL(threads_of_a_wave_write_one_word) {
  if (I < 32) out[0] = I;  // data race
}
KERNEL(histogram_without_atomics) {
  zero[in[I] % 64] += 1;  // data race
}
KERNEL(stencil_in_place) {
  int v = zero[(I + 1) % n];  // data race
  zero[I] = v + 1;            // data race
}
KERNEL(barrier_does_not_reach_other_blocks) {
  zero[I] = I + 1;  // data race
  __syncthreads();
  int v = zero[n - 1 - I];  // data race
  out[I] = v;
}
KERNEL(bytes_of_two_waves) {
  char *bytes = (char *)out;
  if (I % 64 == 0) bytes[I / 128] = I / 64;  // data race
}
KERNEL(last_block_without_a_fence) {
  if (T != 0) return;
  out[blockIdx.x] = in[I];  // data race
  if (atomicAdd(&zero[0], 1) == 1) {
    __threadfence();
    int v = out[1 - blockIdx.x];  // data race
    zero[1] = v;
  }
}
KERNEL(flag_before_the_data) {
  if (I == 0) {
    __threadfence();
    atomicAdd(&zero[0], 1);
    zero[1] = n;  // data race
  } else if (I == 128) {
    while (LOAD(&zero[0], ACQUIRE, AGENT) == 0) {}
    int v = zero[1 + T];  // data race
    out[0] = v;
  }
}
KERNEL(two_locks_for_one_word) {
  if (T != 0) return;
  while (atomicCAS(&zero[blockIdx.x], 0, 1) != 0) {}
  __threadfence();
  zero[2] += 1;  // data race
  __threadfence();
  atomicCAS(&zero[blockIdx.x], 1, 0);
}

KERNEL(barrier_in_a_branch) {
  out[I] = 1;
  if (T < 64) {
    __syncthreads();  // divergent barrier
    zero[I] = 1;
  }
}
KERNEL(return_before_a_barrier) {
  if (I >= n - 64) return;
  out[I] = 1;
  __syncthreads();  // divergent barrier
  zero[I] = 1;
}
KERNEL(barrier_in_an_uneven_loop) {
  for (int i = T; i < n - 64; i += 128) {
    out[I] = i;
    __syncthreads();  // divergent barrier
  }
}
KERNEL(barrier_skipped_for_the_next) {
  if (T < 64) {
    out[I] = 1;
    __syncthreads();  // divergent barrier
  }
  zero[I] = 1;
  __syncthreads();  // divergent barrier
  zero[I] = 2;
}

KERNEL(trap) {
  if (I == n - 1) __builtin_trap();  // trap
}
