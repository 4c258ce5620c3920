// The kernels that the rows name.
#include "rocgo_image.h"

__device__ __attribute__((used)) int rig_table[4] = {1, 2, 3, 4};

extern "C" {

__global__ void rig_empty() {}

__global__ void rig_store(int *p, int v) { *p = v; }

__global__ void rig_add(int *p, char c, long l) { *p += c + l; }

// Keeps its stream busy until the host sets *open.
__global__ void rig_gate(int *open) {
	while (!__atomic_load_n(open, __ATOMIC_ACQUIRE)) {}
}

__global__ void rig_lds(int *out, int i) {
	__shared__ volatile int tile[256];
	tile[i & 255] = i;
	*out = tile[0];
}

__global__ void rig_count(int *threads) { __atomic_fetch_add(threads, 1, __ATOMIC_RELAXED); }

// Ends only if all its blocks run at once.
__global__ void rig_meet(unsigned *arrived) {
	__atomic_fetch_add(arrived, 1, __ATOMIC_ACQ_REL);
	while (__atomic_load_n(arrived, __ATOMIC_ACQUIRE) < gridDim.x * blockDim.x) {}
}

// Samples a slanted line that starts and ends outside the texture.
__global__ void rig_sample(rocgo::Texture2D<float> texture, float *out, float width) {
	float along = threadIdx.x / 16.f - 1.5f;
	out[threadIdx.x] = texture.sample(along * width, along * width / 2)[0];
}

__global__ __launch_bounds__(64) void rig_bound64() {}
}
