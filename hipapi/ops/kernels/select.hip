// The first k elements of each row in some order.
#include "common.h"

constexpr int CAPACITY = 2048, TILE = 2 * BLOCK;  // k is at most CAPACITY / 2

// Candidates lie in shared memory, in whatever order threads have added them.
template <class K> struct Candidates {
  K keys[CAPACITY];
  u32 places[CAPACITY];
  u32 count;

  METHOD void add(K key, u32 place) {
    u32 at = __hip_atomic_fetch_add(&count, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    keys[at] = key;
    places[at] = place;
  }

  METHOD void order_pair(u32 low, u32 high) {
    K key = keys[low];
    u32 place = places[low];
    if (key < keys[high] || (key == keys[high] && place < places[high])) return;
    keys[low] = keys[high], places[low] = places[high];
    keys[high] = key, places[high] = place;
  }

  // A bitonic sort, in the form whose pairs all point one way, so that n can be any number.
  METHOD void sort(u32 n) {
    for (u32 run = 1; run < n; run *= 2) {
      for (u32 gap = run; gap > 0; gap /= 2) {
        for (u32 pair = threadIdx.x;; pair += BLOCK) {
          u32 low = 2 * pair - (pair & (gap - 1)), high = low ^ (gap == run ? 2 * gap - 1 : gap);
          if (low >= n) break;
          if (high < n) order_pair(low, high);
        }
        __syncthreads();
      }
    }
  }
};

// A block streams through one part of a row, and keeps only what beats the k-th best so far. Each part has
// at least k elements. If src holds the choices of an earlier launch, src_indices has their indices.
template <class K>
ROCGO_FN void select(K *values, i64 *indices, const K *src, const i64 *src_indices, i64 rows, i64 cols, u32 k, Ordering ordering) {
  __shared__ Candidates<K> best;
  i64 parts = gridDim.y, part = blockIdx.y, start = cols * part / parts;
  u32 size = cols * (part + 1) / parts - start;
  for (i64 row = blockIdx.x; row < rows; row += gridDim.x) {
    i64 first = row * cols + start;
    bool has_limit = false;
    K limit = 0;
    if (threadIdx.x == 0) best.count = 0;
    __syncthreads();
    for (u32 tile = 0; tile < size; tile += TILE) {
      UNROLLED for (u32 i = 0; i < TILE; i += BLOCK) {
        u32 place = tile + i + threadIdx.x;
        if (place >= size) break;
        K key = ordering.key(src[first + place]);
        if (!has_limit || key < limit) best.add(key, place);
      }
      __syncthreads();
      u32 count = best.count;
      __syncthreads();
      if (count > CAPACITY - TILE || (!has_limit && count >= k) || tile + TILE >= size) {
        best.sort(count);
        has_limit = true, limit = best.keys[k - 1];
        if (threadIdx.x == 0) best.count = k;
        __syncthreads();
      }
    }
    for (u32 i = threadIdx.x; i < k; i += BLOCK) {
      i64 from = first + best.places[i], to = (row * parts + part) * k + i;
      if (values) values[to] = src[from];
      indices[to] = src_indices ? src_indices[from] : start + best.places[i];
    }
  }
}

// For a larger k: order has the places of all elements, row by row and sorted within each.
template <class K> ROCGO_FN void take_first(K *values, i64 *indices, const K *src, const i64 *order, i64 rows, i64 cols, i64 k) {
  FOR_EACH(to, rows * k) {
    i64 row = to / k, from = order[row * cols + to % k];
    if (values) values[to] = src[from];
    indices[to] = from - row * cols;
  }
}

KERNEL count_up(i64 *places, i64 count) {
  FOR_EACH(i, count) places[i] = i;
}

KERNEL rows_of(u32 *rows, const i64 *places, i64 count, i64 cols) {
  FOR_EACH(i, count) rows[i] = places[i] / cols;
}

#define SELECT(K)                                                                                                                \
  KERNEL select_##K(K *values, i64 *indices, const K *src, const i64 *src_indices, i64 rows, i64 cols, i64 k, Ordering ordering) { \
    select(values, indices, src, src_indices, rows, cols, k, ordering);                                                          \
  }                                                                                                                              \
  KERNEL take_first_##K(K *values, i64 *indices, const K *src, const i64 *order, i64 rows, i64 cols, i64 k) {                    \
    take_first(values, indices, src, order, rows, cols, k);                                                                      \
  }
FOR_KEY_TYPES(SELECT)
