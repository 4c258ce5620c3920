// The kernels behind copies and fills. blit.go states how they are launched.
#include "rocgo.h"

namespace {

constexpr u32 group_size = 256;

typedef u32 Chunk __attribute__((ext_vector_type(4)));

// The kernel driver sets SH_MEM_CONFIG to unaligned mode on every supported GPU
// (update_qpd_v9 and its successors), so this is a single load too.
typedef Chunk UnalignedChunk __attribute__((aligned(1)));

// A range of bytes, cut where its destination is aligned for chunks.
struct Cut {
  u32 head;  // bytes before the first chunk
  u64 body;  // bytes in whole chunks
  u32 tail;  // bytes after the last chunk

  __device__ Cut(const u8 *dst, u64 bytes) {
    u32 to_boundary = -(u64)dst % sizeof(Chunk);
    head = bytes < to_boundary ? bytes : to_boundary;
    tail = (bytes - head) % sizeof(Chunk);
    body = bytes - head - tail;
  }
};

// blockDim would bring in the hidden arguments, which a launch then has to fill.
__device__ u32 item() { return blockIdx.x * group_size + threadIdx.x; }

// Gives each of the first work-items one byte of the head or the tail.
template <class Write> __device__ void for_edge_byte(Cut cut, Write write) {
  u32 i = item();
  if (i < cut.head + cut.tail) write(i < cut.head ? i : cut.body + i);
}

// Deals out the chunks so that a wave touches consecutive addresses.
template <class Write> __device__ void for_chunks(Cut cut, u32 items, Write write) {
  u64 end = cut.head + cut.body, stride = items * sizeof(Chunk);
#pragma nounroll
  for (u64 at = cut.head + item() * sizeof(Chunk); at < end; at += stride) write(at);
}

}  // namespace

extern "C" __global__ __launch_bounds__(group_size) void copy(u8 *dst, const u8 *src, u64 bytes, u32 items) {
  Cut cut(dst, bytes);
  for_edge_byte(cut, [=](u64 at) { dst[at] = src[at]; });
  for_chunks(cut, items, [=](u64 at) { *(Chunk *)(dst + at) = *(const UnalignedChunk *)(src + at); });
}

extern "C" __global__ __launch_bounds__(group_size) void fill(u8 *dst, u64 bytes, u32 pattern, u32 items) {
  Cut cut(dst, bytes);
  for_edge_byte(cut, [=](u64 at) { dst[at] = pattern >> (u64)(dst + at) % 4 * 8; });
  for_chunks(cut, items, [=](u64 at) { *(Chunk *)(dst + at) = pattern; });
}

// Whoever sees the value must see what earlier work wrote, so the store releases.
extern "C" __global__ __launch_bounds__(group_size) void store(void *dst, u64 value, u32 bytes) {
  if (bytes == sizeof(u64))
    __hip_atomic_store((u64 *)dst, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  else
    __hip_atomic_store((u32 *)dst, (u32)value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

extern "C" __global__ __launch_bounds__(group_size) void load(u64 *dst, void *src, u32 bytes) {
  if (bytes == sizeof(u64))
    *dst = __hip_atomic_load((u64 *)src, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
  else
    *dst = __hip_atomic_load((u32 *)src, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

namespace {

// A box of bytes, and how the grid is spread over it. A group covers 1 << shift
// chunks of as many rows as that leaves work-items for.
struct Box {
  u64 width, height, depth;
  u32 shift, groups_x, groups_y, groups_z;
};

// Calls write with the place of each chunk, and the bytes from there to the row's end.
template <class Write> __device__ void for_box(Box box, Write write) {
  u32 across = 1u << box.shift, down = group_size >> box.shift;
  u64 first_x = ((u64)blockIdx.x * across + threadIdx.x % across) * sizeof(Chunk);
  u64 first_y = (u64)blockIdx.y * down + (threadIdx.x >> box.shift);
  for (u64 z = blockIdx.z; z < box.depth; z += box.groups_z)
    for (u64 y = first_y; y < box.height; y += box.groups_y * down)
      for (u64 x = first_x; x < box.width; x += box.groups_x * across * sizeof(Chunk)) write(x, y, z, box.width - x);
}

}  // namespace

#define BOX_PARAMETERS u64 width, u64 height, u64 depth, u32 shift, u32 groups_x, u32 groups_y, u32 groups_z
#define BOX (Box{width, height, depth, shift, groups_x, groups_y, groups_z})

extern "C" __global__ __launch_bounds__(group_size) void copy_rect(u8 *dst, u64 dst_row, u64 dst_slice, BOX_PARAMETERS,
                                                                   const u8 *src, u64 src_row, u64 src_slice) {
  for_box(BOX, [=](u64 x, u64 y, u64 z, u64 left) {
    u8 *to = dst + z * dst_slice + y * dst_row + x;
    const u8 *from = src + z * src_slice + y * src_row + x;
    if (left >= sizeof(Chunk)) {
      *(UnalignedChunk *)to = *(const UnalignedChunk *)from;
      return;
    }
#pragma nounroll
    for (u32 i = 0; i < (u32)left; i++) to[i] = from[i];
  });
}

extern "C" __global__ __launch_bounds__(group_size) void fill_rect(u8 *dst, u64 dst_row, u64 dst_slice, BOX_PARAMETERS,
                                                                   u64 low, u64 high) {
  for_box(BOX, [=](u64 x, u64 y, u64 z, u64 left) {
    u8 *to = dst + z * dst_slice + y * dst_row + x;
    if (left >= sizeof(Chunk)) {
      *(UnalignedChunk *)to = Chunk{(u32)low, (u32)(low >> 32), (u32)high, (u32)(high >> 32)};
      return;
    }
#pragma nounroll
    for (u32 i = 0; i < (u32)left; i++) to[i] = (i < 8 ? low : high) >> i % 8 * 8;
  });
}

// What the device library's grid barriers work on: mg_info of ockl's cg.cl.
struct GridSync {
  u32 *all_grids;
  u32 grid, grids;
  u64 earlier_items, all_items;
  u32 arrivals[2];
  u32 groups;
};

extern "C" __global__ __launch_bounds__(group_size) void start_grid(GridSync *sync, u32 groups, u32 *all_grids, u32 grid, u32 grids,
                                                                    u64 earlier_items, u64 all_items) {
  *sync = {all_grids, grid, grids, earlier_items, all_items, {}, groups};
  // The library counts arrivals in memory on the other processors.
#if defined(__GFX10__) || defined(__GFX9__) && !defined(__gfx942__) && !defined(__gfx950__) && !defined(__gfx9_4_generic__)
  __builtin_amdgcn_ds_gws_init(groups - 1, 0);
#endif
}
