//go:build linux && (amd64 || arm64)

// The calls on a device's descriptor, and on the address space.

#include <pthread.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "kfdsim.h"

int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  bool is_drivers = _IOC_TYPE(request) == 'K' || _IOC_TYPE(request) == 'd';
  if (!is_drivers || !kfdsim_is_device(fd)) return NEXT(ioctl)(fd, request, argument);
  // The kernel too refuses a descriptor that another process opened.
  if (!go_is_running()) return (int)kfdsim_result(-EBADF);
  return (int)kfdsim_result(kfdsimIoctl(fd, (uint32_t)request, argument));
}

// The kernel hears of every range that loses its pages, and drops its shared
// virtual memory there. Allocators and the Go runtime itself map memory, so
// these calls cannot enter Go. They leave the range here for it to collect
// before the next ioctl, or within a second.
enum { MAX_UNMAPPED = 1 << 14 };
static struct kfdsim_range unmapped[MAX_UNMAPPED];
static unsigned unmapped_count;
static pthread_mutex_t unmapped_lock = PTHREAD_MUTEX_INITIALIZER;

static void note_unmapped(void *start, size_t length) {
  if (!go_is_running()) return;
  pthread_mutex_lock(&unmapped_lock);
  if (unmapped_count < MAX_UNMAPPED) {
    unmapped[unmapped_count] = (struct kfdsim_range){(uintptr_t)start, length};
    __atomic_add_fetch(&unmapped_count, 1, __ATOMIC_RELEASE);
  }
  pthread_mutex_unlock(&unmapped_lock);
}

bool kfdsim_has_unmapped(void) { return __atomic_load_n(&unmapped_count, __ATOMIC_ACQUIRE) > 0; }

struct kfdsim_range kfdsim_take_unmapped(void) {
  pthread_mutex_lock(&unmapped_lock);
  struct kfdsim_range range = unmapped[__atomic_sub_fetch(&unmapped_count, 1, __ATOMIC_RELEASE)];
  pthread_mutex_unlock(&unmapped_lock);
  return range;
}

// mmap and munmap go straight to the kernel, because dlsym may allocate.

void *mmap(void *address, size_t length, int prot, int flags, int fd, off_t offset) {
  if (!(flags & MAP_ANONYMOUS) && kfdsim_is_device(fd)) {
    if (!go_is_running()) return (void *)kfdsim_result(-EBADF);
    return (void *)kfdsim_result(kfdsimMmap((uintptr_t)address, length, prot, flags, fd, (uint64_t)offset));
  }
  void *mapped = (void *)syscall(SYS_mmap, address, length, prot, flags, fd, offset);
  // This also covers what glibc unmapped here by itself, unseen.
  if (mapped != MAP_FAILED) note_unmapped(mapped, length);
  return mapped;
}
ALIAS(mmap64, mmap);

int munmap(void *address, size_t length) {
  // Afterwards, another thread could already have a new use for the range.
  note_unmapped(address, length);
  return (int)syscall(SYS_munmap, address, length);
}
