#include "rocgo.h"

// A kernel runs as 2 blocks of 128 threads, with 512 bytes of dynamic shared memory if its name ends in
// _dynamic. Each buffer has n = 256 numbers: out is blank, in[i] is i, and zero is zeros.
#define KERNEL(name) extern "C" __global__ void name(int *out, const int *in, int *zero, int n)
#define T ((int)threadIdx.x)
#define I ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define LOAD(p, order, scope) __hip_atomic_load(p, __ATOMIC_##order, __HIP_MEMORY_SCOPE_##scope)
#define STORE(p, v, order, scope) __hip_atomic_store(p, v, __ATOMIC_##order, __HIP_MEMORY_SCOPE_##scope)

typedef int int4v __attribute__((ext_vector_type(4)));
