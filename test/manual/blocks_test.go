package manual

// blocks has an entry for each code block of each page: some text that only this
// block has, and one of these checks.
//
//	commands    runs it in a shell
//	transcript  runs its first line, and compares the output with the rest
//	sample      runs Go statements in a frame from testdata
//	kernel      compiles it
//	file        saves it for a later entry
//	excerptOf   finds it in a source file
//	llama       runs it where Debian's llama.cpp is installed
//	message     finds its phrases in the package that prints it
//
// A page's entries run in the order of this table. Whatever is not run as it is
// written has a standIn with the reason, or is in deployment_test.go.
var blocks = map[string][]entry{
	"README.md": {
		{"go test ./...", commands{in: checkoutItself, leftToCI: []string{"go test ./..."}, prints: "right in every byte"}},
		{"hipapi.Open()", sample("readme")},
		{"ops.MatMul", excerptOf("docs/examples/search/main.go")},
		{"-report", commands{in: clone, given: "export CGO_ENABLED=0", instead: []standIn{noGPU}, prints: "(?m)^ok: "}},
	},
	"docs/internals/comparison.md": {
		{"-side-by-side", commands{in: checkoutItself, prints: "--- PASS: TestLong", instead: []standIn{
			{"micromamba create -p /tmp/hip -c conda-forge", ":", ".ci/run installs these packages"},
			{"=/tmp/hip", `="$ROCGO_TEST_AMD_HIP"`, "that is where .ci/run puts it"},
			{" -v ", " -v -run /gfx90a ", inFullElsewhere},
		}}},
	},
	"docs/internals/contributing.md": {
		{".ci/run", commands{in: checkoutItself, leftToCI: []string{"go test ./..."}, instead: []standIn{
			{".ci/run", "test -x .ci/run && bash -n .ci/run", "it is what runs this test"},
		}}},
		{"./test/manual", commands{in: checkoutItself, prints: "^ok [^[]*$"}},
		{"-update", commands{in: clone}},
		{"apicheck run .\n", commands{leftToCI: []string{"go -C internal/apicheck run ."}}},
		{"./internal/release", commands{in: clone, then: "cd dist && sha256sum --check SHA256SUMS"}},
	},
	"docs/guide/deployment.md": {
		{"docker build", commands{given: program, instead: []standIn{
			{"docker ", ": ", "there is no container engine"},
		}}},
		{"FROM scratch", dockerfile{}},
		{"kubectl", commands{instead: []standIn{{"kubectl ", ": ", "there is no cluster"}}}},
		{"kind: Pod", pod{}},
		{"#SBATCH", commands{given: "cd out; export ROCGO_DRIVER=sim://", prints: "are right", instead: []standIn{
			{"srun ", "", "there is no Slurm"},
			{"doctor", "doctor -driver sim://", noGPU.because},
		}}},
	},
	"docs/reference/gpuvm.md": {
		{"go build", commands{in: clone, prints: "(?s)Usage: gpuvm.*Usage: gpuvm", instead: []standIn{
			{"-gpus 2 ./hipinfo", "-gpus 2 -h ./hipinfo", inGuestsElsewhere},
			{`-kernel new"`, `-kernel new -h" -v`, inGuestsElsewhere},
		}}},
	},
	"docs/reference/hip-compatibility.md": {
		{"c-shared", commands{in: clone, given: hipProgram("my-hip-program") + "export ROCGO_DRIVER=sim://gfx1100", prints: "device: total"}},
	},
	"docs/reference/hipinfo.md": {
		{"go install", commands{}},
		{"sha256sum", commands{
			given:  `(cd "$CLONE"; test -d dist || go run ./internal/release v0.1.0); cp "$CLONE"/dist/* .`,
			prints: "right in every byte",
		}},
		{"$ hipinfo\n", transcript{}},
		{"$ hipinfo doctor", transcript{fails: true}},
		{"$ hipinfo selftest", transcript{}},
		{"-report", commands{instead: []standIn{noGPU}, prints: "(?m)^ok: "}},
		{"$ hipinfo topology", transcript{}},
		{"hipinfo trace", commands{prints: "(?s)Usage: hipinfo trace.*Usage: hipinfo trace", instead: []standIn{
			{"sudo ", "", needsEBPF},
			{"./program argument", "-h", needsEBPF},
			{"10s", "10s -h", needsEBPF},
		}}},
		{"$ hipinfo inspect", transcript{given: `cp "$ROOT/internal/kernelcase/precompiled/lds_reduce.co" reduce.co`}},
	},
	"docs/reference/images.md": {
		{"__global__", kernel("invert.co")},
		{"MallocArray", sample("images")},
	},
	"docs/internals/interpreter.md": {
		{"t.add(", excerptOf("kfd/sim/internal/shader/alu/bitfield.go")},
		{"LongRandomKernels", commands{in: checkoutItself, prints: "(?m)^ok .*/test\t[^[]*$", instead: []standIn{
			{"shader/...", "shader/... -run '^$'", inFullElsewhere},
			{"-kernels 300", "-kernels 1", inFullElsewhere},
		}}},
		{"-bench .", benchmarkOnce},
		{"Saxpy", benchmarkOnce},
		{"TwoCores", benchmarkOnce},
		{"hipsuites", suitesHelp},
	},
	"docs/guide/first-program.md": {
		{"go mod init", commands{}},
		{"__global__", file("square.hip")},
		{"package main", file("main.go")},
		{"$ go generate", transcript{}},
	},
	"docs/guide/kernels.md": {
		{"LoadModule", excerptOf("README.md")},
	},
	"docs/guide/memory.md":  wholeProgram,
	"docs/guide/streams.md": wholeProgram,
	"docs/guide/graphs.md":  wholeProgram,
	"docs/guide/hip-programs.md": {
		{"git clone", commands{}},
		{"my-hip-program", commands{given: hipProgram("my-hip-program") + "export ROCGO_DRIVER=sim://gfx1100", prints: "device: total"}},
		{"llama-completion", llama{}},
	},
	"docs/reference/gpucc.md": {
		{"debug.co", commands{given: squareModule, then: "cp debug.co square.co; ROCGO_DRIVER=sim://gfx942 go run .", prints: squares}},
		{"clang-22", commands{given: "rm square.co", then: "ROCGO_DRIVER=sim://gfx1201 go run .", prints: squares}},
	},
	"docs/reference/libkfdsim.md": {
		{"my-hip-test", commands{
			in: clone, given: hipProgram("my-hip-test") + `export LD_LIBRARY_PATH="$ROCGO_TEST_AMD_HIP/lib"`, prints: "device: total",
		}},
	},
	"docs/guide/operations.md": {
		{"ops.MatMul", excerptOf("docs/examples/search/main.go")},
		{"opscounts", commands{in: checkoutItself, prints: "BenchmarkCounts", instead: []standIn{
			{"-run - -bench", "-list", "it takes many minutes"},
		}}},
	},
	"docs/reference/performance.md": {
		{"hipbench", commands{in: checkoutItself, prints: `Enqueue a kernel with 4 arguments \| \d`, instead: []standIn{
			{"-rounds 21", "-rows Enqueue -rounds 1", "it takes minutes, and cmd/hipbench's own test runs the other rows"},
		}}},
		{"hipsuites", suitesHelp},
	},
	"docs/guide/porting.md": {
		{"dev.Malloc(", sample("porting")},
		{"ErrNoDevice", sample("fallback")},
	},
	"docs/reference/printf.md": {
		{"void greet", file("greet.hip")},
		{"gpucc", commands{given: "PREFIX=$ROCGO_TEST_DEVICE_LIBS; " + firstModule}},
		{"WithKernelOutput", sample("printf")},
	},
	"docs/internals/real-programs.md": {
		{"hipsuites", suitesHelp},
	},
	"docs/reference/simulator.md": {
		{"import _", file("import")},
		{"bar=small' ./program", commands{
			given:  program + `sed -i /kfd.sim/d main.go; (echo package main; cat import) > sim.go; go build`,
			prints: "are right",
		}},
		{"sim.Fresh", sample("fresh")},
		{"topology=report.json", commands{given: "hipinfo selftest -report report.json", prints: "are right"}},
		{"simrun", commands{in: checkoutItself, prints: "0\n1\n2\n"}},
		{"SDMA queue", message{"kfd/sim/internal/gpu", []string{"needs a system-scope release before another engine uses it", "are still in the L2 of GPU"}}},
	},
	"docs/reference/objects.md": {
		{"NewMemory", excerptOf("docs/examples/objects/main.go")},
	},
	"docs/guide/testing.md": {
		{"package main", file("square_test.go")},
		{"$ go test", transcript{given: squareModule}},
		{"$ sed", transcript{given: `cp "$SQUARE"/square.hip .`, fails: true}},
		{"-bench Checks", benchmarkOnce},
	},
	"docs/guide/troubleshooting.md": {
		{"hipinfo doctor", commands{prints: "(?m)^ok: ", instead: []standIn{noGPU, {"doctor", "doctor -driver sim://", noGPU.because}}}},
		{"TestLongSoak", commands{in: checkoutItself, prints: "--- PASS: TestLongSoak", instead: []standIn{
			{"-soak 10m", "-soak 2s", inFullElsewhere},
		}}},
	},
}

var wholeProgram = []entry{
	{"package main", file("main.go")},
	{"$ ROCGO_DRIVER", transcript{given: firstModule}},
}

var noGPU = standIn{"-driver kfd", "-driver sim://", "there is no GPU"}

const (
	squares = `\[1 4 9 16\]`

	// firstModule gives the project the module of the first program, and no more than that requires.
	firstModule  = `cp "$SQUARE"/go.mod "$SQUARE"/go.sum .`
	squareModule = `cp "$SQUARE"/* .`

	inFullElsewhere   = "it takes minutes, and .ci/run runs these tests at their default size"
	inGuestsElsewhere = "it takes minutes, and test/realdriver runs the same"
	needsEBPF         = "it needs root and the real driver, which cmd/hipinfo's TestLongRealKernel gives it"
)

// program makes the project a module whose main package is the saxpy example.
const program = `cp "$ROOT"/docs/examples/saxpy/{main.go,saxpy.co} . && go mod init example.com/program && go get .
`

// hipProgram links a program with kernels against AMD's HIP.
func hipProgram(name string) string {
	return `clang-22 -x hip -O2 -nogpuinc --offload-arch=gfx1100 --rocm-device-lib-path="$ROCGO_TEST_DEVICE_LIBS/lib/amdgcn/bitcode" \
		-c "${ROOT:-.}"/test/hipprogram/testdata/program.hip -o program.o
	gcc program.o -o ` + name + ` -L"$ROCGO_TEST_AMD_HIP/lib" -lamdhip64 -Wl,--allow-shlib-undefined
	`
}

var (
	benchmarkOnce = commands{in: checkoutItself, prints: "(?m)^Benchmark.*ns/op", instead: []standIn{
		{"-bench ", "-benchtime 1x -bench ", "the figures are not wanted"},
	}}
	suitesHelp = commands{in: checkoutItself, prints: "-scale N", instead: []standIn{{"hipsuites", "hipsuites -h", ".ci/run runs a part of it"}}}
)
