//go:build linux && (amd64 || arm64)

// The end of a process, which fails if it has broken a rule.

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "kfdsim.h"

static void check_violations(void) {
  if (go_is_ours()) kfdsimExiting();
}

__attribute__((destructor)) static void at_exit(void) {
  if (go_is_running()) fflush(stdout);
  check_violations();
}

void _exit(int status) {
  check_violations();
  for (;;) syscall(SYS_exit_group, status);
}
ALIAS(_Exit, _exit);
