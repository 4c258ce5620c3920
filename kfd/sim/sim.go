// Package sim simulates the amdgpu driver and the GPUs behind it, so that a
// program runs real GPU machine code on a machine that has none.
//
// Importing the package registers the driver "sim":
//
//	import _ "github.com/rocgo/rocgo/kfd/sim"
//
// A URI such as sim://gfx1100?gpus=2&bar=small then names a [Machine]. As with
// the kernel, a URI reaches the same state for the life of the process; [Fresh]
// makes a separate machine. docs/reference/simulator.md lists the options and the rules.
//
// The simulator is stricter than hardware. What a GPU punishes only now and then,
// such as a missing cache flush, it records as a [Violation] and prints to standard
// error.
//
// It runs on Linux, on amd64 and arm64. Elsewhere, opening a machine gives an error.
package sim

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"sync"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim/internal/check"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/report"
)

func init() {
	kfd.Register(config.Scheme, "a simulated driver and GPU, such as sim://gfx1100?gpus=2", func(u *url.URL) (kfd.Driver, error) {
		c, err := config.Parse(u)
		if err != nil {
			return nil, err
		}
		m, err := machines.reach(c, false)
		if err != nil {
			return nil, err
		}
		return m.Driver(), nil
	})
}

// A Machine is a simulated driver with its GPUs, and this process's state in
// it. Its methods are safe for concurrent use.
type Machine struct {
	config   config.Config
	recorder *report.Recorder
	process  process
	close    func() error
}

// Lookup returns the machine that uri reaches, and makes it if there is none.
// URIs that differ only in spelling, or in options that have their defaults,
// reach the same one, which all users of the URI share.
func Lookup(uri string) (*Machine, error) {
	c, err := config.ParseURI(uri)
	if err != nil {
		return nil, err
	}
	return machines.reach(c, false)
}

// Fresh returns a new machine with the configuration of uri, and a name that no
// other has. The caller opens it by its [Machine.URI], and ends it with
// [Machine.Close].
func Fresh(uri string) (*Machine, error) {
	c, err := config.ParseURI(uri)
	if err != nil {
		return nil, err
	}
	return machines.reach(c, true)
}

type registry struct {
	mu       sync.Mutex
	byConfig map[config.Config]*Machine
	named    int
}

var machines = registry{byConfig: map[config.Config]*Machine{}}

func (r *registry) reach(c config.Config, fresh bool) (*Machine, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for taken := fresh; taken; taken = r.byConfig[c] != nil {
		r.named++
		c.Name = fmt.Sprint("fresh-", r.named)
	}
	if m := r.byConfig[c]; m != nil {
		return m, nil
	}
	recorder, err := report.New(c.Log)
	if err != nil {
		return nil, err
	}
	if !c.Quiet {
		recorder.SetOutput(os.Stderr)
	}
	p, err := newProcess(c, recorder)
	if err != nil {
		recorder.Close()
		return nil, err
	}
	recorder.Logf("machine uri=%q", c)
	m := &Machine{config: c, recorder: recorder, process: p}
	m.close = sync.OnceValue(func() error {
		r.mu.Lock()
		delete(r.byConfig, c)
		r.mu.Unlock()
		p.Exit()
		return recorder.Close()
	})
	r.byConfig[c] = m
	return m, nil
}

// URI returns the shortest URI that reaches the machine.
func (m *Machine) URI() string { return m.config.String() }

// Driver returns the machine's system calls, for a program that makes them itself.
func (m *Machine) Driver() kfd.Driver { return m.process }

// Close stops the machine and returns its memory, mappings and descriptors, as
// the exit of a process does. Close whatever uses the machine first: its mappings
// are gone afterwards. Waits in the driver fail, [Machine.Stats] and
// [Machine.Violations] go on working, and the URI then reaches a new machine.
//
// The error reports a log that could not be written. Close is safe to repeat.
func (m *Machine) Close() error { return m.close() }

// Stats counts what a machine has done, and what it holds.
type Stats struct {
	Ioctls        uint64 // on the KFD and render nodes
	Doorbells     uint64 // changes seen, at the latest by Stats; two in quick succession may count once
	AQLPackets    uint64 // completed
	SDMAPackets   uint64 // begun, not counting NOPs
	Dispatches    uint64 // begun
	QueuesCreated uint64
	Barriers      uint64 // of the AQL packets
	SystemFences  uint64 // their acquires and their releases at system scope
	Interrupts    uint64 // for signals
	// BusReads is the waves whose arguments, and those whose code, are in host memory that L2
	// cannot hold. Arguments in host memory that it can hold count once for each dispatch.
	BusReads uint64

	Queues         uint64 // that exist now
	Allocations    uint64 // likewise: buffers of every kind
	AllocatedBytes uint64 // in those
	Events         uint64 // that exist now
	MappedBytes    uint64 // of addresses, from Mmap and not unmapped
	Descriptors    uint64 // that are open
}

// Stats returns the machine's counts.
func (m *Machine) Stats() Stats { return m.process.stats() }

// A Violation is a breach of a rule that hardware may punish, or a bug that the option check has found.
type Violation struct {
	// Rule is in words. For a bug it is "out of bounds", "use after free", "page fault",
	// "uninitialised read", "data race", "divergent barrier" or "leak".
	Rule   string
	Detail string // how it was broken
	Queue  string // empty if no queue was involved
	Packet string // empty if no packet was
	Source string // such as "scale.hip:12"; empty unless it is a bug in code with debug lines
	Count  int    // how often a bug has happened there, and else 1
}

// Error gives all the parts in one line.
func (v Violation) Error() string { return "sim: " + report.Violation(v).String() }

// SetOutput has later violations printed to w, one line each and at most 20, or for
// nil nowhere. The default is standard error, unless the URI has violations=quiet.
// The machine stands still during a write, so w must not use it.
func (m *Machine) SetOutput(w io.Writer) { m.recorder.SetOutput(w) }

// Violations returns the breaches so far, oldest first. It keeps the first of
// each rule on each queue or line, and at most 100.
func (m *Machine) Violations() []Violation {
	var list []Violation
	for _, v := range m.recorder.Violations() {
		list = append(list, Violation(v))
	}
	return list
}

// process is the part of a machine that only Linux has.
type process interface {
	kfd.Driver
	Exit()
	Inject(config.Faults)
	FailedCall() string
	Calls() map[string]int
	Stall(queue uint32, stalled bool) error
	Reset(gpu int) error
	Touched() []int
	TakeLaunches() []check.Counts
	stats() Stats
}
