// Kernels that reach the host through ROCm's device library.
#include "rocgo.h"

#define KERNEL extern "C" __global__ void

extern "C" {
__device__ int printf(const char *, ...);
__device__ u64 __ockl_fprintf_stderr_begin();
__device__ u64 __ockl_fprintf_append_string_n(u64 message, const char *text, u64 size, u32 last);
}

KERNEL conversions(const char *text, int *result) {
  *result = printf("%d|%5.2f|%-6s|%#llx|%c|%*u|%.3s|%s|%%\n", -7, 2.5f, "ab", 1ull << 40, 'z', 4, 9u, text, text);
}

// Lanes of one wave send different numbers of pieces, and some send none.
KERNEL everyone(const char *text) {
  u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 3) printf("%u %s\n", i, text + i % 100);
}

KERNEL check(int ok) {
  if (ok) return;
  const char message[] = "it does not hold\n";
  __ockl_fprintf_append_string_n(__ockl_fprintf_stderr_begin(), message, sizeof message, 1);
  __builtin_trap();
}
