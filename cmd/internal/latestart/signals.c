//go:build linux && (amd64 || arm64)

// Go does three things with signals that a C program does not expect.
//
// It unblocks SIGCHLD, SIGPROF and SIGRTMIN on every thread that it starts or first enters, with no
// way to say otherwise. It also unblocks SIGURG in that system call. So one of those is made pending
// before, and its handler puts the mask right before any other signal can arrive.
//
// It runs on small stacks, which a handler without SA_ONSTACK would overrun. Blocking signals for
// each call would cost two system calls, and keep a hung program from being interrupted. So Go's own
// threads take no signal of the program's, and on the program's threads both the signal stack and
// the goroutine's stack have 1 MiB of room.
//
// It dies if SIGURG, by which it preempts goroutines, finds a thread whose signal stack the program has
// taken away, as Catch2 does (adjustSignalStack in the runtime). That signal is only a hint, and is
// dropped there.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "latestart.h"

enum { SIGNAL_STACK_SIZE = 1 << 20, GUARD_SIZE = 64 << 10 };

static __thread __attribute__((tls_model("initial-exec"))) struct {
  bool must_block; // the next SIGURG is ours
  char *signal_stack;
} self;

static struct sigaction go_action;

static bool lacks_signal_stack(void) {
  stack_t stack;
  return sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE);
}

static void on_urgent(int number, siginfo_t *info, void *context) {
  if (self.must_block) {
    self.must_block = false;
    const int unblocked[] = {SIGCHLD, SIGPROF, SIGSTKFLT, SIGRTMIN};
    for (size_t i = 0; i < sizeof unblocked / sizeof *unblocked; i++) sigaddset(&((ucontext_t *)context)->uc_sigmask, unblocked[i]);
    return;
  }
  bool from_here = info->si_code == SI_TKILL && info->si_pid == getpid();
  if (!from_here || !lacks_signal_stack()) go_action.sa_sigaction(number, info, context);
}

static void wrap_go_handler(void) {
  if (sigaction(SIGURG, NULL, &go_action) != 0 || !(go_action.sa_flags & SA_SIGINFO)) return;
  struct sigaction action = go_action;
  action.sa_sigaction = on_urgent;
  sigaction(SIGURG, &action, NULL);
}

// block_again is for a thread that has blocked all signals, and is about to enter Go.
static void block_again(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, wrap_go_handler);
  struct sigaction action;
  if (sigaction(SIGURG, NULL, &action) != 0 || action.sa_sigaction != on_urgent) return; // the program has taken it over
  self.must_block = true;
  pthread_kill(pthread_self(), SIGURG);
}

typedef struct {
  void *(*run)(void *);
  void *argument;
} thread_start;

static void *run_go_thread(void *p) {
  thread_start start = *(thread_start *)p;
  free(p);
  block_again();
  return start.run(start.argument);
}

// This is hidden, so it stands in for the C library's only within this library, where Go alone calls it.
__asm__(".hidden pthread_create");
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
  static __typeof__(pthread_create) *create;
  if (!__atomic_load_n(&create, __ATOMIC_ACQUIRE)) __atomic_store_n(&create, dlsym(RTLD_DEFAULT, "pthread_create"), __ATOMIC_RELEASE);
  thread_start *start = malloc(sizeof *start);
  if (!start) return EAGAIN;
  *start = (thread_start){run, argument};
  int error = create(thread, attributes, run_go_thread, start);
  if (error) free(start);
  return error;
}

// Go moves the handlers that it finds to the signal stack, and would make one of 32 KiB.
static void give_signal_stack(void) {
  if (self.signal_stack || !lacks_signal_stack()) return;
  char *memory = mmap(NULL, GUARD_SIZE + SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return;
  mprotect(memory, GUARD_SIZE, PROT_NONE);
  self.signal_stack = memory;
  sigaltstack(&(stack_t){.ss_sp = memory + GUARD_SIZE, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}

void go_adopt_thread(void) {
  sigset_t all, own;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &own);
  give_signal_stack();
  block_again();
  rocgoGrowStack();
  // If Go knew the thread already, it has unblocked nothing, and the signal is still pending.
  sigdelset(&all, SIGURG);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  pthread_sigmask(SIG_SETMASK, &own, NULL);
}

void go_release_thread(void) {
  stack_t stack;
  if (!self.signal_stack || sigaltstack(NULL, &stack) != 0) return;
  if (stack.ss_sp == self.signal_stack + GUARD_SIZE && sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0) return;
  munmap(self.signal_stack, GUARD_SIZE + SIGNAL_STACK_SIZE);
  self.signal_stack = NULL;
}
