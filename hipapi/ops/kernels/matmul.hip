// C = alpha·A·B + beta·C, where A has m rows, B has n columns, and each of those lines has k elements.
#include "matmul_cores.h"

// Mirrors the type in matmul.go. One of each matrix's first two steps is 1.
struct Product {
  struct Steps {
    i64 line, along, batch;  // in C, a line is a row
  } a, b, c;
  i64 m, n, k;
  i64 first_col, first_row, first_batch;  // of this launch
  f32 alpha, beta;
  i64 c_is_f32;  // or else of the type of A and B
};

// The suffix of a kernel's name says how A and B lie in memory.
enum Layout {
  K_ADJACENT,      // "k": the elements of a line are neighbours
  LINES_ADJACENT,  // "l": those of neighbouring lines are
};

// Loads one chunk of each of 4 neighbouring lines, and transposes them in registers.
template <class T> struct Patch {
  Vector<T, 4> across[PACK<T>];

  METHOD void fetch(const T *p, i64 step) {
    UNROLLED for (int i = 0; i < PACK<T>; i++) across[i] = load<4>(p + i * step);
  }
  METHOD void fetch_some(const T *p, i64 step, i64 lines, i64 depth) {
    UNROLLED for (int i = 0; i < PACK<T>; i++) across[i] = load_some<4>(p + i * step, i < depth ? lines : 0);
  }
  METHOD Vector<T> chunk(int line) const {
    Vector<T> v;
    UNROLLED for (int i = 0; i < PACK<T>; i++) v[i] = across[i][line];
    return v;
  }
};

// A loader carries a thread's 4 chunks of a tile from global to shared memory. It has zeros past the end of k.
template <class T, Layout> struct Loader;

template <class T> struct Loader<T, K_ADJACENT> {
  const T *next[4];
  Vector<T> held[4];

  static METHOD u32 chunk() { return threadIdx.x % CHUNKS; }
  static METHOD u32 line() { return threadIdx.x / CHUNKS; }
  // Lines past the end repeat the last one. Their results are not stored.
  METHOD Loader(const T *first, Product::Steps steps, u32 lines) {
    UNROLLED for (int i = 0; i < 4; i++) next[i] = first + min(line() + 32 * i, lines - 1) * steps.line + chunk() * PACK<T>;
  }
  METHOD void fetch(u32 depth) {
    if (__builtin_expect(depth == CHUNKS * PACK<T>, true)) {
      UNROLLED for (int i = 0; i < 4; i++) held[i] = load<PACK<T>>(next[i]);
    } else {
      UNROLLED for (int i = 0; i < 4; i++) held[i] = load_some<PACK<T>>(next[i], (i32)(depth - chunk() * PACK<T>));
    }
    UNROLLED for (int i = 0; i < 4; i++) next[i] += CHUNKS * PACK<T>;
  }
  METHOD void put(Tile<T> &tile) const {
    UNROLLED for (int i = 0; i < 4; i++) tile.at(line(), chunk(), i) = held[i];
  }
};

template <class T> struct Loader<T, LINES_ADJACENT> {
  const T *next;
  i64 step;
  u32 lines;
  Patch<T> held;

  static METHOD u32 chunk() { return threadIdx.x / 32; }
  static METHOD u32 line() { return threadIdx.x % 32 * 4; }
  METHOD Loader(const T *first, Product::Steps steps, u32 lines)
      : next(first + line() + chunk() * PACK<T> * steps.along), step(steps.along), lines(lines) {}
  METHOD void fetch(u32 depth) {
    if (__builtin_expect(depth == CHUNKS * PACK<T> && lines == SIDE, true)) {
      held.fetch(next, step);
    } else {
      held.fetch_some(next, step, (i32)(lines - line()), (i32)(depth - chunk() * PACK<T>));
    }
    next += CHUNKS * PACK<T> * step;
  }
  METHOD void put(Tile<T> &tile) const {
    UNROLLED for (int i = 0; i < 4; i++) tile.at(line() + i, chunk()) = held.chunk(i);
  }
};

template <class Out, class T> ROCGO_FN void store_quads(Out *c, const Core<T> &core, const Product &p, u32 rows, u32 cols) {
  auto place = [&](int q) { return c + core.row(0) * p.c.line + core.col(0) + (core.row(q) - core.row(0)) * p.c.line + (core.col(q) - core.col(0)); };
  if (rows == SIDE && cols == SIDE && p.beta == 0) {
    UNROLLED for (int q = 0; q < QUADS; q++) store<4>(place(q), __builtin_convertvector(p.alpha * core.quad(q), Vector<Out, 4>));
    return;
  }
  UNROLLED for (int q = 0; q < QUADS; q++) {
    i32 available = core.row(q) < rows ? cols - core.col(q) : 0;
    Vector<f32> result = p.alpha * core.quad(q);
    if (p.beta != 0) result += p.beta * __builtin_convertvector(load_some<4>(place(q), available), Vector<f32>);
    store_some<4>(place(q), __builtin_convertvector(result, Vector<Out, 4>), available);
  }
}

// The next tiles are on their way to registers while these are multiplied. The elements of C's rows are neighbours.
// A TALL block has a second tile of A, and so reads a quarter less for each result.
template <class T, Layout OF_A, Layout OF_B, bool TALL = false> ROCGO_FN void tiled(void *c, const T *a, const T *b, const Product &p) {
  constexpr i64 DEPTH = CHUNKS * PACK<T>;
  __shared__ Tile<T> a_tiles[1 + TALL], b_tile;
  i64 col = p.first_col + (i64)blockIdx.x * SIDE, row = p.first_row + (i64)blockIdx.y * (SIDE << TALL), batch = p.first_batch + blockIdx.z;
  u32 rows = min(p.m - row, (i64)SIDE), cols = min(p.n - col, (i64)SIDE), lower_rows = min(p.m - row - rows, (i64)SIDE);
  a += batch * p.a.batch + row * p.a.line;
  // With no rows left for it, the lower tile repeats the upper one, and nothing of it is stored.
  Loader<T, OF_A> of_a(a, p.a, rows), of_lower(lower_rows ? a + SIDE * p.a.line : a, p.a, lower_rows ? lower_rows : rows);
  Loader<T, OF_B> of_b(b + batch * p.b.batch + col * p.b.line, p.b, cols);
  auto fetch = [&](i64 left) __attribute__((always_inline)) {
    of_a.fetch(min(left, DEPTH));
    if (TALL) of_lower.fetch(min(left, DEPTH));
    of_b.fetch(min(left, DEPTH));
  };
  Core<T> core, lower;
  fetch(p.k);
  for (i64 left = p.k; left > 0;) {
    of_a.put(a_tiles[0]);
    if (TALL) of_lower.put(a_tiles[TALL]);
    of_b.put(b_tile);
    __syncthreads();
    left -= DEPTH;
    if (left > 0) fetch(left);
    core.multiply(a_tiles[0], b_tile);
    if (TALL) lower.multiply(a_tiles[TALL], b_tile);
    __syncthreads();
  }
  i64 corner = batch * p.c.batch + row * p.c.line + col;
  _Pragma("nounroll") for (int half = 0; half <= TALL; half++) {
    if (__is_same(T, f32) || p.c_is_f32) {
      store_quads((f32 *)c + corner, core, p, rows, cols);
    } else {
      store_quads((T *)c + corner, core, p, rows, cols);
    }
    core = lower, rows = lower_rows, corner += SIDE * p.c.line;
  }
}

constexpr int FEW = 8;

template <class T> ROCGO_FN Vector<T> load_chunk(const T *p, i64 step) {
  if (step == 1) return load<PACK<T>>(p);
  Vector<T> v;
  UNROLLED for (int i = 0; i < PACK<T>; i++, p += step) v[i] = *p;
  return v;
}

template <class Out> ROCGO_FN void store_one(Out *c, f32 sum, const Product &p) {
  *c = (Out)(p.beta == 0 ? p.alpha * sum : p.alpha * sum + p.beta * (f32)*c);
}

// With at most FEW rows, reading B is all that takes time. A block has only a few of its columns, so that
// there are many blocks, and its threads divide k into slices. Neighbouring threads read neighbours.
template <class T, Layout OF_B> ROCGO_FN void few_rows(void *c, const T *a, const T *b, const Product &p) {
  constexpr int OWN = OF_B == K_ADJACENT ? 1 : 4, COLS = OF_B == K_ADJACENT ? 16 : 32, SLICES = BLOCK * OWN / COLS;
  __shared__ f32 partial[SLICES][FEW][COLS];
  u32 slice = OF_B == K_ADJACENT ? threadIdx.x % SLICES : threadIdx.x / (COLS / OWN);
  u32 own = OF_B == K_ADJACENT ? threadIdx.x / SLICES : threadIdx.x % (COLS / OWN) * OWN;
  i64 first_col = p.first_col + (i64)blockIdx.x * COLS, col = first_col + own, batch = p.first_batch + blockIdx.z;
  a += batch * p.a.batch;
  b += batch * p.b.batch + col * p.b.line;

  f32 sums[FEW][OWN] = {};
  i64 whole = col + OWN <= p.n ? p.k / PACK<T> * PACK<T> : 0;
  for (i64 k = slice * PACK<T>; k < whole; k += SLICES * PACK<T>) {
    Vector<T> cols[OWN];
    if constexpr (OF_B == K_ADJACENT) {
      cols[0] = load<PACK<T>>(b + k);
    } else {
      Patch<T> patch;
      patch.fetch(b + k * p.b.along, p.b.along);
      UNROLLED for (int j = 0; j < OWN; j++) cols[j] = patch.chunk(j);
    }
    UNROLLED for (int i = 0; i < FEW; i++) {
      if (i >= p.m) continue;
      i64 at = i * p.a.line + k * p.a.along;
      asm volatile("" : "+v"(at));  // or the compiler keeps the address of every element in registers
      Vector<T> line = load_chunk(a + at, p.a.along);
      UNROLLED for (int j = 0; j < OWN; j++) sums[i][j] = dot<T>(line, cols[j], sums[i][j]);
    }
  }
  // What is left at the edges of B goes element by element.
  for (i64 k = whole + slice; k < p.k && col < p.n; k += SLICES) {
    auto across = load_some<OWN>(b + k * p.b.along, p.n - col);
    UNROLLED for (int i = 0; i < FEW; i++) {
      if (i >= p.m) continue;
      f32 x = a[i * p.a.line + k * p.a.along];
      UNROLLED for (int j = 0; j < OWN; j++) sums[i][j] = fmaf(x, (f32)across[j], sums[i][j]);
    }
  }
  UNROLLED for (int i = 0; i < FEW; i++) {
    UNROLLED for (int j = 0; j < OWN; j++) {
      if (i < p.m) partial[slice][i][(own + j + slice) % COLS] = sums[i][j];  // rotated, against bank conflicts
    }
  }
  __syncthreads();

  u32 i = threadIdx.x / COLS, j = threadIdx.x % COLS;
  if (i >= p.m || first_col + j >= p.n) return;
  f32 sum = 0;
  UNROLLED for (int s = 0; s < SLICES; s++) sum += partial[s][i][(j + s) % COLS];
  i64 at = batch * p.c.batch + i * p.c.line + (first_col + j) * p.c.along;
  if (__is_same(T, f32) || p.c_is_f32) {
    store_one((f32 *)c + at, sum, p);
  } else {
    store_one((T *)c + at, sum, p);
  }
}

// Two blocks should share a compute unit, unless so few registers would spill.
#ifdef NO_MATRIX_CORE
#define LEAST_WAVES 1
#else
#define LEAST_WAVES 2
#endif
#define PRODUCT(name, T, ...) \
  KERNEL __attribute__((amdgpu_waves_per_eu(LEAST_WAVES))) name(void *c, const T *a, const T *b, Product p) { __VA_ARGS__(c, a, b, p); }
#define PRODUCTS(T)                                                \
  PRODUCT(tiled_kk_##T, T, tiled<T, K_ADJACENT, K_ADJACENT>)         \
  PRODUCT(tiled_kl_##T, T, tiled<T, K_ADJACENT, LINES_ADJACENT>)     \
  PRODUCT(tiled_lk_##T, T, tiled<T, LINES_ADJACENT, K_ADJACENT>)     \
  PRODUCT(tiled_ll_##T, T, tiled<T, LINES_ADJACENT, LINES_ADJACENT>) \
  PRODUCT(few_rows_k_##T, T, few_rows<T, K_ADJACENT>)                \
  PRODUCT(few_rows_l_##T, T, few_rows<T, LINES_ADJACENT>)
PRODUCTS(f32) PRODUCTS(f16) PRODUCTS(bf16)

// Only these GPUs have the registers for a tall block, and multiply so fast that reading sets the pace.
#if defined(__gfx90a__) || defined(__gfx9_4_generic__)
#define TALL_PRODUCT(name, T, ...) \
  KERNEL name(void *c, const T *a, const T *b, Product p) { tiled<T, __VA_ARGS__, true>(c, a, b, p); }
#define TALL_PRODUCTS(T)                                    \
  TALL_PRODUCT(tall_kk_##T, T, K_ADJACENT, K_ADJACENT)      \
  TALL_PRODUCT(tall_kl_##T, T, K_ADJACENT, LINES_ADJACENT)  \
  TALL_PRODUCT(tall_lk_##T, T, LINES_ADJACENT, K_ADJACENT)  \
  TALL_PRODUCT(tall_ll_##T, T, LINES_ADJACENT, LINES_ADJACENT)
TALL_PRODUCTS(f16) TALL_PRODUCTS(bf16)
#endif
