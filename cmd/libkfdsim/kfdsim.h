// What the C files of libkfdsim share with each other and with Go.
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#include "../internal/latestart/latestart.h"

#pragma GCC visibility push(hidden)

// kfdsim_is_device reports whether a descriptor is a simulated device node's.
bool kfdsim_is_device(int fd);

struct kfdsim_range {
  uint64_t start, length;
};

bool kfdsim_has_unmapped(void);
struct kfdsim_range kfdsim_take_unmapped(void);

#pragma GCC visibility pop

// kfdsim_result turns a negated errno into libc's convention.
static inline long kfdsim_result(long result) {
  if (result >= 0) return result;
  errno = (int)-result;
  return -1;
}

// NEXT is the function that this library's own of that name hides.
#define NEXT(name)                                                      \
  ({                                                                    \
    static void *next;                                                  \
    void *found = __atomic_load_n(&next, __ATOMIC_RELAXED);             \
    if (!found) {                                                       \
      found = dlsym(RTLD_NEXT, #name);                                  \
      __atomic_store_n(&next, found, __ATOMIC_RELAXED);                 \
    }                                                                   \
    (__typeof__(name) *)found;                                          \
  })

// ALIAS exports a function under another of libc's names for it, whose types
// differ only in spelling on a 64-bit system.
#define ALIAS(alias, name) __asm__(".globl " #alias "\n.type " #alias ", %function\n.set " #alias ", " #name)
