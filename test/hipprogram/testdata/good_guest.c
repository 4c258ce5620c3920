// Does what servers do before their first call: unloads a plug-in that has kernels, and blocks
// the signal that asks them to end, in order to wait for it.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int hipInit(unsigned);
void *__hipRegisterFatBinary(const void *wrapper);
void __hipRegisterFunction(void *binary, const void *stub, char *, const char *name, unsigned, void *, void *, void *, void *, int *);
void __hipUnregisterFatBinary(void *binary);

static void load_and_unload_plug_in(void) {
  struct plug_in {
    struct { unsigned magic, version; void *image, *unused; } wrapper;
    char image[64], name[8];
  } *p = mmap(NULL, sizeof *p, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *p = (struct plug_in){{0x48495046, 1, p->image}, "__CLANG_OFFLOAD_BUNDLE__", "kernel"};
  void *binary = __hipRegisterFatBinary(&p->wrapper);
  __hipRegisterFunction(binary, p, p->name, p->name, -1, NULL, NULL, NULL, NULL, NULL);
  __hipUnregisterFatBinary(binary);
  mprotect(p, sizeof *p, PROT_NONE);
}

int main(void) {
  load_and_unload_plug_in();
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &ending, NULL);
  printf("error %d\n", hipInit(0));

  int received = 0;
  kill(getpid(), SIGTERM);
  sigwait(&ending, &received);
  printf("%s\n", strsignal(received));
}
