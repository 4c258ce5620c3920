// The kernels of selftest -full and bench. checks*.go have what each must compute.
#include "rocgo.h"

#define KERNEL extern "C" __global__ void

static __device__ __forceinline__ u32 item() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL empty() {}

// Any change in the order of two calls changes the result.
KERNEL mix(u32 *words, u32 salt, u32 n) {
  u32 i = item();
  if (i < n) words[i] = words[i] * 31 + salt + i;
}

KERNEL coordinates(u32 *out) {
  u32 x = item(), y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
  out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = z << 16 | y << 8 | x;
}

// Each group of 256 reverses its words, and then turns them by one.
KERNEL through_lds(u32 *words) {
  __shared__ u32 fixed[256];
  HIP_DYNAMIC_SHARED(u32, dynamic)
  fixed[threadIdx.x] = words[item()];
  __syncthreads();
  dynamic[threadIdx.x] = fixed[255 - threadIdx.x];
  __syncthreads();
  words[item()] = dynamic[(threadIdx.x + 1) % 256];
}

KERNEL add_up(u32 *sum) { atomicAdd(sum, item()); }

template <int N> static __device__ __forceinline__ void through_scratch(u32 *words) {
  volatile u32 local[N];
  u32 word = words[item()];
  for (int k = 0; k < N; k++) local[k] = word + k;
  words[item()] = local[word % N];
}
KERNEL scratch_16(u32 *words) { through_scratch<16>(words); }
KERNEL scratch_128(u32 *words) { through_scratch<128>(words); }

static __device__ __noinline__ u32 triangle(u32 n) {
  volatile u32 kept = n;
  return n == 0 ? 0 : triangle(n - 1) + kept;
}
KERNEL recurse(u32 *words) { words[item()] = triangle(words[item()] % 32); }

__device__ __attribute__((used)) u32 table[4] = {1, 2, 3, 4};
// The loader has to relocate this.
__device__ __attribute__((used)) u32 *table_pointer = table;
KERNEL look_up(u32 *words) { words[item()] = table_pointer[words[item()] % 4]; }

// Reads a word, and tells the host so without a fence.
KERNEL peek(const u32 *word, u32 *seen) {
  __hip_atomic_store(seen, *word | 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

// Uses the GPU's own floating-point atomic, where it has one.
KERNEL add_float(float *sum) {
  [[clang::atomic(no_fine_grained_memory, no_remote_memory, ignore_denormal_mode)]] {
    __hip_atomic_fetch_add(sum, 1.0f, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  }
}

// Tells the host that it runs, and then waits for its answer.
KERNEL handshake(u32 *words) {
  __hip_atomic_store(&words[0], 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  while (!__hip_atomic_load(&words[1], __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(8);
}

#if !defined(__gfx942__) && !defined(__gfx950__) && !defined(__gfx9_4_generic__)
#include "rocgo_image.h"
KERNEL add_coordinates(rocgo::Image2D<u32> image) {
  image.store(threadIdx.x, blockIdx.x, image.load(threadIdx.x, blockIdx.x) + (blockIdx.x << 8 | threadIdx.x));
}
#endif

struct CallHeader { u64 next, lanes; u32 service, control; };
struct Doorbell { u64 kind, value, *mailbox; u32 event; };
struct CallBuffer { CallHeader *headers; u64 (*payloads)[64][8]; Doorbell *doorbell; u64 free, ready, index_mask; };

// Sends one piece of a printf as ROCm's device library does, for a single work-item.
KERNEL print(const u64 *words) {
  constexpr u32 printf_service = 2, hostcall_argument = 10;
  CallBuffer *buffer = ((CallBuffer *const *)__builtin_amdgcn_implicitarg_ptr())[hostcall_argument];
  u64 link = __hip_atomic_load(&buffer->free, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM), index = link & buffer->index_mask;
  for (int i = 0; i < 8; i++) buffer->payloads[index][0][i] = words[i];
  buffer->headers[index] = {0, 1, printf_service, 1};
  __hip_atomic_exchange(&buffer->ready, link, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  __hip_atomic_store(buffer->doorbell->mailbox, buffer->doorbell->event, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane(buffer->doorbell->event));
  while (__hip_atomic_load(&buffer->headers[index].control, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(8);
}

KERNEL trap() { __builtin_trap(); }
