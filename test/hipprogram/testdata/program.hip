// A whole HIP program. It declares the little of HIP that it uses, because no
// package of Debian or conda-forge has the headers of HIP 6.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))

using size_t = decltype(sizeof 0);
using Stream = struct ihipStream_t *;
enum Direction { ToDevice = 1, ToHost = 2 };

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

struct Launch {
  const void *kernel = nullptr;
  dim3 grid = 1, block = 64;
  void **args = nullptr;
  size_t shared = 0;
  Stream stream = nullptr;
};

extern "C" {
int hipExtLaunchMultiKernelMultiDevice(Launch *, int count, unsigned flags);
int hipGetDeviceCount(int *);
int hipSetDevice(int);
int hipMemset(void *pointer, int value, size_t size);
int hipStreamQuery(Stream);
int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, Stream stream = nullptr);
int hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **args, size_t shared, Stream stream);
int hipMalloc(void **pointer, size_t size);
int hipFree(void *pointer);
int hipMemcpy(void *to, const void *from, size_t size, Direction);
int hipMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset, Direction);
int hipMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, Direction);
int hipStreamCreate(Stream *);
int hipStreamSynchronize(Stream);
int hipStreamDestroy(Stream);
int hipDeviceSynchronize();
int hipGetLastError();

int printf(const char *, ...);
__device__ int printf(const char *, ...);
int fflush(void *);
[[noreturn]] void exit(int);
}

#define CHECK(call)                                         \
  if (int error = call) {                                   \
    printf("line %d: error %d\n", __LINE__, error), exit(1); \
  }

__device__ int factor = 1;
__device__ long long total = 5;

template <class T> __global__ void scale(T *values, T offset) {
  T &value = values[__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x()];
  value = value * factor + offset;
}

__global__ void sum(const int *values, int count) {
  extern __shared__ int parts[];
  int lane = __builtin_amdgcn_workitem_id_x();
  parts[lane] = 0;
  for (int i = lane; i < count; i += 64) parts[lane] += values[i];
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
  __builtin_amdgcn_s_barrier();
  if (lane != 0) return;
  for (int i = 0; i < 64; i++) total += parts[i];
  printf("%s: total %lld, mean %.3f, factor %#x\n", "device", total, double(total) / count, factor);
}

void launch_on_every_device() {
  enum { InvalidValue = 1, InvalidConfiguration = 9, InvalidDevice = 101, InvalidHandle = 400 };
  Launch launches[2];
  int devices, *values[2], offsets[2] = {40, 41};
  void *args[2][2] = {{&values[0], &offsets[0]}, {&values[1], &offsets[1]}};
  CHECK(hipGetDeviceCount(&devices));
  for (int i = 0; i < devices; i++) {
    CHECK(hipSetDevice(i) || hipStreamCreate(&launches[i].stream));
    CHECK(hipMalloc((void **)&values[i], 64 * sizeof(int)) || hipMemset(values[i], 0, 64 * sizeof(int)));
    launches[i].kernel = (const void *)scale<int>;
    launches[i].args = args[i];
  }
  CHECK(hipExtLaunchMultiKernelMultiDevice(launches, devices, 0));
  for (int i = 0, last; i < devices; i++) {
    CHECK(hipStreamQuery(launches[i].stream) || hipMemcpy(&last, values[i] + 63, sizeof last, ToHost));
    CHECK(last != offsets[i]);
  }

  CHECK(hipExtLaunchMultiKernelMultiDevice(nullptr, 1, 0) != InvalidValue);
  CHECK(hipExtLaunchMultiKernelMultiDevice(launches, 0, 0) != InvalidValue);
  CHECK(hipExtLaunchMultiKernelMultiDevice(launches, 1, 4) != InvalidValue);
  launches[1] = launches[0];
  CHECK(hipExtLaunchMultiKernelMultiDevice(launches, 2, 0) != (devices == 2 ? InvalidDevice : InvalidValue));
  launches[0].stream = nullptr;
  CHECK(hipExtLaunchMultiKernelMultiDevice(launches, 1, 0) != InvalidHandle);
  launches[1].block = 0;
  CHECK(hipExtLaunchMultiKernelMultiDevice(launches + 1, 1, 0) != InvalidConfiguration);
}

extern "C" int fork(), wait(int *status);

int main() {
  // As in a server, the work is done by a child that is forked before the first call.
  int status = 1;
  if (fork() != 0) return wait(&status) < 0 || status != 0;

  const int count = 256, three = 3;
  int values[count], *on_device;
  for (int i = 0; i < count; i++) values[i] = i;
  CHECK(hipMalloc((void **)&on_device, sizeof values));
  CHECK(hipMemcpy(on_device, values, sizeof values, ToDevice));
  CHECK(hipMemcpyToSymbol(&factor, &three, sizeof three, 0, ToDevice));
  scale<<<count / 64, 64>>>(on_device, -10);
  CHECK(hipDeviceSynchronize());
  printf("host: scaled\n");
  fflush(nullptr);

  Stream stream;
  CHECK(hipStreamCreate(&stream));
  sum<<<1, 64, 64 * sizeof(int), stream>>>(on_device, count);
  CHECK(hipGetLastError());
  CHECK(hipStreamSynchronize(stream));

  long long seen;
  CHECK(hipMemcpyFromSymbol(&seen, &total, sizeof seen, 0, ToHost));
  CHECK(hipMemcpy(values, on_device, sizeof values, ToHost));
  printf("host: total %lld, last value %d\n", seen, values[count - 1]);
  CHECK(hipStreamDestroy(stream));
  CHECK(hipFree(on_device));
  launch_on_every_device();
}
