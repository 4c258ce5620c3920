// A __managed__ variable, which host and device code both use by its name.
#include <stdio.h>

struct dim3 {
	unsigned x, y = 1, z = 1;
	dim3(unsigned x) : x(x) {}
};

extern "C" {
int __hipPushCallConfiguration(dim3, dim3, size_t = 0, void * = nullptr);
int hipLaunchKernel(const void *, dim3, dim3, void **, size_t, void *);
int hipDeviceSynchronize(), hipDeviceReset();
}

__attribute__((managed)) int total = 40;

__attribute__((global)) void add(int n) { total += n; }

int main() {
	total++;
	hipDeviceReset(); // which spares it
	add<<<1, 1>>>(1);
	int result = hipDeviceSynchronize();
	printf("%d\n", total);
	return result;
}
