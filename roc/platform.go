package roc

import (
	"cmp"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/internal/setting"
	"github.com/rocgo/rocgo/kfd"
)

// Defaults of [Config].
const (
	defaultHardwareQueues = 4
	defaultCacheSize      = 256 << 20
)

// An Engine is what carries out copies and fills.
type Engine uint8

// The choices of engine.
const (
	// EngineAuto chooses by size and direction, and uses kernels where the
	// machine has no SDMA queue to spare.
	EngineAuto Engine = iota
	// EngineSDMA uses only the copy engines.
	EngineSDMA
	// EngineKernel uses only built-in kernels.
	EngineKernel
)

// Config holds what is common to all devices. Its zero value gives the defaults.
type Config struct {
	// Driver is a URI for [hsa.Open].
	Driver string
	// Engine is EngineAuto by default, or EngineKernel if HSA_ENABLE_SDMA is off.
	Engine Engine
	// HardwareQueues is the most hardware queues of one priority on a device. The
	// default is GPU_MAX_HW_QUEUES, and else 4.
	HardwareQueues int
	// CacheSize is the most bytes of freed blocks that a device keeps for
	// reuse, in each region. The default is 256 MiB, and a negative size keeps none.
	CacheSize int64
	// Logger, unless nil, is told when a device falls back to a slower way.
	Logger *slog.Logger
	// Stdout and Stderr get what kernels print. Nil is that stream of the process.
	Stdout, Stderr io.Writer
	// Reclaim, unless nil, is asked to free what it can of a device's VRAM, or else of system
	// memory, before the device reports that it is out of that. It returns the bytes that it has
	// freed, and those that it can free once submitted work is complete. It is called with no
	// lock held, and does not wait.
	Reclaim func(d *Device, vram bool) (freed, pending uint64)
}

// A Platform is the set of devices of one [hsa.System]. Its methods are safe for
// concurrent use.
type Platform struct {
	config  Config
	system  *hsa.System
	devices []*Device
	tracker kfd.Tracker   // mostly nil
	streams atomic.Uint64 // the last number given to a timeline

	// foreignWrites stands in for those of all devices, once they share memory.
	foreignWrites atomic.Uint64
	shared        atomic.Bool
	// exposed counts the memories that GPUs cache and that others write unseen: the CPU, or
	// whoever has exported them. While there is one, each launch acquires at system scope.
	exposed atomic.Int32
}

// withEnvironment fills in what the program has left to ROCm's variables.
func (c Config) withEnvironment() (Config, error) {
	if c.Engine == EngineAuto {
		sdma, given, err := setting.Lookup("HSA_ENABLE_SDMA").Switch()
		if err != nil {
			return c, err
		}
		if given && !sdma {
			c.Engine = EngineKernel
		}
	}
	var err error
	if c.HardwareQueues <= 0 {
		c.HardwareQueues, err = setting.Lookup("GPU_MAX_HW_QUEUES").Count(defaultHardwareQueues)
	}
	return c, err
}

// Open finds the devices. It asks nothing of them until they are used. The caller
// ends the platform, and all that is made from it, with [Platform.Close].
//
// It heeds HIP_VISIBLE_DEVICES or else CUDA_VISIBLE_DEVICES, and where the config
// has its defaults, HSA_ENABLE_SDMA and GPU_MAX_HW_QUEUES.
func Open(config Config) (*Platform, error) {
	config, err := config.withEnvironment()
	if err != nil {
		return nil, err
	}
	system, err := hsa.Open(config.Driver)
	if err != nil {
		return nil, err
	}
	if err := system.Restrict("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"); err != nil {
		return nil, err
	}
	system.SetKernelOutput(config.Stdout, config.Stderr)
	config.CacheSize = max(cmp.Or(config.CacheSize, defaultCacheSize), 0)
	p := &Platform{config: config, system: system, tracker: system.NewTracker()}
	for index, agent := range system.Agents() {
		p.devices = append(p.devices, newDevice(p, index, agent))
	}
	return p, nil
}

// Devices returns the usable GPUs.
func (p *Platform) Devices() []*Device { return slices.Clone(p.devices) }

// Find returns the index of the device that a name stands for, as [hsa.System.Find] does.
func (p *Platform) Find(name string) (int, error) { return p.system.Find(name) }

// Skipped returns the GPUs that are unusable or hidden.
func (p *Platform) Skipped() []hsa.Skipped { return p.system.Skipped() }

// Warnings returns what ROCm's environment variables ask for and do not get.
func (p *Platform) Warnings() []error { return p.system.Warnings() }

// Err returns [hsa.ErrClosed] once the platform is halted.
func (p *Platform) Err() error { return p.system.Err() }

// Halt abandons unfinished work. Calls in progress and later ones fail with [hsa.ErrClosed], but
// memory stays until [Platform.Close].
func (p *Platform) Halt() {
	p.system.Halt()
	for _, d := range p.devices {
		for _, t := range d.allTimelines() {
			t.ShutDown()
		}
	}
}

// Close halts the platform and releases everything. It is safe to repeat.
func (p *Platform) Close() error {
	p.Halt()
	if p.tracker != nil {
		p.tracker.Close()
	}
	return p.system.Close()
}

// NoteForeignWrites says that the host has learnt of another process's work, whose results later kernels may read.
func (p *Platform) NoteForeignWrites() { p.foreignWrites.Add(1) }
