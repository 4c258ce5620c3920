// Reductions of rows, and scans. A long row is cut into parts, whose results a second launch combines.
#include "common.h"

// Mirrors the type in reduce.go. A team of threads reduces one part of one row.
struct Split {
  i64 rows, cols, parts, part_size, team;
};

// Op has a State, and visit(state, row, first, available) to take in its next STEP elements.
template <class Op> ROCGO_FN void reduce(Op op, Split split) {
  __shared__ typename Op::State states[BLOCK];
  u32 team = split.team, member = threadIdx.x & (team - 1), shift = __builtin_ctz(team), teams = BLOCK >> shift;
  i64 part = blockIdx.y, start = part * split.part_size, end = min(start + split.part_size, split.cols);
  for (i64 first_row = (i64)blockIdx.x * teams; first_row < split.rows; first_row += (i64)gridDim.x * teams) {
    i64 row = first_row + (threadIdx.x >> shift);
    auto state = Op::identity();
    if (row < split.rows) {
      i64 at = start + member * Op::STEP;
      _Pragma("unroll 4") for (; at + Op::STEP <= end; at += team * Op::STEP) op.visit(state, row * split.cols, at, Op::STEP);
      if (at < end) op.visit(state, row * split.cols, at, end - at);
    }
    for (u32 half = team / 2; half > 0; half /= 2) {
      if (member >= half && member < 2 * half) states[threadIdx.x] = state;
      __syncthreads();
      if (member < half) state = Op::combine(state, states[threadIdx.x + half]);
    }
    if (member == 0 && row < split.rows) op.finish(state, row, row * split.parts + part);
    __syncthreads();
  }
}

template <class In, class Out> struct Sum {
  typedef Wide<Out> State;
  static constexpr int STEP = PACK<In>;
  const In *src;
  Out *dst;
  State *partials;  // takes the place of dst unless it is null

  static METHOD State identity() { return 0; }
  static METHOD State combine(State a, State b) { return a + b; }
  METHOD void visit(State &sum, i64 row_start, i64 at, i64 available) const {
    auto values = load_some<STEP>(src + row_start + at, available);
    State of_values = 0;
    UNROLLED for (int i = 0; i < STEP; i++) of_values += (State)values[i];
    sum += of_values;
  }
  METHOD void finish(State sum, i64 row, i64 slot) const {
    if (partials) {
      partials[slot] = sum;
    } else {
      dst[row] = (Out)sum;
    }
  }
};

// The element with the smallest key, and of several the first. Mirrors the type in reduce.go.
struct Winner {
  u64 key;
  i64 index;  // -1 for none, which as an unsigned number loses every tie
};

template <class K> struct Extreme {
  typedef Winner State;
  const K *src;
  K *values;  // this or indices is null
  i64 *indices;
  i64 cols;
  K of_nothing;

  static METHOD State identity() { return {(K)~0ull, -1}; }
  static METHOD State combine(State a, State b) {
    return (K)b.key < (K)a.key || ((K)b.key == (K)a.key && (u64)b.index < (u64)a.index) ? b : a;
  }
  METHOD void finish(State best, i64 row, i64) const {
    if (indices) {
      indices[row] = best.index;
    } else {
      values[row] = best.index < 0 ? of_nothing : src[row * cols + best.index];
    }
  }
};

template <class K> struct ExtremeOfElements : Extreme<K> {
  static constexpr int STEP = PACK<K>;
  Ordering ordering;
  Winner *partials;

  METHOD void visit(Winner &best, i64 row_start, i64 at, i64 available) const {
    auto elements = load_some<STEP>(this->src + row_start + at, available);
    K least = ordering.key<K>(elements[0]);
    int place = 0;
    UNROLLED for (int i = 1; i < STEP; i++) {
      K key = ordering.key<K>(elements[i]);
      if (i < available && key < least) least = key, place = i;
    }
    best = this->combine(best, {least, at + place});
  }
  METHOD void finish(Winner best, i64 row, i64 slot) const {
    if (partials) {
      partials[slot] = best;
    } else {
      Extreme<K>::finish(best, row, slot);
    }
  }
};

template <class K> struct ExtremeOfPartials : Extreme<K> {
  static constexpr int STEP = 1;
  const Winner *partials;

  METHOD void visit(Winner &best, i64 row_start, i64 at, i64) const { best = this->combine(best, partials[row_start + at]); }
};

// Each block scans one part, and starts from the sums of the parts before it. dst may be src.
template <class T> ROCGO_FN void scan(T *dst, const T *src, const Wide<T> *partials, Split split, bool inclusive) {
  constexpr int STEP = PACK<T>;
  Wide<T> carry = 0, total;
  for (u32 part = threadIdx.x; part < blockIdx.x; part += BLOCK) carry += partials[part];
  block_prefix(carry, total);
  carry = total;
  i64 start = blockIdx.x * split.part_size, end = min(start + split.part_size, split.cols);
  for (i64 tile = start; tile < end; tile += BLOCK * STEP) {
    i64 at = tile + threadIdx.x * STEP;
    auto values = load_some<STEP>(src + at, end - at);
    Wide<T> sums[STEP + 1] = {};
    UNROLLED for (int i = 0; i < STEP; i++) sums[i + 1] = sums[i] + (Wide<T>)values[i];
    Wide<T> before = carry + block_prefix(sums[STEP], total);
    UNROLLED for (int i = 0; i < STEP; i++) values[i] = (T)(before + (inclusive ? sums[i + 1] : sums[i]));
    store_some<STEP>(dst + at, values, end - at);
    carry += total;
  }
}

#define SUMS(T)                                                                                                        \
  KERNEL sum_##T(T *dst, const T *src, Wide<T> *partials, Split split) { reduce(Sum<T, T>{src, dst, partials}, split); } \
  KERNEL sum_partials_##T(T *dst, const Wide<T> *src, Split split) { reduce(Sum<Wide<T>, T>{src, dst}, split); }         \
  KERNEL scan_##T(T *dst, const T *src, const Wide<T> *partials, Split split, bool inclusive) {                          \
    scan(dst, src, partials, split, inclusive);                                                                          \
  }
SUMS(f16) SUMS(bf16) SUMS(f32) SUMS(f64) SUMS(u32) SUMS(u64)

#define EXTREMES(K)                                                                                                          \
  KERNEL extreme_##K(K *values, i64 *indices, const K *src, Winner *partials, Split split, Ordering ordering, u64 nothing) { \
    reduce(ExtremeOfElements<K>{{src, values, indices, split.cols, (K)nothing}, ordering, partials}, split);                 \
  }                                                                                                                          \
  KERNEL extreme_partials_##K(K *values, i64 *indices, const K *src, const Winner *partials, Split split, i64 cols) {        \
    reduce(ExtremeOfPartials<K>{{src, values, indices, cols}, partials}, split);                                             \
  }
FOR_KEY_TYPES(EXTREMES)
