package realdriver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rocgo/rocgo/internal/testenv"
)

// A job is a command line, and what its output must have.
type job struct {
	name, command string
	wants         []string
}

const (
	// sampleOfTests has the tests of test/ that ask the most of the driver.
	sampleOfTests = `'^Test(Saxpy|Peer|Registered|Managed|VirtualMemory|DMABuf|TwoProcesses|PageFault|Traps|Reopen|KernelPrints|UnknownService|HostcallsWithout|Scratch|EveryKind|Cooperative|EventAndPool|PhysicalMemory)'`

	// earnedSkips are the reasons for which a test may skip on any guest.
	earnedSkips = `simulator|a long test|another test runs|too small|no captures|needs a gfx942|needs a (host without|driver before)`
)

// A guest is a machine and the jobs that share its one start, which takes half a minute.
type guest struct {
	flags, variables string
	skips            string // reasons that this machine gives, beyond earnedSkips
	always, inAll    []job  // inAll runs with ROCGO_TEST_LONG=all
}

// guestTimeout is twice that of a job, which can then still say where it hangs.
func guestTimeout() time.Duration {
	if testenv.Exhaustive() {
		return 2 * time.Hour
	}
	return 10 * time.Minute
}

func TestLongGuests(t *testing.T) {
	gpuvm, hipinfo := testenv.GPUVM(t), testenv.Build(t, "build", "./cmd/hipinfo")
	tests := func(name, pkg, flags string, wants ...string) job {
		program := testenv.Build(t, "test", "./"+pkg)
		return job{name, fmt.Sprintf("cd %s && %s -test.v -test.timeout=%v %s", pkg, program, guestTimeout()/2, flags), wants}
	}
	var (
		quick    = job{"selftest", hipinfo + " selftest -driver kfd", []string{"is right in every byte on 2 devices"}}
		full     = job{"full selftest", hipinfo + " selftest -driver kfd -full", []string{"no step failed on 2 devices"}}
		linked   = job{full.name, full.command, []string{full.wants[0], `ok +peer access`, `ok +printf`}}
		crashes  = tests("crashes", "test/realdriver", "-guest -test.run=^TestGuest", "PASS: TestGuestEviction/0 ")
		drift    = tests("simulated driver", "kfd/sim", "-real -test.run=^TestDriver", "PASS: TestDriverMapsAndUnmaps")
		sample   = tests("sample of test", "test", "-test.run="+sampleOfTests, "PASS: TestSaxpy")
		resets   = job{"resets", strings.Replace(sample.command, sampleOfTests, "^TestReset", 1), []string{"PASS: TestResetAfterEachFault/trap "}}
		whole    = job{"test", strings.TrimSuffix(sample.command, "-test.run="+sampleOfTests), sample.wants}
		machines = tests("test/machines", "test/machines", "", "PASS: TestChildProcess")
		model    = tests("test/model", "test/model", "", "--- PASS")
	)
	const noSVM, tooOld = `has no (SVM|XNACK)|makes the GPU a`, `|too old|needs KFD|has no (EXPORT_DMABUF|checks of|PCIe atomics)`
	const warns, noLink = `cannot map virtual memory over xGMI`, `|no xGMI link|cannot reach each other's memory`
	for _, g := range []guest{
		{flags: "-kernel 6.12", skips: noSVM, always: []job{linked, crashes, drift, resets}, inAll: []job{whole, machines, model}},
		{flags: "-kernel 6.1", skips: noSVM + tooOld, always: []job{quick, crashes, drift, resets}, inAll: []job{full, whole, machines, model}},
		{flags: "-kernel new", skips: warns, always: []job{quick, crashes, drift, resets}, inAll: []job{linked, whole, machines, model}},
		{flags: "-kernel new", variables: "HSA_XNACK=1", skips: warns, always: []job{sample}, inAll: []job{linked, whole}},
		{flags: "-kernel 6.12 -evict 2s", skips: noSVM, always: []job{sample}, inAll: []job{linked, whole}},
		{
			flags: "-kernel 6.12 -target gfx1030 -bar small -atomics off", skips: noSVM + noLink + "|no PCIe atomics",
			always: []job{quick, sample}, inAll: []job{full, drift, whole},
		},
		{flags: "-kernel 6.1 -evict 2s", skips: noSVM + tooOld, inAll: []job{whole}},
		{flags: "-kernel 6.1 -target gfx1030", skips: noSVM + tooOld + noLink + "|no cooperative launch", inAll: []job{full, drift, whole}},
	} {
		jobs := g.always
		if testenv.Exhaustive() {
			jobs = append(jobs, g.inAll...)
		}
		if len(jobs) > 0 {
			t.Run(strings.TrimSpace(g.flags+" "+g.variables), func(t *testing.T) { g.run(t, gpuvm, jobs) })
		}
	}
}

func (g guest) run(t *testing.T, gpuvm string, jobs []job) {
	dir := t.TempDir()
	var script strings.Builder
	for i, j := range jobs {
		fmt.Fprintf(&script, "(%s) >%s/%d 2>&1; echo \"status $?\" >>%[2]s/%[3]d\n", j.command, dir, i)
	}
	cmd := exec.CommandContext(t.Context(), gpuvm, append(strings.Fields(g.flags), "-gpus", "2", "-timeout", guestTimeout().String(), "sh", "-c", script.String())...)
	// Without the caller's variables, none of ROCm's or of the tests' own changes what runs.
	cmd.Dir, cmd.Env = testenv.Root(t), strings.Fields(g.variables)
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	for i, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			out, err := os.ReadFile(filepath.Join(dir, fmt.Sprint(i)))
			if err != nil || !strings.HasSuffix(string(out), "status 0\n") {
				t.Fatalf("it did not end well (%v):\n%s", err, quietLines.ReplaceAll(out, nil))
			}
			for _, want := range j.wants {
				if !regexp.MustCompile(want).Match(out) {
					t.Errorf("the output lacks %q:\n%s", want, out)
				}
			}
			g.checkSkips(t, string(out))
		})
	}
}

var (
	quietLines = regexp.MustCompile(`(?m)^\s*(=== |--- (PASS|SKIP)).*\n`)
	testStart  = regexp.MustCompile(`(?m)^=== (?:RUN|NAME|CONT) +(\S+)\n`)
	skipLine   = regexp.MustCompile(`--- SKIP: (\S+)|(?m)^ +skipped .*`)
)

// checkSkips objects to a test or a step that skips without a reason that this machine gives.
func (g guest) checkSkips(t *testing.T, out string) {
	earned := regexp.MustCompile(strings.Trim(earnedSkips+"|"+g.skips, "|"))
	said := map[string]string{}
	texts := testStart.Split(out, -1)[1:]
	for i, start := range testStart.FindAllStringSubmatch(out, -1) {
		text, _, _ := strings.Cut(texts[i], "--- ")
		said[start[1]] += text
	}
	for _, skip := range skipLine.FindAllStringSubmatch(out, -1) {
		if reason := said[skip[1]]; !earned.MatchString(reason) && (skip[1] != "" || !earned.MatchString(skip[0])) {
			t.Errorf("%s is not earned: %s", strings.TrimSpace(skip[0]), reason)
		}
	}
}
