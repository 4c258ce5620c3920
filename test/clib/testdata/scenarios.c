// Runs one of the things that real hosts do: scenarios NAME DIRECTORY. The directory has the code
// objects. It prints nothing unless something is wrong.

#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "helpers.h"

#define expect(condition) ((condition) ? (void)0 : (printf("line %d: not %s\n", __LINE__, #condition), fflush(stdout), _exit(1)))

static const char *directory;

static int *zeros(size_t size) {
	int *p;
	must(hipMalloc(&p, size));
	must(hipMemset(p, 0, size));
	return p;
}

static int read_int(void *p) {
	int value;
	must(hipMemcpy(&value, p, sizeof value, D2H));
	return value;
}

static void store(void *p, int value, void *stream) {
	void *module, *function;
	must(hipModuleLoadData(&module, image));
	must(hipModuleGetFunction(&function, module, "rig_store"));
	must(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&p, &value}, NULL));
}

static void use_the_gpu(void) {
	int *p = zeros(4);
	store(p, 7, NULL);
	expect(read_int(p) == 7);
}

static int count_entries(const char *folder) {
	DIR *d = opendir(folder);
	int count = 0;
	while (readdir(d)) count++;
	closedir(d);
	return count - 2;
}

static void expect_child_to_succeed(pid_t child) {
	int status;
	if (child == 0) _exit(0);
	expect(waitpid(child, &status, 0) == child && status == 0);
}

// The simulator takes descriptors for any memory, so plain buffers are the measure.
static void mapped_pieces_hold_no_descriptors(void) {
	enum { PIECES = 200 };
	char *range;
	void *piece;
	use_the_gpu();
	int at_start = count_entries("/proc/self/fd");
	for (int i = 0; i < PIECES; i++) must(hipMalloc(&piece, 2 * MiB));
	int with_buffers = count_entries("/proc/self/fd");
	must(hipMemAddressReserve(&range, PIECES * 2 * MiB, 0, NULL, 0));
	for (int i = 0; i < PIECES; i++) {
		must(hipMemCreate(&piece, 2 * MiB, &(hipMemPoolProps){1, 0, 1, 0}, 0));
		must(hipMemMap(range + i * 2 * MiB, 2 * MiB, 0, piece, 0));
		must(hipMemSetAccess(range + i * 2 * MiB, 2 * MiB, (int[]){1, 0, 3}, 1));
	}
	expect(count_entries("/proc/self/fd") - with_buffers <= with_buffers - at_start);
}

static void fork_before_the_first_call(void) {
	expect(count_entries("/proc/self/task") == 1);
	pid_t child = fork();
	use_the_gpu();
	expect_child_to_succeed(child);
}

static void child_reads_pinned_memory(void) {
	int *p;
	must(hipHostMalloc(&p, 8 * MiB, 0));
	p[MiB] = 42;
	pid_t child = fork();
	expect(p[MiB] == 42);
	if (child == 0) expect(hipDeviceSynchronize() == 3); // not initialized, and no hang
	expect_child_to_succeed(child);
}

static void blocked_signals_are_the_hosts(void) {
	const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGCHLD, SIGPROF, SIGPIPE, SIGRTMIN};
	enum { COUNT = sizeof numbers / sizeof *numbers };
	sigset_t set;
	sigemptyset(&set);
	for (int i = 0; i < COUNT; i++) sigaddset(&set, numbers[i]);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	use_the_gpu();
	for (int i = 0; i < COUNT; i++) {
		kill(getpid(), numbers[i]);
		usleep(10000); // for another thread to take it, if one would
		expect(sigtimedwait(&set, NULL, &(struct timespec){10}) == numbers[i]);
	}
}

static atomic_int handled, stop;

static void use_much_stack(int number) {
	volatile char line[64 << 10];
	for (size_t i = 0; i < sizeof line; i += 8) line[i] = 1;
	handled++;
}

static void *allocate_and_copy(void *unused) {
	static char bytes[1 << 16];
	while (!stop) {
		void *p;
		must(hipMalloc(&p, sizeof bytes));
		must(hipMemcpy(p, bytes, sizeof bytes, H2D));
		must(hipFree(p));
	}
	return NULL;
}

static void handle_signals(void) {
	enum { THREADS = 4 };
	pthread_t threads[THREADS];
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = use_much_stack, .sa_flags = SA_RESTART}, NULL);
	for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, allocate_and_copy, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
	for (; handled < 2000; usleep(1000))
		for (int i = 0; i < THREADS; i++) pthread_kill(threads[i], SIGALRM);
	stop = 1;
	for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static void handler_from_before_the_first_call(void) { handle_signals(); }

static void handler_from_after_the_first_call(void) {
	use_the_gpu();
	handle_signals();
}

static void report_fault(int number) { expect(!"a fault"); }

static void bad_pointer_with_a_fault_handler(void) {
	int *p = zeros(4);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = report_fault, .sa_flags = SA_ONSTACK}, NULL);
	expect(hipMemcpy(p, (void *)0x10000, 4, H2D) == 1);
}

static void code_object_version_3(void) {
	void *module, *function;
	int *p = zeros(256), base = 1000;
	must(hipModuleLoadData(&module, load(directory, "version3.co")));
	must(hipModuleGetFunction(&function, module, "add_index"));
	must(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, NULL, (void *[]){&p, &base}, NULL));
	expect(read_int(p + 63) == 1063);
}

static void grid_ends_in_a_partial_block(void) {
	int *threads = zeros(4);
	must(hipExtModuleLaunchKernel(kernel("rig_count"), 100, 1, 1, 64, 1, 1, 0, NULL, (void *[]){&threads}, NULL, NULL, NULL, 0));
	expect(read_int(threads) == 100);
}

static void cooperative_launch(void) {
	int *arrived = zeros(4);
	must(hipModuleLaunchCooperativeKernel(kernel("rig_meet"), 4, 1, 1, 64, 1, 1, 0, NULL, (void *[]){&arrived}));
	expect(read_int(arrived) == 256);
}

static void kernel_uses_the_address_of_registered_memory(void) {
	int *p = calloc(8, MiB);
	must(hipHostRegister(p, 8 * MiB, 0));
	store(p + MiB, 7, NULL);
	must(hipDeviceSynchronize());
	expect(p[MiB] == 7);
}

static void coarse_grain_advice(void) {
	int *p;
	must(hipMallocManaged(&p, MiB, hipMemAttachGlobal));
	must(hipMemAdvise(p, MiB, 100, 0));
	store(p, 7, NULL);
	must(hipDeviceSynchronize());
	expect(*p == 7);
}

static void graph_of_two_gpus(void) {
	void *streams[2], *events[2], *functions[2], *module, *graph, *executable;
	int *words[2];
	for (int i = 0; i < 2; i++) {
		must(hipSetDevice(i));
		must(hipStreamCreate(&streams[i]));
		must(hipEventCreate(&events[i]));
		must(hipModuleLoadData(&module, image));
		must(hipModuleGetFunction(&functions[i], module, "rig_store"));
		words[i] = zeros(4);
	}
	must(hipStreamBeginCapture(streams[0], 0));
	for (int i = 0; i < 2; i++) {
		must(hipSetDevice(i));
		must(hipModuleLaunchKernel(functions[i], 1, 1, 1, 1, 1, 1, 0, streams[i], (void *[]){&words[i], &(int){i + 1}}, NULL));
		must(hipEventRecord(events[i], streams[i]));
		must(hipStreamWaitEvent(streams[1 - i], events[i], 0));
	}
	must(hipStreamEndCapture(streams[0], &graph));
	must(hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
	must(hipGraphLaunch(executable, streams[0]));
	must(hipStreamSynchronize(streams[0]));
	expect(read_int(words[0]) == 1 && read_int(words[1]) == 2);
}

static void peer_copy_waits_for_its_source(void) {
	int *source = zeros(4);
	busy(NULL);
	store(source, 7, NULL);
	must(hipSetDevice(1));
	int *copy = zeros(4);
	release_after(200);
	must(hipMemcpyPeer(copy, 1, source, 0, 4));
	expect(read_int(copy) == 7 && waited());
}

static void physical_memory_goes_to_a_child(void) {
	int descriptor, *p;
	void *piece;
	const char *inherited = getenv("DESCRIPTOR");
	if (inherited) {
		must(hipMemImportFromShareableHandle(&piece, (void *)atol(inherited), 1));
	} else {
		must(hipMemCreate(&piece, 2 * MiB, &(hipMemPoolProps){1, 1, 1, 0}, 0));
		must(hipMemExportToShareableHandle(&descriptor, piece, 1, 0));
	}
	must(hipMemAddressReserve(&p, 2 * MiB, 0, NULL, 0));
	must(hipMemMap(p, 2 * MiB, 0, piece, 0));
	must(hipMemSetAccess(p, 2 * MiB, (int[]){1, 0, 3}, 1));
	store(p, inherited ? read_int(p) + 1 : 41, NULL);
	must(hipDeviceSynchronize());
	if (inherited) return;
	char *command;
	expect(asprintf(&command, "DESCRIPTOR=%d %s %s %s", dup(descriptor), program_invocation_name, __func__, directory) > 0);
	expect(system(command) == 0 && read_int(p) == 42);
}

static void last_error_is_the_versions(void) {
	expect(hipSetDevice(99) == 101 && hipSetDevice(0) == 0);
	expect(hipGetLastError() == (HIP_MAJOR < 7 ? 0 : 101) && hipGetLastError() == 0);
}

float __gnu_h2f_ieee(uint16_t);
uint16_t __gnu_f2h_ieee(float);

// The compiler's own conversions are the judge, also halfway between neighbours.
static void halves(void) {
	for (uint32_t bits = 0; bits < 1 << 16; bits++) {
		union { uint16_t bits; _Float16 value; } half = {bits}, next = {bits + 1}, rounded;
		float value = half.value, halfway = (value + (float)next.value) / 2;
		expect(isnan(value) ? isnan(__gnu_h2f_ieee(bits)) : __gnu_h2f_ieee(bits) == value && __gnu_f2h_ieee(value) == bits);
		rounded.value = halfway;
		expect(isnan(halfway) || __gnu_f2h_ieee(halfway) == rounded.bits);
	}
}

int main(int argc, char **argv) {
	setvbuf(stdout, NULL, _IOLBF, 0);
	directory = argv[2];
	image = load(directory, "own.co");
// The test writes this: a line for each function above that takes and returns nothing, and that no other calls.
#include "scenarios.inc"
	return 2;
}
