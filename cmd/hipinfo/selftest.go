package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd/sim"
)

var selftestCommand = command{
	name:    "selftest",
	summary: "run kernels on each GPU and check every byte",
	help: `On each GPU, uploads 1,000,000 floats, runs a saxpy kernel on them, downloads
them and checks every byte. With -full it exercises every feature of the runtime,
step by step, and names the first that fails. It succeeds only if every GPU passes.

To qualify a machine, or to report a fault:

  hipinfo selftest -driver kfd -full -report report.json

The report has versions, the topology, the results, and the last ioctls and packets
before the first failure. It has no host or user names.

With no driver chosen, on a machine that has no AMD GPU at all, it uses the
simulator and says so. A health check should therefore pass -driver kfd.`,
	define: func(flags *flag.FlagSet) action {
		uri := driverFlag(flags)
		var s selftest
		flags.DurationVar(&s.timeout, "timeout", time.Minute, "the `time` that each step may take, or 0 for no limit (default: 1m)")
		flags.StringVar(&s.device, "device", "", "test only the GPU with this index, UUID or PCI address")
		full := flags.Bool("full", false, "exercise every feature")
		path := flags.String("report", "", "write what a maintainer needs to this `FILE`")
		return func(ctx context.Context, _ []string) (report, error) {
			s.steps = []step{saxpyStep}
			if *full {
				s.steps = fullSteps
			}
			var err error
			if *path == "" {
				s.run(ctx, *uri)
			} else {
				err = s.runAndReport(ctx, *uri, *path)
			}
			if s.result == nil {
				return nil, err
			}
			s.result.full = *full
			if err == nil && !s.result.OK {
				err = errReported
			}
			return s.result, err
		}
	},
}

type selftest struct {
	steps    []step
	timeout  time.Duration
	device   string
	journal  *journal  // nil unless there is to be a report
	findings []finding // likewise
	result   *selftestReport
}

type selftestReport struct {
	OK bool `json:"ok"`
	machine
	Error   string       `json:"error,omitempty"` // a failure that is no single device's
	Devices []deviceTest `json:"devices"`

	full bool
}

type deviceTest struct {
	Index      int        `json:"index"`
	Target     string     `json:"target"`
	PCIAddress string     `json:"pci_address"`
	OK         bool       `json:"ok"`
	FailedStep string     `json:"failed_step,omitempty"` // the first
	Error      string     `json:"error,omitempty"`
	Steps      []stepTest `json:"steps"`
}

type stepTest struct {
	Name   string        `json:"name"`
	Status status        `json:"status"`
	Time   time.Duration `json:"time_ns"`
	Detail string        `json:"detail,omitempty"`
}

func (s *selftest) run(ctx context.Context, uri string) {
	m, rt, err := openMachine(uri, openRuntime)
	s.result = &selftestReport{OK: true, machine: m, Devices: []deviceTest{}}
	if s.journal != nil {
		s.findings = doctor(m, thisHost()).Findings // now, since a GPU that a step has hung would hang it too
	}
	defer s.journal.watch(m.Driver)()
	if err == nil {
		err = errors.Join(s.testDevices(ctx, rt), rt.Close(), m.violations())
	}
	if err != nil {
		s.result.OK, s.result.Error = false, err.Error()
	}
}

func (s *selftest) testDevices(ctx context.Context, rt *hipapi.Runtime) error {
	devices := rt.Devices()
	if s.device != "" {
		device, err := rt.Device(s.device)
		if err != nil {
			return err
		}
		devices = []*hipapi.Device{device}
	}
	bar := newProgress(len(devices) * len(s.steps))
	defer bar.clear()
	for _, device := range devices {
		test := s.testDevice(ctx, device, bar)
		s.result.OK = s.result.OK && test.OK
		s.result.Devices = append(s.result.Devices, test)
	}
	return nil
}

func (s *selftest) testDevice(ctx context.Context, device *hipapi.Device, bar *progress) deviceTest {
	properties, err := device.Properties()
	test := deviceTest{Index: device.Index(), Target: properties.Arch, PCIAddress: properties.PCIAddress, Steps: []stepTest{}}
	if err != nil {
		test.Error = err.Error()
		return test
	}
	for _, step := range s.steps {
		what := fmt.Sprintf("device %d, %s", test.Index, step.name)
		bar.begin(what)
		s.journal.mark(what)
		start := time.Now()
		err := s.runStep(ctx, test.Index, step)
		outcome := stepTest{Name: step.name, Status: statusOK, Time: time.Since(start)}
		if errors.Is(err, errNotApplicable) {
			outcome.Status, outcome.Detail = statusSkipped, err.Error()
		} else if err != nil {
			outcome.Status, outcome.Detail = statusFailed, err.Error()
			test.FailedStep, test.Error = cmp.Or(test.FailedStep, step.name), cmp.Or(test.Error, err.Error())
			s.journal.freeze()
		}
		// A GPU that hangs would use up the limit of every later step too.
		test.Steps = append(test.Steps, outcome)
		if errors.Is(err, errTimeLimit) {
			break
		}
	}
	test.OK = test.Error == ""
	return test
}

var errTimeLimit = errors.New("not finished")

// closingTime is how long a step that is out of time has to end. The kernel gives a
// queue 9 s to be preempted.
const closingTime = 30 * time.Second

// runStep gives a step a runtime of its own, because closing one is what ends every
// kind of wait on a GPU that hangs. Only a call that hangs in the kernel is left behind.
func (s *selftest) runStep(ctx context.Context, index int, step step) error {
	if s.timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("%w after %v", errTimeLimit, s.timeout))
		defer cancel()
	}
	done := make(chan error, 1)
	go func() { done <- s.openAndRun(ctx, index, step) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(closingTime):
		return fmt.Errorf("%w, and a call hangs in the driver", context.Cause(ctx))
	}
}

func (s *selftest) openAndRun(ctx context.Context, index int, step step) error {
	rt, err := hipapi.Open(hipapi.WithDriver(s.result.Driver), hipapi.WithDefaultDevice(index), step.option)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() {
		s.journal.freeze()
		rt.Close()
	})
	err = runGuarded(&probe{Device: rt.DefaultDevice(), runtime: rt, driver: s.result.Driver, ctx: ctx}, step)
	stop()
	if ctx.Err() != nil {
		err = errors.Join(context.Cause(ctx), err)
	}
	if err != nil && !errors.Is(err, errNotApplicable) {
		s.journal.freeze() // before the calls of Close push out those that matter
	}
	return errors.Join(err, rt.Close())
}

// runGuarded makes a crash the step's failure. A step that is out of time may touch
// pinned memory that Close has taken away.
func runGuarded(p *probe, step step) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if crash := recover(); crash != nil {
			err = cmp.Or(p.err, fmt.Errorf("crashed: %v", crash))
		}
	}()
	step.run(p)
	return p.err
}

// violations returns what the simulator saw that hardware would punish only now
// and then. Right answers do not excuse it.
func (m machine) violations() error {
	if !m.Simulated {
		return nil
	}
	simulator, err := sim.Lookup(m.Driver)
	if err != nil {
		return err
	}
	return errors.Join(convert(simulator.Violations(), func(v sim.Violation) error { return v })...)
}

func (r *selftestReport) writeText(p *page) {
	r.writeHeading(p)
	p.blank()
	if r.full {
		r.writeSteps(p)
	} else if len(r.Devices) > 0 {
		rows := [][]string{{"DEVICE", "TARGET", "PCI ADDRESS", "RESULT"}}
		for _, d := range r.Devices {
			result := "ok"
			if !d.OK {
				result = "FAILED: " + oneLine(d.Error)
			}
			rows = append(rows, cells(d.Index, d.Target, d.PCIAddress, result))
		}
		p.table(rows, 0)
		p.blank()
	}
	p.line("%s", r.verdict())
}

func (r *selftestReport) writeSteps(p *page) {
	for _, d := range r.Devices {
		p.line("Device %d: %s at %s", d.Index, d.Target, d.PCIAddress)
		p.table(convert(d.Steps, func(s stepTest) []string {
			return cells(s.Status.shown(), s.Name, fmt.Sprint(s.Time.Milliseconds(), " ms"), oneLine(s.Detail))
		}), 2)
		p.blank()
	}
}

func (r *selftestReport) verdict() string {
	for _, d := range r.Devices {
		if !d.OK {
			return fmt.Sprintf("FAILED: device %d, first at %s: %s", d.Index, cmp.Or(d.FailedStep, "its properties"), oneLine(d.Error))
		}
	}
	switch {
	case !r.OK:
		return "FAILED: " + oneLine(r.Error)
	case r.full:
		return "ok: no step failed on " + count(len(r.Devices), "device")
	}
	return fmt.Sprintf("ok: saxpy on %d floats is right in every byte on %s", saxpyCount, count(len(r.Devices), "device"))
}
