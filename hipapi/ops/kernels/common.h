// What all the kernels of package ops share. Every block has BLOCK threads, and no
// result depends on the size of a wave unless a matrix instruction computes it.
#pragma once
#include "rocgo.h"

typedef __bf16 bf16;
typedef float f32;
typedef double f64;

constexpr int BLOCK = 256;

#define KERNEL extern "C" __global__ __launch_bounds__(BLOCK) void
#define METHOD __device__ __forceinline__
#define UNROLLED _Pragma("unroll")

// Visits 0 to n-1 with all the threads of the grid.
#define FOR_EACH(i, n) for (i64 i = (i64)blockIdx.x * BLOCK + threadIdx.x; i < (n); i += (i64)gridDim.x * BLOCK)

// The elements in the widest load, of 16 bytes.
template <class T> constexpr int PACK = 16 / sizeof(T);

template <class T, int N = PACK<T>> using Vector = T __attribute__((ext_vector_type(N)));

// The GPU needs no alignment, so each of these is one instruction wherever a slice starts.
template <int N, class T> ROCGO_FN Vector<T, N> load(const T *p) {
  Vector<T, N> v;
  __builtin_memcpy(&v, p, sizeof v);
  return v;
}
template <int N, class T> ROCGO_FN void store(T *p, Vector<T, N> v) { __builtin_memcpy(p, &v, sizeof v); }

// These touch only the first `available` elements, which may be none. The others load as 0.
template <int N, class T> ROCGO_FN Vector<T, N> load_some(const T *p, i64 available) {
  if (available >= N) return load<N>(p);
  Vector<T, N> v = {};
  UNROLLED for (int i = 0; i < N - 1; i++) {
    if (i < available) v[i] = p[i];
  }
  return v;
}
template <int N, class T> ROCGO_FN void store_some(T *p, Vector<T, N> v, i64 available) {
  if (available >= N) return store<N>(p, v);
  UNROLLED for (int i = 0; i < N - 1; i++) {
    if (i < available) p[i] = v[i];
  }
}

// Copies `size` bytes, in the widest steps that divide them.
template <int STEP = 16> ROCGO_FN void copy_bytes(u8 *dst, const u8 *src, i64 size) {
  if constexpr (STEP > 1) {
    if (size % STEP != 0) return copy_bytes<STEP / 2>(dst, src, size);
  }
  _Pragma("nounroll") for (i64 at = 0; at < size; at += STEP) __builtin_memcpy(dst + at, src + at, STEP);
}

// The type in which elements are added up.
template <class T> struct Widened { typedef T Type; };
template <> struct Widened<f16> { typedef f32 Type; };
template <> struct Widened<bf16> { typedef f32 Type; };
template <class T> using Wide = typename Widened<T>::Type;

template <class T> ROCGO_FN T shuffle_up(T value, int by) {
  auto words = __builtin_bit_cast(Vector<u32, sizeof(T) / 4>, value);
  UNROLLED for (u32 i = 0; i < sizeof(T) / 4; i++) words[i] = __shfl_up<u32>(words[i], by);
  return __builtin_bit_cast(T, words);
}

// Returns the sum of the values of the block's earlier threads, and sets that of all.
template <class T> ROCGO_FN T block_prefix(T value, T &total) {
  constexpr int GROUP = 32;  // the smallest wave
  __shared__ T totals[BLOCK / GROUP];
  int lane = threadIdx.x % GROUP, group = threadIdx.x / GROUP;
  UNROLLED for (int by = 1; by < GROUP; by *= 2) {
    T earlier = shuffle_up(value, by);
    if (lane >= by) value = earlier + value;
  }
  T in_group = shuffle_up(value, 1), before = 0;
  if (lane == GROUP - 1) totals[group] = value;
  __syncthreads();
  total = 0;
  UNROLLED for (int g = 0; g < BLOCK / GROUP; g++) {
    if (g == group) before = total;
    total += totals[g];
  }
  __syncthreads();
  return lane == 0 ? before : before + in_group;
}

// Ordering turns the bits of an element into an unsigned key. The smallest key comes first.
// It mirrors the type in element.go.
struct Ordering {
  u64 sign, infinity, invert, nan_key;

  template <class K> METHOD K key(K bits) const {
    K magnitude = bits & ~(K)sign;
    if (infinity == 0) return bits ^ (K)sign ^ (K)invert;
    if (magnitude > (K)infinity) return (K)nan_key;
    bool negative = magnitude != 0 && magnitude != bits;
    return (negative ? (K)~bits : (K)(bits | (K)sign)) ^ (K)invert;
  }
};

#define FOR_KEY_TYPES(define) define(u16) define(u32) define(u64)
