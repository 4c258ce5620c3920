// The benchmark's operations through HIP's C interface. The same binary runs on
// AMD's library and on rocgo's, and ../goworker is its twin in Go.
//
//	worker OPERATION CODE_OBJECT MILLISECONDS
//
// It prints the nanoseconds that one operation took, once for each batch.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Every handle of HIP is a pointer, and every call returns an int.
int hipMalloc(void **, size_t), hipFree(void *), hipMallocAsync(void **, size_t, void *), hipFreeAsync(void *, void *);
int hipMemcpy(void *, const void *, size_t, int);
int hipStreamCreate(void **), hipStreamSynchronize(void *), hipStreamWaitEvent(void *, void *, unsigned);
int hipEventCreate(void **), hipEventRecord(void *, void *);
int hipModuleLoadData(void **, const void *), hipModuleUnload(void *), hipModuleGetFunction(void **, void *, const char *);
int hipModuleLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);
int hipStreamBeginCapture(void *, int), hipStreamEndCapture(void *, void **);
int hipGraphInstantiate(void **, void *, void **, char *, size_t), hipGraphLaunch(void *, void *);
int hipGraphGetNodes(void *, void **, size_t *), hipGraphExecKernelNodeSetParams(void *, void *, const void *);

enum { TO_DEVICE = 1, TO_HOST = 2 };
enum { BATCH = 200, MIN_BATCHES = 8, CLOCK_READINGS = 1000, GRAPH_KERNELS = 1000, SMALL = 4 << 10, LARGE = 64 << 20 };

static void check(int status, const char *what) {
	if (status == 0) return;
	fprintf(stderr, "%s: error %d\n", what, status);
	exit(1);
}

#define CHECK(call) check(call, #call)

static int64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

// elapsed gathers the time of what a batch has TIMED, less that of reading the clock.
static int64_t elapsed, clock_cost;

#define TIMED_IN(sum, statement) do { sum -= now(); statement; sum += now() - clock_cost; } while (0)
#define TIMED(statement) TIMED_IN(elapsed, statement)
#define REPEAT(n) for (int i = 0; i < (n); i++)

// least_clock_cost is the least of many readings, since one that is preempted would make a cost too low.
static int64_t least_clock_cost(void) {
	int64_t least = INT64_MAX;
	REPEAT(CLOCK_READINGS) {
		int64_t start = now(), cost = now() - start;
		if (cost < least) least = cost;
	}
	return least;
}

static void *image, *kernel, *stream, *other_stream, *event, *graph, *nodes[GRAPH_KERNELS], *buffer;
static unsigned char sent[SMALL], received[SMALL];

static void launch(void *function, void *on) {
	static int count;
	float factor = 2;
	count++;
	CHECK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, on, (void *[]){&count, &factor, &buffer, &buffer}, NULL));
}

// Each of these runs one batch, and returns its number of operations.

static int enqueue(void) {
	TIMED(REPEAT(BATCH) launch(kernel, stream));
	return BATCH;
}

static int allocate(size_t size) {
	void *p;
	TIMED(REPEAT(BATCH) { CHECK(hipMalloc(&p, size)); CHECK(hipFree(p)); });
	return BATCH;
}

static int allocate_small(void) { return allocate(SMALL); }
static int allocate_large(void) { return allocate(LARGE); }

static int allocate_async(void) {
	void *p;
	TIMED(REPEAT(BATCH) { CHECK(hipMallocAsync(&p, SMALL, stream)); CHECK(hipFreeAsync(p, stream)); });
	return BATCH;
}

static int record(void) {
	REPEAT(BATCH) {
		launch(kernel, stream);
		TIMED(CHECK(hipEventRecord(event, stream)));
	}
	return BATCH;
}

static int wait_for_stream(void) {
	REPEAT(BATCH) {
		launch(kernel, stream);
		CHECK(hipEventRecord(event, stream));
		TIMED(CHECK(hipStreamWaitEvent(other_stream, event, 0)); launch(kernel, other_stream));
	}
	return BATCH;
}

static void round_trips(int64_t *up, int64_t *down) {
	REPEAT(BATCH) {
		memset(sent, sent[0] + 1, SMALL);
		TIMED_IN(*up, CHECK(hipMemcpy(buffer, sent, SMALL, TO_DEVICE)));
		TIMED_IN(*down, CHECK(hipMemcpy(received, buffer, SMALL, TO_HOST)));
		CHECK(memcmp(sent, received, SMALL));
	}
}

static int upload(void) {
	round_trips(&elapsed, &(int64_t){0});
	return BATCH;
}

static int download(void) {
	round_trips(&(int64_t){0}, &elapsed);
	return BATCH;
}

static int launch_and_wait(void) {
	TIMED(REPEAT(BATCH) { launch(kernel, stream); CHECK(hipStreamSynchronize(stream)); });
	return BATCH;
}

static void capture_once(void) {
	if (graph) return;
	void *captured;
	CHECK(hipStreamBeginCapture(stream, 0));
	REPEAT(GRAPH_KERNELS) launch(kernel, stream);
	CHECK(hipStreamEndCapture(stream, &captured));
	CHECK(hipGraphGetNodes(captured, nodes, &(size_t){GRAPH_KERNELS}));
	CHECK(hipGraphInstantiate(&graph, captured, NULL, NULL, 0));
}

static int launch_graph(void) {
	capture_once();
	TIMED(CHECK(hipGraphLaunch(graph, stream)));
	return 1;
}

static int update_graph(void) {
	static int count;
	float factor = 2;
	count--;
	struct {
		unsigned block[3];
		void **extra, *function;
		unsigned grid[3];
		void **arguments;
		unsigned shared_bytes;
	} params = {{1, 1, 1}, NULL, kernel, {1, 1, 1}, (void *[]){&count, &factor, &buffer, &buffer}, 0};
	capture_once();
	TIMED(CHECK(hipGraphExecKernelNodeSetParams(graph, nodes[GRAPH_KERNELS / 2], &params)); CHECK(hipGraphLaunch(graph, stream)));
	return 1;
}

static void *load(void **module) {
	void *function;
	CHECK(hipModuleLoadData(module, image));
	CHECK(hipModuleGetFunction(&function, *module, "idle0"));
	return function;
}

static int load_and_launch(void) {
	void *module;
	TIMED(launch(load(&module), stream); CHECK(hipStreamSynchronize(stream)));
	CHECK(hipModuleUnload(module));
	return 1;
}

static const struct {
	const char *name;
	int (*batch)(void);
} operations[] = {
	{"enqueue", enqueue}, {"malloc-small", allocate_small}, {"malloc-large", allocate_large}, {"malloc-async", allocate_async},
	{"record", record}, {"wait", wait_for_stream}, {"upload", upload}, {"download", download},
	{"synchronise", launch_and_wait}, {"graph", launch_graph}, {"graph-update", update_graph}, {"module", load_and_launch},
};

// start tells of the first finished copy, and holds still while its memory is looked at.
static int start(void) {
	memset(sent, 7, SMALL);
	CHECK(hipMemcpy(buffer, sent, SMALL, TO_DEVICE));
	puts("copied");
	fflush(stdout);
	getchar();
	CHECK(hipMemcpy(received, buffer, SMALL, TO_HOST));
	CHECK(memcmp(sent, received, SMALL));
	return 0;
}

static void *read_file(const char *path) {
	FILE *file = fopen(path, "rb");
	CHECK(!file || fseek(file, 0, SEEK_END));
	size_t size = ftell(file);
	void *bytes = malloc(size);
	rewind(file);
	CHECK(!bytes || fread(bytes, 1, size, file) != size || fclose(file));
	return bytes;
}

int main(int argc, char **argv) {
	CHECK(argc != 4);
	CHECK(hipMalloc(&buffer, SMALL));
	if (strcmp(argv[1], "start") == 0) return start();

	int (*batch)(void) = NULL;
	REPEAT(sizeof operations / sizeof *operations) if (strcmp(argv[1], operations[i].name) == 0) batch = operations[i].batch;
	CHECK(!batch);

	void *module;
	image = read_file(argv[2]);
	kernel = load(&module);
	CHECK(hipStreamCreate(&stream));
	CHECK(hipStreamCreate(&other_stream));
	CHECK(hipEventCreate(&event));
	clock_cost = least_clock_cost();
	int64_t end = now() + atoi(argv[3]) * INT64_C(1000000);
	for (int batches = 0; batches < MIN_BATCHES || now() < end; batches++) {
		elapsed = 0;
		int count = batch();
		CHECK(hipStreamSynchronize(stream));
		CHECK(hipStreamSynchronize(other_stream));
		printf("%.1f\n", (double)elapsed / count);
	}
	return 0;
}
