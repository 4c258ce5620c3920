#include "rocgo.h"

// Each thread notes the size of its block and of the grid, at its place in rows of some length.
extern "C" __global__ void note_shape(u32 *out, u32 row, u32 block_x, u32 block_y) {
  u32 x = blockIdx.x * block_x + threadIdx.x, y = blockIdx.y * block_y + threadIdx.y;
  out[y * row + x] = gridDim.x << 24 | gridDim.y << 16 | blockDim.x << 8 | blockDim.y;
}
