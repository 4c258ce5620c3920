// Package check finds bugs in kernels while they run, and keeps the counts of launches.
//
// Memory is divided into regions, which the driver and the runtime describe. A region's shadow
// remembers the last write and two reads of each word. Each dispatch or transfer is a [Work],
// whose accesses are compared with those. An earlier access is in order if it is of the same wave,
// lies before a barrier that both waves have passed, has been released and acquired (release.go),
// or belongs to work that precedes by stream order (stream.go). None of that depends on which
// of two accesses happened to come first, so a race is found on every run.
//
// The engine's lock guards everything. The methods of [kfd.Tracker] take it themselves.
package check

import (
	"sync"

	"github.com/rocgo/rocgo/internal/ordered"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/report"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// Address is a GPU virtual address, which means the same on all GPUs.
type Address = shader.Address

// A Process is the program, as far as the checker has to look into it.
type Process interface {
	// CPUTouched reports whether the CPU may have stored to the page of VRAM at an address.
	CPUTouched(Address) bool
	// CodeObjectAt returns the file of what a runtime with no tracker has loaded at an address, or nil.
	CodeObjectAt(Address) []byte
}

// A moment orders the calls that a checker gets. Zero is before all.
type moment uint64

// A Checker watches one machine.
type Checker struct {
	checks   config.Checks
	counting bool
	engine   sync.Locker
	recorder *report.Recorder
	process  Process

	clock   moment
	hostSaw moment // as stream.saw, for the streams that the program has awaited

	regions   ordered.Map[Address, extent] // by their start
	layout    uint64                       // counts changes of regions
	dying     []*region                    // freed behind work that may not be complete, oldest first
	elsewhere region                       // stands for all memory that is in no other

	queues    map[kfd.QueueID]*queue
	works     []*Work // the latest, in the order of their waves
	nextWave  waveID
	searches  uint64 // counts the searches through what a wave has acquired
	idle      []*group
	reports   map[reportKey]report.Entry
	launches  []launch
	firstKept int // of launches, for [Checker.TakeLaunches]
}

// New returns nil if the machine has neither checks nor counts.
func New(c config.Config, engine sync.Locker, recorder *report.Recorder, process Process) *Checker {
	if c.Checks == 0 && !c.Count {
		return nil
	}
	return &Checker{
		checks: c.Checks, counting: c.Count, engine: engine, recorder: recorder, process: process,
		regions: ordered.NewMap[Address, extent](), queues: map[kfd.QueueID]*queue{}, reports: map[reportKey]report.Entry{},
		nextWave: 1,
	}
}

func (c *Checker) now() moment {
	c.clock++
	return c.clock
}

func (c *Checker) has(checks config.Checks) bool { return c.checks&checks != 0 }
