//go:build linux && (amd64 || arm64)

#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "latestart.h"

typedef void constructor(int argc, char **argv, char **envp);

// The linker's name for the library's first byte.
extern char __ehdr_start[] __attribute__((visibility("hidden")));

enum { MAX_DEFERRED = 8 };
static constructor *deferred[MAX_DEFERRED];
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pid_t owner;  // the process that has the runtime
static bool forked;

static void do_nothing(int argc, char **argv, char **envp) {}

// The lowest priority that a program may use puts this first in the table.
__attribute__((constructor(101))) static void defer_constructors(void) {
  constructor **table = NULL;
  size_t count = 0;
  for (const ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_INIT_ARRAY) table = (constructor **)(__ehdr_start + entry->d_un.d_ptr);
    if (entry->d_tag == DT_INIT_ARRAYSZ) count = entry->d_un.d_val / sizeof *table;
  }
  // If the table cannot be changed, the runtime just starts now.
  uintptr_t start = (uintptr_t)table & -(uintptr_t)sysconf(_SC_PAGESIZE);
  if (count > MAX_DEFERRED || mprotect((void *)start, (uintptr_t)(table + count) - start, PROT_READ | PROT_WRITE)) return;
  for (size_t i = 1; i < count; i++) {
    deferred[i - 1] = table[i];
    table[i] = do_nothing;
  }
}

static void note_fork(void) { forked = true; }

static void start_runtime(void) {
  // Go expects a new process's stack: arguments, environment and auxiliary vector,
  // each ended by zeros. With that vector empty it reads /proc/self/auxv.
  size_t variables = 0;
  while (environ && environ[variables]) variables++;
  char **vector = calloc(variables + 6, sizeof *vector);
  if (!vector) return;
  vector[0] = program_invocation_name;
  // Of two entries the first counts. Stacks must keep the room that go_adopt_thread gives them.
  const char *settings = getenv("GODEBUG");
  if (asprintf(&vector[2], "GODEBUG=%s,gcshrinkstackoff=1", settings ? settings : "") < 0) return;
  for (size_t i = 0; i < variables; i++) vector[3 + i] = strdup(environ[i]);

  pthread_atfork(NULL, NULL, note_fork);
  // Go's threads inherit this mask, and keep it for all but the signals that they need themselves.
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  for (size_t i = 0; i < MAX_DEFERRED && deferred[i]; i++) deferred[i](1, vector, vector + 2);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  __atomic_store_n(&owner, getpid(), __ATOMIC_RELEASE);
}

bool go_is_running(void) { return __atomic_load_n(&owner, __ATOMIC_ACQUIRE) && !forked; }

bool go_is_ours(void) { return go_is_running() && owner == getpid(); }

bool go_start(void) {
  pthread_once(&once, start_runtime);
  return go_is_running();
}
