#include "rocgo.h"

// Turns each of n bytes into its negative.
extern "C" __global__ void negate(u32 n, unsigned char *pixels) {
  u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) pixels[i] = 255 - pixels[i];
}
