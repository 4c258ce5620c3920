// Runs a kernel of frame.h through any HIP library: host CODE-OBJECT KERNEL.
#include <stdio.h>

int hipModuleLoad(void **module, const char *path);
int hipModuleGetFunction(void **function, void *module, const char *name);
int hipMalloc(void **p, size_t size);
int hipMemset(void *p, int value, size_t size);
int hipModuleLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                          unsigned shared, void *stream, void **args, void **extra);
int hipDeviceSynchronize(void);

int main(int argc, char **argv) {
  int n = 256;
  void *module, *kernel, *out, *in, *zero, *args[] = {&out, &in, &zero, &n};
  // A large buffer gets a new block from every runtime.
  return argc != 3 || hipModuleLoad(&module, argv[1]) || hipModuleGetFunction(&kernel, module, argv[2]) ||
         hipMalloc(&out, 8 << 20) || hipMalloc(&in, 4 * n) || hipMalloc(&zero, 4 * n) || hipMemset(in, 0, 4 * n) ||
         hipMemset(zero, 0, 4 * n) || hipModuleLaunchKernel(kernel, 2, 1, 1, 128, 1, 1, 0, NULL, args, NULL) ||
         hipDeviceSynchronize();
}
