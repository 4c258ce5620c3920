// A core multiplies two tiles in shared memory, by the best instructions of the target. A block computes
// 128 by 128 results. Each thread has 16 quads of them, which are 4 neighbours in a row:
//
//   multiply(a, b)  adds the product of the tiles
//   quad(q)         returns one, which lies at row(q) and from col(q)
#pragma once
#include "common.h"

constexpr int SIDE = 128, CHUNKS = 8, QUADS = 16;

// A tile has 128 rows of A or columns of B, each as 8 chunks of 16 bytes along k. Two tiles take half of the
// shared memory, which leaves no room for padding. Instead the chunks of a line are permuted, so that 8 lanes
// meet in no bank whether they take the chunks of one line, neighbouring lines, or every fourth line.
template <class T> struct Tile {
  Vector<T> chunks[SIDE][CHUNKS];

  METHOD Vector<T> &at(u32 line, u32 chunk) { return chunks[line][(chunk ^ line ^ (line >> 3 & 3)) % CHUNKS]; }
  // The permutation repeats after 32 lines. Saying so lets the compiler use a constant offset.
  METHOD Vector<T> &at(u32 line, u32 chunk, u32 thirty_twos) { return (&at(line, chunk))[thirty_twos * 32 * CHUNKS]; }
};

template <class T> ROCGO_FN f32 dot(Vector<T> a, Vector<T> b, f32 sum) {
#if defined(__GFX10__) && __has_builtin(__builtin_amdgcn_fdot2)
  if constexpr (__is_same(T, f16)) {
    UNROLLED for (int i = 0; i < PACK<T>; i += 2) sum = __builtin_amdgcn_fdot2({a[i], a[i + 1]}, {b[i], b[i + 1]}, sum, false);
    return sum;
  }
#endif
  UNROLLED for (int i = 0; i < PACK<T>; i++) sum = fmaf((f32)a[i], (f32)b[i], sum);
  return sum;
}

// Without matrix instructions, each thread has 8 rows by 8 columns.
template <class T> struct Core {
  f32 sums[8][8] = {};

  static METHOD u32 row(int q) { return threadIdx.x / 16 + q / 2 * 16; }
  static METHOD u32 col(int q) { return threadIdx.x % 16 * 4 + q % 2 * 64; }
  METHOD Vector<f32> quad(int q) const { return load<4>(&sums[q / 2][q % 2 * 4]); }
  METHOD void multiply(Tile<T> &a, Tile<T> &b) {
    _Pragma("nounroll") for (u32 chunk = 0; chunk < CHUNKS; chunk++) {
      Vector<T> cols[8];
      UNROLLED for (int j = 0; j < 8; j++) cols[j] = b.at(col(0) + j % 4, chunk, j / 4 * 2);
      UNROLLED for (int i = 0; i < 8; i++) {
        Vector<T> line = a.at(row(0) + i % 2 * 16, chunk, i / 2);
        UNROLLED for (int j = 0; j < 8; j++) sums[i][j] = dot<T>(line, cols[j], sums[i][j]);
      }
    }
  }
};

// A matrix instruction gives each lane neighbours in a column of its result. The cores below
// therefore compute the transposed product, with B as the first operand.

#if __has_builtin(__builtin_amdgcn_mfma_f32_32x32x2f32)

typedef Vector<f32, 16> Sums;

ROCGO_FN Sums mfma(Vector<f32> x, Vector<f32> y, Sums sums) {
  UNROLLED for (int i = 0; i < 4; i++) sums = __builtin_amdgcn_mfma_f32_32x32x2f32(x[i], y[i], sums, 0, 0, 0);
  return sums;
}
ROCGO_FN Sums mfma(Vector<f16> x, Vector<f16> y, Sums sums) {
  sums = __builtin_amdgcn_mfma_f32_32x32x8f16(x.lo, y.lo, sums, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_32x32x8f16(x.hi, y.hi, sums, 0, 0, 0);
}
ROCGO_FN Sums mfma(Vector<bf16> first, Vector<bf16> second, Sums sums) {
  auto x = __builtin_bit_cast(Vector<i16>, first), y = __builtin_bit_cast(Vector<i16>, second);
#ifdef __gfx908__
  UNROLLED for (int i = 0; i < 8; i += 2) sums = __builtin_amdgcn_mfma_f32_32x32x4bf16({x[i], x[i + 1]}, {y[i], y[i + 1]}, sums, 0, 0, 0);
  return sums;
#else
  sums = __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(x.lo, y.lo, sums, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(x.hi, y.hi, sums, 0, 0, 0);
#endif
}

// Each of 4 waves has 2 by 2 squares of 32. The halves of a wave supply different chunks.
template <class T> struct MatrixCore {
  Sums sums[2][2] = {};

  static METHOD u32 half() { return threadIdx.x / 32 % 2; }
  static METHOD u32 first_col() { return threadIdx.x / 64 % 2 * 64; }
  static METHOD u32 row(int q) { return threadIdx.x / 128 * 64 + threadIdx.x % 32 + q / 8 * 32; }
  static METHOD u32 col(int q) { return first_col() + half() * 4 + q % 8 * 8; }
  METHOD Vector<f32> quad(int q) const {
    const Sums &square = sums[q / 8][q / 4 % 2];
    return {square[q % 4 * 4], square[q % 4 * 4 + 1], square[q % 4 * 4 + 2], square[q % 4 * 4 + 3]};
  }
  METHOD void multiply(Tile<T> &a, Tile<T> &b) {
    UNROLLED for (u32 pair = 0; pair < CHUNKS; pair += 2) {
      UNROLLED for (int i = 0; i < 2; i++) {
        UNROLLED for (int j = 0; j < 2; j++) {
          sums[i][j] = mfma(b.at(first_col() + threadIdx.x % 32, pair + half(), j), a.at(row(0), pair + half(), i), sums[i][j]);
        }
      }
    }
  }
};
template <> struct Core<f32> : MatrixCore<f32> {};

#elif defined(__GFX11__) || defined(__GFX12__)

typedef Vector<f32, 8> Sums;

ROCGO_FN u32 half() { return threadIdx.x / 16 % 2; }

#ifdef __GFX11__
// Both halves of a wave supply all 16 of k. They get alternate lines of the result, which
// are quads once the lanes take B's columns in the order 0, 4, 1, 5, 2, 6, 3, 7.
template <class T> ROCGO_FN Vector<T, 16> fragment(Tile<T> &tile, u32 line, u32 pair, u32 thirty_twos) {
  return __builtin_shufflevector(tile.at(line, pair, thirty_twos), tile.at(line, pair + 1, thirty_twos),  //
                                 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}
ROCGO_FN u32 supplied_col() { return (threadIdx.x & 8) + threadIdx.x % 2 * 4 + threadIdx.x % 8 / 2; }
ROCGO_FN u32 quad_col(int which) { return half() * 4 + which * 8; }
ROCGO_FN Sums wmma(Vector<f16, 16> x, Vector<f16, 16> y, Sums sums) { return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, sums); }
ROCGO_FN Sums wmma(Vector<bf16, 16> x, Vector<bf16, 16> y, Sums sums) {
  return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(__builtin_bit_cast(Vector<i16, 16>, x), __builtin_bit_cast(Vector<i16, 16>, y), sums);
}
#else
// Each half of a wave supplies 8 of k, and gets 8 neighbouring lines of the result.
template <class T> ROCGO_FN Vector<T> fragment(Tile<T> &tile, u32 line, u32 pair, u32 thirty_twos) {
  return tile.at(line, pair + half(), thirty_twos);
}
ROCGO_FN u32 supplied_col() { return threadIdx.x % 16; }
ROCGO_FN u32 quad_col(int which) { return half() * 8 + which * 4; }
ROCGO_FN Sums wmma(Vector<f16> x, Vector<f16> y, Sums sums) { return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, sums); }
ROCGO_FN Sums wmma(Vector<bf16> x, Vector<bf16> y, Sums sums) {
  return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(__builtin_bit_cast(Vector<i16>, x), __builtin_bit_cast(Vector<i16>, y), sums);
}
#endif

// Each of 8 waves has 2 by 4 squares of 16, which lie 32 lines apart.
template <class T> struct MatrixCore {
  Sums sums[2][4] = {};

  static METHOD u32 first_col() { return threadIdx.x / 32 % 2 * 16; }
  static METHOD u32 row(int q) { return threadIdx.x / 128 * 64 + threadIdx.x / 64 % 2 * 16 + threadIdx.x % 16 + q / 8 * 32; }
  static METHOD u32 col(int q) { return first_col() + q / 2 % 4 * 32 + quad_col(q % 2); }
  METHOD Vector<f32> quad(int q) const { return q % 2 ? sums[q / 8][q / 2 % 4].hi : sums[q / 8][q / 2 % 4].lo; }
  METHOD void multiply(Tile<T> &a, Tile<T> &b) {
    UNROLLED for (u32 pair = 0; pair < CHUNKS; pair += 2) {
      UNROLLED for (int j = 0; j < 4; j++) {
        UNROLLED for (int i = 0; i < 2; i++) {
          sums[i][j] = wmma(fragment(b, first_col() + supplied_col(), pair, j), fragment(a, row(0), pair, i), sums[i][j]);
        }
      }
    }
  }
};

#else
#define NO_MATRIX_CORE
#endif

#ifndef NO_MATRIX_CORE
template <> struct Core<f16> : MatrixCore<f16> {};
template <> struct Core<bf16> : MatrixCore<bf16> {};
#endif
