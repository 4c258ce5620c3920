package codeobj

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/kernelcase"
	"github.com/rocgo/rocgo/internal/testenv"
)

// These tests hold the parser to what LLVM writes, and to how LLVM reads it.

func run(t *testing.T, stdin []byte, program string, args ...string) []byte {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &complaints)
	}
	return output
}

func TestLongProcessorTable(t *testing.T) {
	mc := testenv.Tool(t, "llvm-mc-22", "llvm-22")
	for _, p := range processors {
		if generic := strings.HasSuffix(p.name, "-generic"); generic == slices.Contains(gpucc.Processors, p.name) {
			t.Errorf("the list of supported processors disagrees about %s", p.name)
		}
		object := run(t, nil, mc, "-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-mcpu="+p.name)
		got, err := targetFromFlags(must(readELF(object)).flags, 5)
		if want := parseTargetID(p.name); err != nil || got != want {
			t.Errorf("LLVM's flags for %s mean %#v, want %#v: %v", p.name, got, want, err)
		}
	}
}

// readelfKernels reads kernels from llvm-readelf's listing of symbols and notes.
func readelfKernels(listing string) (kernels []Kernel) {
	number := func(text string) uint32 { return uint32(must(strconv.ParseUint(text, 10, 32))) }
	field := func(block, key string) string {
		if match := regexp.MustCompile(`(?m)(?:^| )\.` + key + `: +(.*)$`).FindStringSubmatch(block); match != nil {
			return match[1]
		}
		return "0"
	}
	symbol := func(name string) (address, size uint64) {
		before, _, _ := strings.Cut(listing, " "+name+"\n")
		columns := strings.Fields(before[strings.LastIndex(before, "\n"):])
		return must(strconv.ParseUint(columns[1], 16, 64)), must(strconv.ParseUint(columns[2], 0, 64))
	}
	argsBlock := regexp.MustCompile(`(?m)\.args:\n(?:      .*\n)+`)
	_, notes, _ := strings.Cut(listing, "amdhsa.kernels:")
	notes, _, _ = strings.Cut(notes, "\namdhsa.")
	for _, block := range strings.Split(notes, "\n  - ")[1:] {
		args := argsBlock.FindString(block)
		block = strings.Replace(block, args, "", 1)
		descriptor, _ := symbol(field(block, "symbol"))
		entry, codeSize := symbol(strings.TrimSuffix(field(block, "symbol"), ".kd"))
		k := Kernel{
			Name: field(block, "name"), Descriptor: descriptor, Entry: entry, CodeSize: codeSize,
			ArgSize: number(field(block, "kernarg_segment_size")), ArgAlign: number(field(block, "kernarg_segment_align")),
			LDSSize: number(field(block, "group_segment_fixed_size")), PrivateSize: number(field(block, "private_segment_fixed_size")),
			WaveSize: number(field(block, "wavefront_size")), MaxGroupSize: number(field(block, "max_flat_workgroup_size")),
			VGPRs: number(field(block, "vgpr_count")), AGPRs: number(field(block, "agpr_count")), SGPRs: number(field(block, "sgpr_count")),
			DynamicStack:  field(block, "uses_dynamic_stack") == "true",
			UniformGroups: field(block, "uniform_work_group_size") == "1",
			WGPMode:       field(block, "workgroup_processor_mode") == "1",
		}
		for _, text := range strings.Split(args, "\n      - ")[1:] {
			arg := Arg{Kind: ArgKind(field(text, "value_kind")), Offset: number(field(text, "offset")), Size: number(field(text, "size"))}
			if name := field(text, "name"); name != "0" {
				arg.Name = strings.Trim(name, "'")
			}
			if strings.HasPrefix(string(arg.Kind), "hidden") {
				k.Hidden = append(k.Hidden, arg)
			} else {
				k.Args = append(k.Args, arg)
			}
		}
		kernels = append(kernels, k)
	}
	return kernels
}

func compareWithReadelf(t *testing.T, data []byte, object *Object) {
	t.Helper()
	listing := string(run(t, data, testenv.Tool(t, "llvm-readelf-22", "llvm-22"), "--dyn-syms", "--notes", "-"))
	want := readelfKernels(listing)
	if object.Version == 4 { // it records these only in the descriptor
		for i := range min(len(want), len(object.Kernels)) {
			want[i].WGPMode, want[i].DynamicStack = object.Kernels[i].WGPMode, object.Kernels[i].DynamicStack
		}
	}
	if diff := cmp.Diff(want, object.Kernels); diff != "" || len(want) == 0 {
		t.Errorf("%d kernels (-llvm-readelf +ours):\n%s", len(want), diff)
	}
	if !strings.Contains(listing, "amdgcn-amd-amdhsa--"+object.Target.String()) {
		t.Errorf("the metadata does not name the target %s", object.Target)
	}
	for _, g := range object.Globals {
		if !regexp.MustCompile(fmt.Sprintf(`%016x +(%d|%#[2]x) OBJECT .* %s\n`, g.Offset, g.Size, regexp.QuoteMeta(g.Name))).MatchString(listing) {
			t.Errorf("llvm-readelf does not list %+v", g)
		}
	}
}

func TestLongObjectsAgreeWithReadelf(t *testing.T) {
	gpucc.Require(t)
	for _, build := range []struct {
		target  string
		version int
		flags   []string
	}{
		{"gfx90a:sramecc+:xnack-", 4, []string{"-O0"}},
		{"gfx942:xnack+", 5, []string{"-g", "-mllvm", "-amdgpu-kernarg-preload-count=4"}},
		{"gfx1030", 5, []string{"-O0", "-mwavefrontsize64", "-mcumode"}},
		{"gfx11-generic", 6, []string{"-Xoffload-linker", "--strip-all"}},
		{"gfx1201", 6, []string{"-O0"}},
	} {
		for _, name := range []string{"struct_args", "calls_recursion", "globals_reloc", "scan_dynamic_lds"} {
			t.Run(build.target+"/"+name, func(t *testing.T) {
				flags := append([]string{fmt.Sprint("-mcode-object-version=", build.version)}, build.flags...)
				data := kernelcase.Compile(t, kernelcase.Get(t, name), build.target, kernelcase.O2, flags...)
				object := must(must(Parse(data)).Objects())[0]
				if object.Version != build.version || object.Target.String() != build.target {
					t.Errorf("got version %d for %s", object.Version, object.Target)
				}
				must(object.Image(1 << 32))
				compareWithReadelf(t, data, object)
			})
		}
	}
}

// A library of three sources, each bundled in another form, as clang links it.
func TestLongHostLibrary(t *testing.T) {
	gpucc.Require(t)
	dir := t.TempDir()
	link := []string{"-shared", "-nostdlib", "-fuse-ld=lld", "-o", filepath.Join(dir, "library.so")}
	for i, compress := range []string{"--no-offload-compress", "--offload-compress", "--offload-compress"} {
		t.Setenv("COMPRESSED_BUNDLE_FORMAT_VERSION", strconv.Itoa(max(i+1, 2)))
		source := fmt.Sprintf(`
			struct dim3 { unsigned x, y, z; };
			extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
			extern "C" __attribute__((global)) void k%d(int *p) { *p = 1; }`, i)
		path, object := filepath.Join(dir, fmt.Sprint(i, ".hip")), filepath.Join(dir, fmt.Sprint(i, ".o"))
		must(0, os.WriteFile(path, []byte(source), 0o600))
		run(t, nil, gpucc.Clang, "-nogpulib", "-nogpuinc", "-O2", "-fPIC", compress,
			"--offload-arch=gfx90a", "--offload-arch=gfx1100", "-c", path, "-o", object)
		link = append(link, object)
	}
	run(t, nil, gpucc.Clang, link...)
	objects, err := selectFrom(must(os.ReadFile(filepath.Join(dir, "library.so"))), mi200)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, o := range objects {
		got = append(got, o.Kernels[0].Name+" "+o.Target.String())
	}
	if want := []string{"k0 gfx90a", "k1 gfx90a", "k2 gfx90a"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// LLVM 22 writes neither zlib nor version 1, so the other tests make those forms
// themselves. It does read them, and can judge what they make.
func TestLongBundlerReadsTheTestBundles(t *testing.T) {
	gpucc.Require(t)
	for name, data := range everyForm(bundleFor("gfx1100", "gfx90a")) {
		path := filepath.Join(t.TempDir(), "bundle")
		must(0, os.WriteFile(path, data, 0o600))
		got := run(t, nil, gpucc.Bundler, "-unbundle", "-type=o", "-input="+path, "-output=-", "-targets="+hipPrefix+"gfx90a")
		// The metadata's keys are in no fixed order, so compare with this very bundle.
		if ours, _ := must(Parse(data)).bundles[0].bestFor(mi200); !bytes.Equal(got, ours.data) {
			t.Errorf("%s: the bundler extracts %d bytes, and they are not our %d", name, len(got), len(ours.data))
		}
	}
}

func TestLongRocRAND(t *testing.T) {
	testenv.Long(t)
	paths, _ := filepath.Glob("/usr/lib/*/librocrand.so.1")
	if len(paths) == 0 {
		testenv.Missing(t, "librocrand.so.1", "apt-get install librocrand1")
	}
	file := must(Parse(must(os.ReadFile(paths[0]))))
	for _, device := range []Target{mi200, DeviceTarget("gfx90a", true, true), DeviceTarget("gfx1030", false, false)} {
		objects := must(file.Select(device))
		if len(objects) != 1 || len(objects[0].Kernels) != 80 {
			t.Fatalf("%s: got %d objects, the first with %d kernels; want 1 with 80", device, len(objects), len(objects[0].Kernels))
		}
		must(objects[0].Image(1 << 32))
		chosen, _ := file.bundles[0].bestFor(device)
		compareWithReadelf(t, chosen.data, objects[0])
	}
	if objects := must(file.Objects()); len(objects) != len(file.Targets()) {
		t.Errorf("got %d objects for the targets %s", len(objects), file.Targets())
	}
}
