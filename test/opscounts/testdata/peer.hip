// Runs one operation with AMD's libraries: "sort COUNT", "pairs COUNT", or "f32" or "f16" with a side and two of N and T.
#include <hip/hip_runtime.h>
#include <rocblas/rocblas.h>

#include <random>
#include <rocprim/device/device_radix_sort.hpp>
#include <string>
#include <vector>

static void check(int status) {
  if (status != 0) fprintf(stderr, "a call failed with %d\n", status), exit(1);
}

static unsigned *zeros(size_t size) {
  unsigned *p;
  check(hipMalloc(&p, size));
  check(hipMemset(p, 0, size));
  return p;
}

static void sort(size_t count, bool with_values) {
  std::vector<unsigned> host(count);
  std::mt19937 random;
  for (auto &key : host) key = random();
  size_t size = 4 * count, workspace_size = 0;
  unsigned *keys = zeros(size), *sorted = zeros(size), *values = zeros(size), *moved = zeros(size);
  check(hipMemcpy(keys, host.data(), size, hipMemcpyHostToDevice));
  auto run = [&](void *workspace) {
    check(with_values ? rocprim::radix_sort_pairs(workspace, workspace_size, keys, sorted, values, moved, count)
                      : rocprim::radix_sort_keys(workspace, workspace_size, keys, sorted, count));
  };
  run(nullptr);
  run(zeros(workspace_size));
}

static void multiply(rocblas_datatype type, int side, const char *transposes) {
  rocblas_handle handle;
  check(rocblas_create_handle(&handle));
  size_t size = 4ul * side * side;
  void *a = zeros(size), *b = zeros(size), *c = zeros(size);
  float alpha = 1, beta = 0;
  auto operation = [&](int i) { return transposes[i] == 'T' ? rocblas_operation_transpose : rocblas_operation_none; };
  check(rocblas_gemm_ex(handle, operation(0), operation(1), side, side, side, &alpha, a, type, side, b, type, side, &beta, c, type, side,
                        c, type, side, rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0));
}

int main(int, char **argv) {
  std::string job = argv[1];
  if (job == "sort" || job == "pairs") {
    sort(atol(argv[2]), job == "pairs");
  } else {
    multiply(job == "f16" ? rocblas_datatype_f16_r : rocblas_datatype_f32_r, atoi(argv[2]), argv[3]);
  }
  check(hipDeviceSynchronize());
}
