package amdhip

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/kernelcase"
	"github.com/rocgo/rocgo/internal/testenv"
)

// A script is the input of testdata/launch.c, with the files that it names.
type script struct {
	strings.Builder
	t       *testing.T
	dir     string
	files   int
	results []savedMemory
}

type savedMemory struct {
	kernel, path string
	*kernelcase.Memory
}

func newScript(t *testing.T) *script { return &script{t: t, dir: t.TempDir()} }

func (s *script) line(words ...any) { fmt.Fprintln(s, words...) }

func (s *script) file(data []byte) string {
	s.files++
	path := filepath.Join(s.dir, strconv.Itoa(s.files))
	if err := os.WriteFile(path, data, 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// add compiles a case, runs it and saves its memory.
func (s *script) add(c *kernelcase.Case, target string) {
	s.line("module", s.file(kernelcase.Compile(s.t, c, target, kernelcase.O2)))
	memories := append(c.Buffers(), c.Globals...)
	for slot, m := range memories {
		if slices.Contains(c.Globals, m) {
			s.line("global", slot, m.Name)
		} else {
			s.line("buffer", slot, m.Size)
		}
		if m.Initial != nil {
			s.line("load", slot, s.file(m.Initial))
		}
	}
	for _, arg := range c.Args {
		s.line("argument", fmt.Sprintf("%x", arg.Bytes), len(arg.Pointers))
		for _, p := range arg.Pointers {
			s.line(p.Offset, slices.Index(memories, p.Memory))
		}
	}
	s.line("stack", c.DynamicStack)
	s.line("launch", c.Name, c.Grid[0], c.Grid[1], c.Grid[2], c.Block[0], c.Block[1], c.Block[2], c.DynamicLDS)
	for slot, m := range memories {
		saved := savedMemory{c.Name, s.file(nil), m}
		s.line("save", slot, saved.path)
		s.results = append(s.results, saved)
	}
	s.line("unload")
}

// check compares what the script saved with the cases' answers.
func (s *script) check() {
	for _, m := range s.results {
		got, err := os.ReadFile(m.path)
		if err == nil {
			err = m.Check(got)
		}
		if err != nil {
			s.t.Errorf("%s: %v", m.kernel, err)
		}
	}
}

func onEachTarget(t *testing.T, test func(t *testing.T, target string)) {
	for _, target := range testenv.AMDHIPTargets {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			test(t, target)
		})
	}
}

// The cases take turns on two GPUs.
func TestLongKernels(t *testing.T) {
	launch := hipProgram(t, "launch")
	onEachTarget(t, func(t *testing.T, target string) {
		s, launched := newScript(t), 0
		for _, c := range kernelcase.All(t) {
			if c.Outcome == kernelcase.OK {
				s.line("device", launched%2)
				s.add(c, target)
				launched++
			}
		}
		if launched < 24 {
			t.Fatalf("there are only %d cases", launched)
		}
		succeed(t, "sim://"+target+"?gpus=2", s.String(), launch)
		s.check()
	})
}

// AMD's runtime prints the address of a page fault, and aborts.
func TestLongPageFault(t *testing.T) {
	launch := hipProgram(t, "launch")
	onEachTarget(t, func(t *testing.T, target string) {
		s, c := newScript(t), kernelcase.Get(t, "fault_oob_store")
		s.add(c, target)
		r := run(t, "sim://"+target, s.String(), launch)
		var out uint64
		if _, err := fmt.Sscanf(r.Stdout, "buffer 0 %v", &out); err != nil {
			t.Fatalf("%v\n%s%s", err, r.Stdout, r.Stderr)
		}
		distance := binary.LittleEndian.Uint64(c.Args[1].Bytes)
		want := fmt.Sprintf(`Memory access fault by GPU node-1 .* on address %#x\. Reason: Page not present`, (out+4*distance)&^0xfff)
		if !regexp.MustCompile(want).MatchString(r.Stderr) || strings.Contains(r.Stderr, "libkfdsim") {
			t.Errorf("want %q and no violation, got:\n%s", want, r.Stderr)
		}
	})
}

// AMD's trap handler reports through the save area on a new kernel, and through
// the queue's inactive signal on an old one. Its old handler for gfx10 only halts.
func TestLongTrap(t *testing.T) {
	launch := hipProgram(t, "launch")
	onEachTarget(t, func(t *testing.T, target string) {
		s := newScript(t)
		s.add(kernelcase.Get(t, "fault_trap"), target)
		uris := []string{"sim://" + target}
		if target == "gfx90a" {
			uris = append(uris, "sim://"+target+"?kfd=1.11")
		}
		for _, uri := range uris {
			r := run(t, uri, s.String(), launch)
			if !strings.Contains(r.Stderr, "HSA_STATUS_ERROR_EXCEPTION") || strings.Contains(r.Stderr, "libkfdsim") {
				t.Errorf("%s: want an exception and no violation, got:\n%s", uri, r.Stderr)
			}
		}
	})
}

// AMD's runtime on the real driver shows that gpuvm's GPU is not shaped to rocgo.
func TestLongUnderTheRealDriver(t *testing.T) {
	gpuvm, launch, s := testenv.GPUVM(t), hipProgram(t, "launch"), newScript(t)
	for device := range 2 {
		s.line("device", device)
		s.add(kernelcase.Get(t, "saxpy"), "gfx90a")
	}
	cmd := exec.CommandContext(t.Context(), gpuvm, "-gpus", "2", "-timeout", "15m", launch)
	cmd.Dir, cmd.Stdin = s.dir, strings.NewReader(s.String())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	s.check()
}
