// Kernels with each kind of parameter and of name.
#include "rocgo.h"

enum class Mode : u16 { ADD, SCALE };

struct Base {
  char tag;
};
struct Point {
  float x, y;
};
struct Job : Base {
  double weight;
  Mode mode;
  bool on;
  Point corners[2];
  const int *bias;
  f16 half;
};
struct __attribute__((packed)) Tight {
  u8 first;
  u32 second;
};
typedef struct {
  int *p;
} Holder;

extern "C" __global__ void weigh_jobs(double *out, Job by_value, const Job *in_memory) {
  const Job &job = threadIdx.x == 0 ? by_value : *in_memory;
  out[threadIdx.x] = job.tag + job.weight + (int)job.mode + job.on + job.corners[1].y + *job.bias + (float)job.half;
}

__global__ void odd_ones(u32 *out, Tight tight, Holder holder, void *untyped, int type, const float *optional) {
  atomicAdd(out, 1);
  *out += tight.first + tight.second + *holder.p + *(u8 *)untyped + type + (optional ? 1000 : 0) + sizeof(size_t);
}

__global__ void set(int *x, int to) { *x = to; }
__global__ void set(float *x, float to) { *x = to; }

namespace nn {
template <class T, int N> __global__ void scale(T *x, T by) {
  for (int i = 0; i < N; i++) x[i] *= by;
}
template __global__ void scale<float, 2>(float *, float);
template __global__ void scale<f16, 1>(f16 *, f16);
}  // namespace nn
