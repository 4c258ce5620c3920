// One pass of a radix sort, which orders the elements by one byte of their keys. Each block has one
// part of them. counts[digit][part] is scanned in between, and then says where those elements go.
#include "common.h"

constexpr int DIGITS = 256, PER_THREAD = 8, TILE = BLOCK * PER_THREAD, MOST_WAVES = BLOCK / 32;
static_assert(DIGITS == BLOCK, "each thread looks after one digit");

// Mirrors the type in sort.go.
struct Pass {
  i64 count, part_size, shift;
  Ordering ordering;

  template <class K> METHOD u32 digit(K bits) const { return ordering.key(bits) >> shift & (DIGITS - 1); }
  METHOD i64 start() const { return blockIdx.x * part_size; }
  METHOD i64 end() const { return min(start() + part_size, count); }
};

ROCGO_FN u32 shared_add(u32 *counter, u32 n) { return __hip_atomic_fetch_add(counter, n, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP); }

template <class K> ROCGO_FN void count_digits(u64 *counts, const K *keys, Pass pass) {
  __shared__ u32 seen[DIGITS];
  seen[threadIdx.x] = 0;
  __syncthreads();
  for (i64 at = pass.start() + threadIdx.x * PACK<K>; at < pass.end(); at += BLOCK * PACK<K>) {
    auto some = load_some<PACK<K>>(keys + at, pass.end() - at);
    UNROLLED for (int i = 0; i < PACK<K>; i++) {
      if (at + i < pass.end()) shared_add(&seen[pass.digit<K>(some[i])], 1);
    }
  }
  __syncthreads();
  counts[threadIdx.x * gridDim.x + blockIdx.x] = seen[threadIdx.x];
}

// Returns how many elements with this digit the wave has seen before, and counts these in. The whole wave calls it.
ROCGO_FN u32 rank_in_wave(u32 *seen, u32 digit, bool present) {
  u64 peers = __ballot(present);
  UNROLLED for (int bit = 1; bit < DIGITS; bit *= 2) peers &= __ballot(digit & bit) ^ (digit & bit ? 0 : ~0ull);
  u32 earlier_peers = __builtin_popcountll(peers & ((1ull << __lane_id()) - 1)), before = 0;
  if (present && earlier_peers == 0) before = shared_add(&seen[digit], __builtin_popcountll(peers));
  return __shfl(before, present ? __builtin_ctzll(peers) : 0) + earlier_peers;
}

// A tile is ordered in shared memory first, so that neighbouring threads write neighbouring elements.
template <class K>
ROCGO_FN void scatter(K *to_keys, u8 *to_values, const K *keys, const u8 *values, i64 value_size, const u64 *offsets, Pass pass) {
  __shared__ u32 seen[MOST_WAVES][DIGITS];
  __shared__ i64 destination[DIGITS];  // of place 0 of the tile, if that had the digit
  __shared__ K ordered[TILE];
  __shared__ u16 origin[TILE];
  int waves = BLOCK / warpSize, wave = threadIdx.x / warpSize, first = wave * warpSize * PER_THREAD + __lane_id();
  i64 next = offsets[threadIdx.x * gridDim.x + blockIdx.x];
  for (i64 tile = pass.start(); tile < pass.end(); tile += TILE) {
    int size = min(pass.end() - tile, (i64)TILE);
    for (int w = 0; w < waves; w++) seen[w][threadIdx.x] = 0;
    __syncthreads();

    K mine[PER_THREAD];
    u32 ranks[PER_THREAD];
    UNROLLED for (int i = 0; i < PER_THREAD; i++) mine[i] = first + i * warpSize < size ? keys[tile + first + i * warpSize] : 0;
    UNROLLED for (int i = 0; i < PER_THREAD; i++) ranks[i] = rank_in_wave(seen[wave], pass.digit(mine[i]), first + i * warpSize < size);
    __syncthreads();

    u32 with_digit = 0, all;
    for (int w = 0; w < waves; w++) with_digit += seen[w][threadIdx.x];
    u32 place = block_prefix(with_digit, all);
    destination[threadIdx.x] = next - place;
    next += with_digit;
    for (int w = 0; w < waves; w++) {
      u32 in_wave = seen[w][threadIdx.x];
      seen[w][threadIdx.x] = place;
      place += in_wave;
    }
    __syncthreads();

    UNROLLED for (int i = 0; i < PER_THREAD; i++) {
      if (first + i * warpSize >= size) break;
      u32 at = seen[wave][pass.digit(mine[i])] + ranks[i];
      ordered[at] = mine[i];
      origin[at] = first + i * warpSize;
    }
    __syncthreads();

    for (int at = threadIdx.x; at < size; at += BLOCK) {
      i64 to = destination[pass.digit(ordered[at])] + at;
      to_keys[to] = ordered[at];
      if (values) copy_bytes(to_values + to * value_size, values + (tile + origin[at]) * value_size, value_size);
    }
  }
}

#define SORT(K)                                                                                                                   \
  KERNEL count_digits_##K(u64 *counts, const K *keys, Pass pass) { count_digits(counts, keys, pass); }                            \
  KERNEL scatter_##K(K *to_keys, u8 *to_values, const K *keys, const u8 *values, i64 value_size, const u64 *offsets, Pass pass) { \
    scatter(to_keys, to_values, keys, values, value_size, offsets, pass);                                                         \
  }
FOR_KEY_TYPES(SORT)
