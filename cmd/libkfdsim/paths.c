//go:build linux && (amd64 || arm64)

// The calls that name the driver's files and directories.

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "kfdsim.h"

// is_simulated reports whether a path is the driver's. glibc declares paths to be
// non-null, yet programs pass null to get EFAULT: volatile keeps the check.
static bool is_simulated(const char *volatile path) {
  static const char *const roots[] = {"/dev/kfd", "/dev/dri", "/sys/class/kfd", "/sys/devices/virtual/kfd", "/sys/module/amdgpu"};
  static const char drm_devices[] = "/sys/dev/char/226:";
  if (!path || path[0] != '/') return false;
  for (size_t i = 0; i < sizeof roots / sizeof *roots; i++) {
    size_t length = strlen(roots[i]);
    if (!strncmp(path, roots[i], length) && (path[length] == '/' || !path[length])) return true;
  }
  return !strncmp(path, drm_devices, sizeof drm_devices - 1);
}

// A device's descriptor is a memfd, marked by a time of modification that no real
// file has, with the device's number in the nanoseconds. The mark survives dup.
enum { DEVICE_MARK = -0x6b6664 };

static bool is_marked(const struct stat *st) { return st->st_mtim.tv_sec == DEVICE_MARK && st->st_nlink == 0; }

bool kfdsim_is_device(int fd) {
  struct stat st;
  int saved = errno;
  bool marked = syscall(SYS_fstat, fd, &st) == 0 && is_marked(&st);
  errno = saved;
  return marked;
}

static int open_simulated(const char *path, int flags) {
  uint64_t device = 0;
  int fd = (int)kfdsim_result(go_start() ? kfdsimOpen((char *)path, flags, &device) : -ENODEV);
  if (fd < 0) return -1;
  if (device) futimens(fd, (struct timespec[]){{0, UTIME_OMIT}, {DEVICE_MARK, (long)device}});
  if (!(flags & O_CLOEXEC)) fcntl(fd, F_SETFD, 0);
  return fd;
}

#define MODE_ARGUMENT(flags)                                                    \
  ({                                                                            \
    va_list rest;                                                               \
    va_start(rest, flags);                                                      \
    bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;      \
    mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;                          \
    va_end(rest);                                                               \
    mode;                                                                       \
  })

int open(const char *path, int flags, ...) {
  return is_simulated(path) ? open_simulated(path, flags) : NEXT(open)(path, flags, MODE_ARGUMENT(flags));
}
ALIAS(open64, open);

int openat(int directory, const char *path, int flags, ...) {
  return is_simulated(path) ? open_simulated(path, flags) : NEXT(openat)(directory, path, flags, MODE_ARGUMENT(flags));
}
ALIAS(openat64, openat);

// Programs built with _FORTIFY_SOURCE call this one.
int __open_2(const char *path, int flags) {
  return is_simulated(path) ? open_simulated(path, flags) : NEXT(__open_2)(path, flags);
}
ALIAS(__open64_2, __open_2);

FILE *fopen(const char *path, const char *mode) {
  if (!is_simulated(path)) return NEXT(fopen)(path, mode);
  int fd = open_simulated(path, O_CLOEXEC | (mode[0] == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR));
  FILE *file = fd < 0 ? NULL : fdopen(fd, mode);
  if (fd >= 0 && !file) close(fd);
  return file;
}
ALIAS(fopen64, fopen);

static int stat_simulated(const char *path, struct stat *st) {
  uint64_t device = 0;
  long mode = kfdsim_result(go_start() ? kfdsimStat((char *)path, &device) : -ENODEV);
  if (mode < 0) return -1;
  *st = (struct stat){.st_mode = (mode_t)mode, .st_rdev = device, .st_nlink = 1, .st_blksize = 4096};
  return 0;
}

int stat(const char *path, struct stat *st) { return is_simulated(path) ? stat_simulated(path, st) : NEXT(stat)(path, st); }
ALIAS(stat64, stat);

int lstat(const char *path, struct stat *st) { return is_simulated(path) ? stat_simulated(path, st) : NEXT(lstat)(path, st); }
ALIAS(lstat64, lstat);

int fstat(int fd, struct stat *st) {
  int result = NEXT(fstat)(fd, st);
  if (result == 0 && is_marked(st)) {
    st->st_mode = S_IFCHR | 0666;
    st->st_rdev = (dev_t)st->st_mtim.tv_nsec;
  }
  return result;
}
ALIAS(fstat64, fstat);

// Programs built against a glibc before 2.33 call these.
int __xstat(int version, const char *path, struct stat *st) { return stat(path, st); }
int __lxstat(int version, const char *path, struct stat *st) { return lstat(path, st); }
int __fxstat(int version, int fd, struct stat *st) { return fstat(fd, st); }
ALIAS(__xstat64, __xstat);
ALIAS(__lxstat64, __lxstat);
ALIAS(__fxstat64, __fxstat);

int access(const char *path, int mode) {
  struct stat st;
  if (!is_simulated(path)) return NEXT(access)(path, mode);
  if (stat_simulated(path, &st)) return -1;
  return (int)kfdsim_result((st.st_mode & (mode_t)mode) == (mode_t)mode ? 0 : -EACCES);
}

// A simulated directory stands in for a DIR. glibc's begins with its descriptor,
// which is how they are told apart, and which makes dirfd give -1.
struct directory {
  int no_descriptor;
  char *names, *next;
  struct dirent entry;
};

static struct directory *simulated_directory(DIR *volatile dir) {
  struct directory *d = (struct directory *)dir;
  return d && d->no_descriptor == -1 ? d : NULL;
}

DIR *opendir(const char *path) {
  if (!is_simulated(path)) return NEXT(opendir)(path);
  struct directory *d = calloc(1, sizeof *d);
  if (!d) return NULL;
  if (kfdsim_result(go_start() ? kfdsimList((char *)path, &d->names) : -ENODEV) < 0) {
    free(d);
    return NULL;
  }
  d->no_descriptor = -1;
  d->next = d->names;
  return (DIR *)d;
}

struct dirent *readdir(DIR *dir) {
  struct directory *d = simulated_directory(dir);
  if (!d) return NEXT(readdir)(dir);
  if (!*d->next) return NULL;
  d->entry = (struct dirent){.d_ino = 1 + (ino_t)(d->next - d->names), .d_reclen = sizeof d->entry, .d_type = DT_UNKNOWN};
  snprintf(d->entry.d_name, sizeof d->entry.d_name, "%s", d->next);
  d->next += strlen(d->next) + 1;
  return &d->entry;
}
ALIAS(readdir64, readdir);

void rewinddir(DIR *dir) {
  struct directory *d = simulated_directory(dir);
  if (d) {
    d->next = d->names;
  } else {
    NEXT(rewinddir)(dir);
  }
}

int closedir(DIR *dir) {
  struct directory *d = simulated_directory(dir);
  if (!d) return NEXT(closedir)(dir);
  free(d->names);
  free(d);
  return 0;
}
