// rocgo_image.h lets a kernel load and store the texels of an image or a HIP
// array. A parameter of one of the types below takes one as its argument:
//
//   extern "C" __global__ void invert(rocgo::Image2D<float> image) {
//     image.store(threadIdx.x, blockIdx.x, 1.0f - image.load(threadIdx.x, blockIdx.x));
//   }
//
// The type must have the image's geometry. T is float for normalised and float
// formats, i32 for signed integers and u32 for unsigned ones, whatever their size.
// A store outside the image does nothing, and a load there gives 0 in each channel
// that the image has.
#pragma once

#include "rocgo.h"

#if defined(__gfx942__) || defined(__gfx950__) || defined(__gfx9_4_generic__)
#error "this processor has no image hardware"
#endif

namespace rocgo {

// Red, green, blue and alpha, as x, y, z and w.
template <class T> using Texel = T __attribute__((ext_vector_type(4)));

// What an image's handle points at. The layout is that of AMD's HIP and OpenCL.
struct __attribute__((aligned(16))) ImageObject {
  Texel<i32> resource[2];
  u32 channel_type, channel_order, width;
};
typedef const __attribute__((address_space(4))) ImageObject *ImageHandle;

// Clang's builtins for these are new in version 22, and LLVM's names are not.
namespace intrinsic {

typedef i32 Resource __attribute__((ext_vector_type(8)));
typedef Texel<float> Data;
enum : u32 { all_channels = 15 };

#define ROCGO_IMAGE_INTRINSICS(dim, ...)                                     \
  __device__ Data load_##dim(u32 channels, __VA_ARGS__, Resource, u32, u32)  \
      __asm("llvm.amdgcn.image.load." #dim ".v4f32.i32.v8i32");              \
  __device__ void store_##dim(Data, u32 channels, __VA_ARGS__, Resource, u32, u32) \
      __asm("llvm.amdgcn.image.store." #dim ".v4f32.i32.v8i32");
ROCGO_IMAGE_INTRINSICS(1d, u32)
ROCGO_IMAGE_INTRINSICS(2d, u32, u32)
ROCGO_IMAGE_INTRINSICS(3d, u32, u32, u32)
ROCGO_IMAGE_INTRINSICS(1darray, u32, u32)
ROCGO_IMAGE_INTRINSICS(2darray, u32, u32, u32)
#undef ROCGO_IMAGE_INTRINSICS

#define ROCGO_SAMPLE_INTRINSIC(dim, ...)                                                      \
  __device__ Data sample_##dim(u32 channels, __VA_ARGS__, Resource, Texel<i32>, bool, u32, u32) \
      __asm("llvm.amdgcn.image.sample." #dim ".v4f32.f32.v8i32.v4i32");
ROCGO_SAMPLE_INTRINSIC(1d, float)
ROCGO_SAMPLE_INTRINSIC(2d, float, float)
ROCGO_SAMPLE_INTRINSIC(3d, float, float, float)
ROCGO_SAMPLE_INTRINSIC(1darray, float, float)
ROCGO_SAMPLE_INTRINSIC(2darray, float, float, float)
#undef ROCGO_SAMPLE_INTRINSIC

// A texture's sampler follows its image.
ROCGO_FN Texel<i32> sampler(ImageHandle texture) { return texture[1].resource[0]; }

__device__ Data load_buffer(Texel<i32>, u32 index, u32, u32, u32) __asm("llvm.amdgcn.struct.buffer.load.format.v4f32");
__device__ void store_buffer(Data, Texel<i32>, u32 index, u32, u32, u32) __asm("llvm.amdgcn.struct.buffer.store.format.v4f32");

ROCGO_FN Resource resource(ImageHandle image) {
  return __builtin_shufflevector(image->resource[0], image->resource[1], 0, 1, 2, 3, 4, 5, 6, 7);
}

// A buffer's resource counts bytes where the hardware counts texels, so it alone
// would let an index past the width through. No resource holds this one.
ROCGO_FN u32 buffer_index(ImageHandle image, u32 x) { return x < image->width ? x : ~0u; }

}  // namespace intrinsic

#define ROCGO_LIST(...) __VA_ARGS__
#define ROCGO_IMAGE(Name, dim, parameters, coordinates)                                                       \
  template <class T> struct Name {                                                                            \
    ImageHandle handle;                                                                                       \
    __device__ Texel<T> load(ROCGO_LIST parameters) const {                                                   \
      using namespace intrinsic;                                                                              \
      return (Texel<T>)load_##dim(all_channels, ROCGO_LIST coordinates, resource(handle), 0, 0);              \
    }                                                                                                         \
    __device__ void store(ROCGO_LIST parameters, Texel<T> texel) const {                                      \
      using namespace intrinsic;                                                                              \
      store_##dim((Data)texel, all_channels, ROCGO_LIST coordinates, resource(handle), 0, 0);                 \
    }                                                                                                         \
  };
ROCGO_IMAGE(Image1D, 1d, (u32 x), (x))
ROCGO_IMAGE(Image2D, 2d, (u32 x, u32 y), (x, y))
ROCGO_IMAGE(Image3D, 3d, (u32 x, u32 y, u32 z), (x, y, z))
ROCGO_IMAGE(Image1DLayered, 1darray, (u32 x, u32 layer), (x, layer))
ROCGO_IMAGE(Image2DLayered, 2darray, (u32 x, u32 y, u32 layer), (x, y, layer))
#undef ROCGO_IMAGE

// These take a texture. One over a buffer is read as an Image1DBuffer.
#define ROCGO_TEXTURE(Name, dim, parameters, coordinates)                                                             \
  template <class T> struct Name {                                                                                    \
    ImageHandle handle;                                                                                               \
    __device__ Texel<T> sample(ROCGO_LIST parameters) const {                                                         \
      using namespace intrinsic;                                                                                      \
      return (Texel<T>)sample_##dim(all_channels, ROCGO_LIST coordinates, resource(handle), sampler(handle), 0, 0, 0); \
    }                                                                                                                 \
  };
ROCGO_TEXTURE(Texture1D, 1d, (float x), (x))
ROCGO_TEXTURE(Texture2D, 2d, (float x, float y), (x, y))
ROCGO_TEXTURE(Texture3D, 3d, (float x, float y, float z), (x, y, z))
ROCGO_TEXTURE(Texture1DLayered, 1darray, (float x, u32 layer), (x, layer))
ROCGO_TEXTURE(Texture2DLayered, 2darray, (float x, float y, u32 layer), (x, y, layer))
#undef ROCGO_TEXTURE
#undef ROCGO_LIST

template <class T> struct Image1DBuffer {
  ImageHandle handle;
  __device__ Texel<T> load(u32 x) const {
    using namespace intrinsic;
    return (Texel<T>)load_buffer(handle->resource[0], buffer_index(handle, x), 0, 0, 0);
  }
  __device__ void store(u32 x, Texel<T> texel) const {
    using namespace intrinsic;
    store_buffer((Data)texel, handle->resource[0], buffer_index(handle, x), 0, 0, 0);
  }
};

}  // namespace rocgo
