#include <rocgo_image.h>

using namespace rocgo;

// Each thread samples at the point that it finds in its texel, and replaces that by the result.
#define KERNEL(name, Texture, ...)                                                   \
  extern "C" __global__ void name(Texture<float> texture, Texel<float> *points) { \
    Texel<float> p = points[threadIdx.x];                                            \
    points[threadIdx.x] = texture.sample(__VA_ARGS__);                               \
  }

KERNEL(sample_1d, Texture1D, p[0])
KERNEL(sample_2d, Texture2D, p[0], p[1])
KERNEL(sample_3d, Texture3D, p[0], p[1], p[2])
