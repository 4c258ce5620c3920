// Conversions, and gathers.
#include "common.h"

template <class T> constexpr bool IS_FLOAT = __is_floating_point(T);

template <class To, class From> ROCGO_FN To converted(From x) {
  if constexpr (__is_same(To, From)) {
    return x;
  } else if constexpr (IS_FLOAT<From> && !IS_FLOAT<To>) {
    // C leaves a float that does not fit undefined.
    constexpr To most = ~0ull >> (64 - 8 * sizeof(To) + __is_signed(To)), least = ~most;
    Wide<From> wide = x;
    return wide != wide ? 0 : wide <= (Wide<From>)least ? least : wide >= (Wide<From>)most ? most : (To)wide;
  } else {
    Wide<To> wide = (Wide<From>)x;
    // Or the compiler would join two roundings into one on some targets.
    if constexpr (!__is_same(To, Wide<To>)) asm("" : "+v"(wide));
    return (To)wide;
  }
}

template <class To, class From> ROCGO_FN void convert(To *dst, const From *src, i64 count) {
  constexpr int STEP = 4;
  FOR_EACH(i, count / STEP) {
    auto from = load<STEP>(src + i * STEP);
    Vector<To, STEP> to;
    UNROLLED for (int j = 0; j < STEP; j++) to[j] = converted<To, From>(from[j]);
    store<STEP>(dst + i * STEP, to);
  }
  i64 rest = count / STEP * STEP + threadIdx.x;
  if (blockIdx.x == 0 && rest < count) dst[rest] = converted<To>(src[rest]);
}

#define CONVERT(To, From) \
  KERNEL convert_##From##_##To(To *dst, const From *src, i64 count) { convert(dst, src, count); }
#define CONVERT_FROM(From)                                                                              \
  CONVERT(i8, From) CONVERT(u8, From) CONVERT(i32, From) CONVERT(u32, From) CONVERT(i64, From) CONVERT(u64, From) \
  CONVERT(f16, From) CONVERT(bf16, From) CONVERT(f32, From) CONVERT(f64, From)
CONVERT_FROM(i8) CONVERT_FROM(u8) CONVERT_FROM(i32) CONVERT_FROM(u32) CONVERT_FROM(i64) CONVERT_FROM(u64)
CONVERT_FROM(f16) CONVERT_FROM(bf16) CONVERT_FROM(f32) CONVERT_FROM(f64)

// A team of threads copies a row, in pieces of 16 bytes and a shorter last one.
template <class Index> ROCGO_FN void gather(u8 *dst, const u8 *src, const Index *indices, i64 count, i64 src_rows, i64 row_size, u32 team) {
  constexpr i64 PIECE = 16;
  FOR_EACH(thread, count * team) {
    i64 row = thread >> __builtin_ctz(team);
    u64 from = (i64)indices[row];
    for (i64 at = (thread & (team - 1)) * PIECE; at < row_size; at += team * PIECE) {
      u8 *to = dst + row * row_size + at;
      i64 size = min(PIECE, row_size - at);
      if (from < (u64)src_rows) {
        copy_bytes(to, src + from * row_size + at, size);
      } else {
        store_some<PIECE, u8>(to, 0, size);
      }
    }
  }
}

#define GATHER(Index)                                                                                                  \
  KERNEL gather_##Index(u8 *dst, const u8 *src, const Index *indices, i64 count, i64 src_rows, i64 row_size, i64 team) { \
    gather(dst, src, indices, count, src_rows, row_size, team);                                                        \
  }
GATHER(i32) GATHER(u32) GATHER(i64) GATHER(u64)
