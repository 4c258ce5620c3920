// rocgo.h lets plain clang compile a GPU kernel, with no ROCm installed. It is a
// small part of the HIP language, written over the compiler's builtins. Command
// gpucc has it built in; clang by itself needs its directory:
//
//   clang -x hip --offload-device-only -nogpulib -nogpuinc -O2 -I include \
//       --offload-arch=gfx1100 saxpy.hip -o saxpy.co
//
// The compiler does not reveal the code object version to the preprocessor, so
// -mcode-object-version=4 must come with -DROCGO_CODE_OBJECT_V4.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __noinline__ __attribute__((noinline))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(n) __attribute__((amdgpu_flat_work_group_size(1, n)))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
typedef _Float16 f16;
typedef __SIZE_TYPE__ size_t;

#define ROCGO_FN static __device__ __forceinline__

namespace rocgo {

#ifdef ROCGO_CODE_OBJECT_V4
// Version 4 has the shape of a launch only in the dispatch packet.
struct DispatchPacket {
  u32 header;
  u16 block_size[3];
  u16 reserved;
  u32 items[3];
};
typedef const __attribute__((address_space(4))) DispatchPacket *PacketPtr;

ROCGO_FN PacketPtr packet() { return (PacketPtr)__builtin_amdgcn_dispatch_ptr(); }
ROCGO_FN u32 block_dim(int axis, u32 block) {
  u32 size = packet()->block_size[axis], left = packet()->items[axis] - block * size;
  return left < size ? left : size;
}
ROCGO_FN u32 grid_dim(int axis) { return (packet()->items[axis] - 1) / packet()->block_size[axis] + 1; }
#else
// The first 24 bytes of the hidden arguments.
struct LaunchShape {
  u32 whole_blocks[3];
  u16 block_size[3];
  u16 last_block_size[3];  // 0 unless the grid ends in a partial block
};
typedef const __attribute__((address_space(4))) LaunchShape *ShapePtr;

ROCGO_FN ShapePtr shape() { return (ShapePtr)__builtin_amdgcn_implicitarg_ptr(); }
ROCGO_FN u32 block_dim(int axis, u32 block) {
  return block < shape()->whole_blocks[axis] ? shape()->block_size[axis] : shape()->last_block_size[axis];
}
ROCGO_FN u32 grid_dim(int axis) {
  return shape()->whole_blocks[axis] + (shape()->last_block_size[axis] != 0);
}
#endif

}  // namespace rocgo

// Makes name.x, name.y and name.z calls, so that the variable itself never exists.
#define ROCGO_TRIPLE(name, ex, ey, ez)       \
  struct name##_t {                          \
    __declspec(property(get = get_x)) u32 x; \
    __declspec(property(get = get_y)) u32 y; \
    __declspec(property(get = get_z)) u32 z; \
    ROCGO_FN u32 get_x() { return ex; }      \
    ROCGO_FN u32 get_y() { return ey; }      \
    ROCGO_FN u32 get_z() { return ez; }      \
  };                                         \
  extern const __device__ __attribute__((weak)) name##_t name

ROCGO_TRIPLE(threadIdx, __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
             __builtin_amdgcn_workitem_id_z());
ROCGO_TRIPLE(blockIdx, __builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
             __builtin_amdgcn_workgroup_id_z());
ROCGO_TRIPLE(blockDim, rocgo::block_dim(0, __builtin_amdgcn_workgroup_id_x()),
             rocgo::block_dim(1, __builtin_amdgcn_workgroup_id_y()),
             rocgo::block_dim(2, __builtin_amdgcn_workgroup_id_z()));
ROCGO_TRIPLE(gridDim, rocgo::grid_dim(0), rocgo::grid_dim(1), rocgo::grid_dim(2));

// 64 on gfx9 and with -mwavefrontsize64, otherwise 32. As in HIP, it is not a
// constant expression, though the optimiser treats it as one.
#define warpSize ((int)__builtin_amdgcn_wavefrontsize())

ROCGO_FN u64 __ballot(bool p) { return __builtin_amdgcn_ballot_w64(p); }

ROCGO_FN void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
ROCGO_FN void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }

ROCGO_FN int __lane_id() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }

// Shuffles move 32-bit values across the whole wave.
template <class T> ROCGO_FN T __shfl(T v, int lane) {
  int got = __builtin_amdgcn_ds_bpermute((lane & (warpSize - 1)) * 4, __builtin_bit_cast(int, v));
#if defined(__GFX10__) || defined(__GFX11__)
  // On these, ds_bpermute stays within one half of a 64-lane wave.
  if (warpSize == 64) {
    for (int from = 0; from < 64; from++) {
      int offered = __builtin_amdgcn_readlane(__builtin_bit_cast(int, v), from);
      if (from == (lane & 63)) got = offered;
    }
  }
#endif
  return __builtin_bit_cast(T, got);
}
template <class T> ROCGO_FN T __shfl_xor(T v, int mask) { return __shfl(v, __lane_id() ^ mask); }
template <class T> ROCGO_FN T __shfl_up(T v, int by) {
  int me = __lane_id();
  return __shfl(v, me >= by ? me - by : me);
}
template <class T> ROCGO_FN T __shfl_down(T v, int by) {
  int me = __lane_id();
  return __shfl(v, me + by < warpSize ? me + by : me);
}

// The pointer alone decides an atomic's type, so that any literal fits.
namespace rocgo {
template <class T> struct Same { typedef T Type; };
}  // namespace rocgo

#define ROCGO_ATOMIC(name, builtin)                                           \
  template <class T> ROCGO_FN T name(T *p, typename rocgo::Same<T>::Type v) { \
    return builtin(p, v, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);         \
  }
ROCGO_ATOMIC(atomicAdd, __hip_atomic_fetch_add)
ROCGO_ATOMIC(atomicMin, __hip_atomic_fetch_min)
ROCGO_ATOMIC(atomicMax, __hip_atomic_fetch_max)
ROCGO_ATOMIC(atomicAnd, __hip_atomic_fetch_and)
ROCGO_ATOMIC(atomicOr, __hip_atomic_fetch_or)
ROCGO_ATOMIC(atomicXor, __hip_atomic_fetch_xor)
template <class T> ROCGO_FN T atomicCAS(T *p, typename rocgo::Same<T>::Type want, typename rocgo::Same<T>::Type next) {
  __hip_atomic_compare_exchange_strong(p, &want, next, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  return want;
}

// c plus the dot product of the four signed bytes of a and b.
ROCGO_FN i32 __dp4a(i32 a, i32 b, i32 c) {
#if defined(__GFX11__) || defined(__GFX12__)
  return __builtin_amdgcn_sudot4(true, a, true, b, c, false);
#elif __has_builtin(__builtin_amdgcn_sdot4)
  return __builtin_amdgcn_sdot4(a, b, c, false);
#else
  for (int shift = 0; shift < 32; shift += 8) c += (i8)(a >> shift) * (i8)(b >> shift);
  return c;
#endif
}

// Of the maths library, the functions that clang turns into instructions. Their
// accuracy is in the manual's page on gpucc.
#define ROCGO_UNARY(T, name) ROCGO_FN T name(T x) { return __builtin_##name(x); }
#define ROCGO_BINARY(T, name) ROCGO_FN T name(T x, T y) { return __builtin_##name(x, y); }
#define ROCGO_BOTH_SIZES(kind, name) kind(float, name##f) kind(double, name)
ROCGO_BOTH_SIZES(ROCGO_BINARY, fmin)
ROCGO_BOTH_SIZES(ROCGO_BINARY, fmax)
ROCGO_BOTH_SIZES(ROCGO_BINARY, copysign)
ROCGO_BOTH_SIZES(ROCGO_UNARY, fabs)
ROCGO_BOTH_SIZES(ROCGO_UNARY, floor)
ROCGO_BOTH_SIZES(ROCGO_UNARY, ceil)
ROCGO_BOTH_SIZES(ROCGO_UNARY, trunc)
ROCGO_BOTH_SIZES(ROCGO_UNARY, rint)
ROCGO_BOTH_SIZES(ROCGO_UNARY, round)
ROCGO_BOTH_SIZES(ROCGO_UNARY, sqrt)
ROCGO_UNARY(float, expf)
ROCGO_UNARY(float, exp2f)
ROCGO_UNARY(float, logf)
ROCGO_UNARY(float, log2f)
ROCGO_UNARY(float, log10f)
#undef ROCGO_BOTH_SIZES
#undef ROCGO_BINARY
#undef ROCGO_UNARY

ROCGO_FN float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
ROCGO_FN double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
ROCGO_FN float rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }

// These have HIP's names for fast approximations, because the error grows with x.
ROCGO_FN float __sinf(float x) { return __builtin_sinf(x); }
ROCGO_FN float __cosf(float x) { return __builtin_cosf(x); }

#define ROCGO_MIN_MAX(T)                             \
  ROCGO_FN T min(T x, T y) { return y < x ? y : x; } \
  ROCGO_FN T max(T x, T y) { return x < y ? y : x; }
ROCGO_MIN_MAX(i32)
ROCGO_MIN_MAX(u32)
ROCGO_MIN_MAX(i64)
ROCGO_MIN_MAX(u64)
#undef ROCGO_MIN_MAX
ROCGO_FN float min(float x, float y) { return fminf(x, y); }
ROCGO_FN float max(float x, float y) { return fmaxf(x, y); }
ROCGO_FN double min(double x, double y) { return fmin(x, y); }
ROCGO_FN double max(double x, double y) { return fmax(x, y); }
