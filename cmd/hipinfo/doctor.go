package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/internal/setting"
	"github.com/rocgo/rocgo/kfd"
)

var doctorCommand = command{
	name:    "doctor",
	summary: "find out why GPUs do not work, and how to fix that",
	help: `Checks the kernel's driver, the device nodes, this process's groups, its
container and its environment, starts each GPU, and gives the fix for each fault.

It succeeds if at least one GPU is usable. It examines the real machine whatever
$ROCGO_DRIVER says, and never takes the simulator unless -driver names it.`,
	define: func(flags *flag.FlagSet) action {
		uri := flags.String("driver", kernelDriver, "examine the driver with this `URI` (default: kfd)")
		strict := flags.Bool("strict", false, "fail on any fault, such as one unusable GPU among several")
		return func(context.Context, []string) (report, error) {
			result := doctor(newMachine(*uri), thisHost())
			if result.Usable == 0 || *strict && result.has(statusFailed) {
				return result, errReported
			}
			result.OK = true
			return result, nil
		}
	},
}

// A status is the outcome of a check or a step.
type status string

const (
	statusOK      status = "ok"
	statusWarning status = "warning"
	statusSkipped status = "skipped"
	statusFailed  status = "failed"
)

// shown makes a failure stand out in a table.
func (s status) shown() string {
	if s == statusFailed {
		return "FAILED"
	}
	return string(s)
}

type finding struct {
	Check  string `json:"check"`
	Status status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

type doctorReport struct {
	OK bool `json:"ok"`
	machine
	Usable   int       `json:"usable_gpus"`
	Findings []finding `json:"findings"`
}

func (r *doctorReport) add(check string, s status, detail, fix string) {
	r.Findings = append(r.Findings, finding{check, s, oneLine(detail), fix})
}

func (r *doctorReport) has(s status) bool {
	return slices.ContainsFunc(r.Findings, func(f finding) bool { return f.Status == s })
}

func doctor(m machine, h host) *doctorReport {
	r := &doctorReport{machine: m}
	reachable := m.Simulated || h.examine(r)
	r.checkEnvironment()
	if reachable && r.checkInterface() {
		r.checkGPUs(h)
	}
	return r
}

// knownVariables are those that the runtime reads, besides the numbered overrides.
var knownVariables = []string{
	driverVariable, "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
	"HSA_ENABLE_SDMA", "HSA_XNACK", "HIP_LAUNCH_BLOCKING", "GPU_MAX_HW_QUEUES",
}

// environment returns the variables that are set and that the runtime reads.
func environment() []setting.Variable {
	var found []setting.Variable
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(pair, "=")
		if slices.Contains(knownVariables, name) || strings.HasPrefix(name, "HSA_OVERRIDE_GFX_VERSION") {
			found = append(found, setting.Lookup(name))
		}
	}
	return found
}

func (r *doctorReport) checkEnvironment() {
	const check = "environment"
	r.add(check, statusOK, cmp.Or(strings.Join(convert(environment(), setting.Variable.String), " "), "no variable that the runtime reads is set"), "")
	if v := setting.Lookup(driverVariable); v.Text() != "" && newMachine(v.Text()).Simulated && !r.Simulated {
		r.add(check, statusWarning, fmt.Sprint(v, " sends programs to the simulator"), "unset "+driverVariable)
	}
	hip := setting.Lookup("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
	if hip.IsSet && setting.Lookup("ROCR_VISIBLE_DEVICES").IsSet {
		r.add(check, statusWarning, hip.Name+" counts only the GPUs that ROCR_VISIBLE_DEVICES leaves, from 0",
			"set just one of the two, or name GPUs by UUID or PCI address")
	}
}

func (r *doctorReport) checkInterface() bool {
	const check = "interface"
	driver, err := kfd.Open(r.Driver)
	switch {
	case errors.Is(err, kfd.ErrUnsafeDriver):
		r.add(check, statusFailed, err.Error(), "give this process every node of /dev/dri, or install Linux 6.6 or later")
	case errors.Is(err, errors.ErrUnsupported):
		r.add(check, statusFailed, err.Error(), "install Linux 6.1 or later")
	case errors.Is(err, kfd.ErrBadURI) || errors.Is(err, kfd.ErrUnknownDriver):
		r.add(check, statusFailed, err.Error(), "correct -driver")
	case err != nil:
		r.add(check, statusFailed, err.Error(), readKernelLog)
	case !driver.Version().Has(kfd.FeatureRuntimeEnable):
		r.add(check, statusWarning, fmt.Sprintf("KFD %v says less about a kernel's faults than 1.13 does", driver.Version()), "install Linux 6.6 or later")
	default:
		r.add(check, statusOK, fmt.Sprint("KFD ", driver.Version()), "")
	}
	return err == nil
}

const readKernelLog = "look for the cause in the kernel's log: sudo dmesg | grep -E 'amdgpu|kfd'"

func (r *doctorReport) checkGPUs(h host) {
	rt, err := openRuntime(r.Driver)
	if err != nil {
		r.explainRefusal(h, err)
		return
	}
	for _, warning := range rt.Warnings() {
		r.add("environment", statusWarning, warning.Error(), "correct the variable or unset it; HSA_OVERRIDE_GFX_VERSION_<node> overrides one GPU alone")
	}
	for _, device := range rt.Devices() {
		r.checkDevice(device)
	}
	for _, gpu := range rt.Skipped() {
		r.explainSkip(h, gpu.Node, gpu.Reason, statusOK)
	}
	if err := rt.Close(); err != nil {
		r.add("closing", statusFailed, err.Error(), readKernelLog)
	}
}

func (r *doctorReport) checkDevice(device *hipapi.Device) {
	check := fmt.Sprint("device ", device.Index())
	p, err := device.Properties()
	var free int
	if err == nil {
		free, _, err = device.MemGetInfo()
	}
	if err != nil {
		r.add(check, statusFailed, err.Error(), readKernelLog)
		return
	}
	r.Usable++
	r.add(check, statusOK, fmt.Sprintf("%s at %s, %s, %s free of %s",
		targetText(p.Processor, p.Arch), p.PCIAddress, p.RenderNode, byteSize(uint64(free)), byteSize(uint64(p.TotalMemory))), "")
	if p.Integrated && p.TotalMemory <= p.VRAM && p.VRAM < p.GTT {
		r.add(check, statusWarning, fmt.Sprintf("this kernel confines the integrated GPU to the %s that the firmware set aside", byteSize(uint64(p.VRAM))),
			"install Linux 6.12 or later, or enlarge the frame buffer in the firmware's settings")
	}
}

// explainRefusal takes apart the error of a runtime that did not open.
func (r *doctorReport) explainRefusal(h host, err error) {
	if bad, ok := errors.AsType[*setting.Error](err); ok {
		r.add("environment", statusFailed, bad.Error(), "correct "+bad.Variable.Name+" or unset it")
		return
	}
	skipped := skippedIn(err)
	for _, gpu := range skipped {
		r.explainSkip(h, gpu.Node.Index, gpu.Reason, statusFailed)
	}
	switch {
	case len(skipped) > 0:
	case errors.Is(err, kfd.ErrNoGPU):
		r.add("devices", statusFailed, "the driver lists no GPU", addGPU)
	default:
		r.add("devices", statusFailed, err.Error(), readKernelLog)
	}
}

// skippedIn finds every GPU that an error gives a reason for.
func skippedIn(err error) (found []hsa.Skipped) {
	switch err := err.(type) { //nolint:errorlint // This is the walk that errors.As does, without its stop at the first.
	case hsa.Skipped:
		found = append(found, err)
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			found = append(found, skippedIn(part)...)
		}
	}
	return found
}

// explainSkip gives a GPU that was left out on purpose the status withheld, which
// is a fault only if no other is left.
func (r *doctorReport) explainSkip(h host, node int, reason error, withheld status) {
	s, fix := statusFailed, "use a newer rocgo or kernel, or leave this GPU out with ROCR_VISIBLE_DEVICES"
	refusal, byDriver := errors.AsType[*kfd.Error](reason)
	switch {
	case errors.Is(reason, hsa.ErrHidden):
		s, fix = withheld, "unset the variable, or list a GPU that is there"
	case byDriver:
		path := strings.TrimPrefix(refusal.Op, "open ")
		fix = h.deviceFix(path, reason)
		// A container is usually given only some of a machine's GPUs.
		if h.container() != "" && errors.Is(reason, os.ErrNotExist) {
			s = withheld
		}
	case errors.Is(reason, os.ErrPermission):
		s, fix = withheld, h.grantFix("/dev/dri")
	}
	if s == statusOK {
		s, fix = statusSkipped, ""
	}
	r.add(fmt.Sprint("node ", node), s, reason.Error(), fix)
}

func (r *doctorReport) writeText(p *page) {
	r.writeHeading(p)
	p.blank()
	var rows [][]string
	for _, f := range r.Findings {
		rows = append(rows, []string{f.Status.shown(), f.Check, f.Detail})
		if f.Fix != "" {
			rows = append(rows, []string{"", "", "Fix: " + f.Fix})
		}
	}
	p.table(rows)
	p.blank()
	switch {
	case r.Usable == 0:
		p.line("FAILED: no GPU is usable")
	case !r.OK:
		p.line("FAILED: %s usable, but there are faults", count(r.Usable, "GPU"))
	default:
		p.line("ok: %s usable", count(r.Usable, "GPU"))
	}
}
