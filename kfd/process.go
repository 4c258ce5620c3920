package kfd

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

const devicePath = "/dev/kfd"

// A Process is this program as a driver knows it. It lives as long as the
// program: the kernel finds it by the address space (kfd_create_process), so a
// new descriptor would lead to the same state.
type Process struct {
	driver  Driver
	fd      FD
	version Version

	gpusMu sync.Mutex
	gpus   map[GPUID]*GPU

	offeredMu sync.Mutex
	offered   []uapi.ProcessDeviceApertures // nil until it is asked for
	lastNodes atomic.Pointer[[]Node]        // of the latest topology

	modeMu         sync.Mutex
	safe           bool // makeSafe has succeeded
	runtimeEnabled bool
	runtimeRefused error // why it never will be

	hinted   atomic.Uint64 // bytes that reserveForGPU has passed over
	events   eventPage
	observer atomic.Pointer[func(Record)]
}

func newProcess(driver Driver) (*Process, error) {
	if err := refuseUnsafeDriver(driver); err != nil {
		return nil, err
	}
	fd, err := openNode(driver, devicePath)
	if err != nil {
		return nil, err
	}
	p := &Process{driver: driver, fd: fd, gpus: map[GPUID]*GPU{}}
	if err := p.readVersion(); err != nil {
		return nil, errors.Join(err, driver.Close(fd))
	}
	return p, nil
}

func (p *Process) readVersion() error {
	var args uapi.GetVersionArgs
	if err := p.ioctl("GET_VERSION", uapi.AMDKFD_IOC_GET_VERSION, uapi.Bytes(&args)); err != nil {
		return err
	}
	p.version = Version{args.MajorVersion, args.MinorVersion}
	if p.version.Major != oldestVersion.Major || p.version.Minor < oldestVersion.Minor {
		return fmt.Errorf("kfd: the driver has KFD %v, and %v (Linux 5.15) or a later 1.x is needed: %w",
			p.version, oldestVersion, errors.ErrUnsupported)
	}
	return nil
}

// ioctl issues a request on /dev/kfd.
func (p *Process) ioctl(op string, request Request, arg []byte) error {
	return p.ioctlOn(p.fd, op, request, arg)
}

// ioctlOn is the one door to the driver's ioctls. It repeats an interrupted
// call with the struct as the driver left it, because that records the progress
// made: the GPUs already mapped, or the time left to wait.
func (p *Process) ioctlOn(fd FD, op string, request Request, arg []byte) error {
	for {
		err := p.callDriver(fd, request, arg)
		if observe := p.observer.Load(); observe != nil {
			(*observe)(Record{Ioctl: op, Data: arg, Err: err})
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) && !errors.Is(err, syscall.EAGAIN) {
			return &Error{op, err}
		}
	}
}

// callDriver keeps signals, such as Go's SIGURG, from all but WAIT_EVENTS and SET_EVENT. The kernel restarts
// a call that a signal interrupts, and some crash it then: FREE_MEMORY_OF_GPU unlinks its buffer a
// second time, and ACQUIRE_VM uses what it has freed.
func (p *Process) callDriver(fd FD, request Request, arg []byte) error {
	if request == uapi.AMDKFD_IOC_WAIT_EVENTS || request == uapi.AMDKFD_IOC_SET_EVENT {
		return p.driver.Ioctl(fd, request, arg)
	}
	return withoutSignals(func() error { return p.driver.Ioctl(fd, request, arg) })
}

// unknownRequest reports whether an error says that a well-formed request is not
// implemented. An emulator in the kernel's place may know only the essential ones.
func unknownRequest(err error) bool {
	return errors.Is(err, syscall.ENOTTY) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}

// detailed adds a call's arguments to its error. Formatting them only on
// failure keeps that cost off the calls that succeed.
func detailed(err error, format string, args ...any) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.Op += " " + fmt.Sprintf(format, args...)
	}
	return err
}

// Version returns the version of the driver's interface.
func (p *Process) Version() Version { return p.version }

// Topology reads the machine's nodes afresh.
func (p *Process) Topology() (*Topology, error) {
	t, err := ReadTopology(p.driver.Topology())
	if err == nil {
		p.lastNodes.Store(new(slices.Clone(t.Nodes)))
	}
	return t, err
}

// TopologyFiles returns the tree that [Process.Topology] parses.
func (p *Process) TopologyFiles() fs.FS { return p.driver.Topology() }

// L2Size returns the bytes of one second-level cache of a node, or 0 if it lists none.
// It reads only a few of the caches.
func (p *Process) L2Size(n *Node) (uint64, error) {
	size, err := readL2Size(p.driver.Topology(), n)
	return size, topologyError(err)
}

// EnableRuntime has the driver report queue exceptions, through the header of
// each queue's save area. The first call must come before the first queue, and
// later ones do nothing. It needs [FeatureRuntimeEnable].
//
// If a gfx11 or later GPU has not been acquired, it acquires all. It is unsupported if
// such a GPU cannot be opened and may be asleep.
func (p *Process) EnableRuntime() error {
	if err := p.version.require(FeatureRuntimeEnable, "reporting queue exceptions"); err != nil {
		return err
	}
	p.modeMu.Lock()
	defer p.modeMu.Unlock()
	if p.runtimeEnabled || p.runtimeRefused != nil {
		return p.runtimeRefused
	}
	if err := p.checkFirmware(); err != nil {
		return err
	}
	if err := p.wakeSchedulers(); err != nil {
		// Should the GPU wake, there may be queues by then.
		if errors.Is(err, errors.ErrUnsupported) {
			p.runtimeRefused = err
		}
		return err
	}
	args := uapi.RuntimeEnableArgs{ModeMask: uapi.KFD_RUNTIME_ENABLE_MODE_ENABLE_MASK}
	err := p.ioctl("RUNTIME_ENABLE", uapi.AMDKFD_IOC_RUNTIME_ENABLE, uapi.Bytes(&args))
	if unknownRequest(err) {
		return fmt.Errorf("%w (%w)", err, errors.ErrUnsupported)
	}
	// EBUSY says that it is enabled already.
	if err != nil && !errors.Is(err, syscall.EBUSY) {
		return err
	}
	p.runtimeEnabled = true
	return nil
}

// XNACK reports whether the GPUs retry an access that faults. It is false on a
// kernel built without shared virtual memory.
func (p *Process) XNACK() (bool, error) {
	const query = -1
	args := uapi.SetXNACKModeArgs{XNACKEnabled: query}
	err := p.ioctl("SET_XNACK_MODE", uapi.AMDKFD_IOC_SET_XNACK_MODE, uapi.Bytes(&args))
	if errors.Is(err, syscall.EPERM) || unknownRequest(err) {
		return false, nil
	}
	return err == nil && args.XNACKEnabled > 0, err
}

// SetXNACK chooses whether the GPUs retry an access that faults. It must come
// before the first queue. Turning it on acquires every GPU, and is unsupported if the
// kernel or a GPU cannot do so, or a GPU cannot be opened.
func (p *Process) SetXNACK(on bool) error {
	if on {
		if err := p.acquireAll(); err != nil {
			return xnackUnsafe(err)
		}
	}
	return p.setXNACK(on)
}

func (p *Process) setXNACK(on bool) error {
	args := uapi.SetXNACKModeArgs{XNACKEnabled: int32(flag(on))}
	err := p.ioctl("SET_XNACK_MODE", uapi.AMDKFD_IOC_SET_XNACK_MODE, uapi.Bytes(&args))
	switch {
	case !errors.Is(err, syscall.EPERM) && !unknownRequest(err):
		return err
	case on:
		return fmt.Errorf("%w (XNACK needs CONFIG_HSA_AMD_SVM and every visible GPU to have it: %w)", err, errors.ErrUnsupported)
	}
	return nil // a kernel without the mode has it off
}

// ClockCounters is a reading of the clocks, all taken within one call.
type ClockCounters struct {
	GPU      uint64 // in ticks of DeviceInfo.CounterHz
	CPU      uint64 // CLOCK_MONOTONIC_RAW, in nanoseconds
	System   uint64 // CLOCK_BOOTTIME, in ticks of SystemHz
	SystemHz uint64
}

func (p *Process) clockCounters(gpu GPUID) (ClockCounters, error) {
	args := uapi.GetClockCountersArgs{GPUID: uint32(gpu)}
	if err := p.ioctl("GET_CLOCK_COUNTERS", uapi.AMDKFD_IOC_GET_CLOCK_COUNTERS, uapi.Bytes(&args)); err != nil {
		return ClockCounters{}, err
	}
	return ClockCounters{args.GPUClockCounter, args.CPUClockCounter, args.SystemClockCounter, args.SystemClockFreq}, nil
}

func flag(on bool) uint32 {
	if on {
		return 1
	}
	return 0
}

// checkFirmware follows libhsakmt's hsaKmtCheckRuntimeDebugSupport: RUNTIME_ENABLE talks
// to the firmware of every GPU, so one that is too old rules it out for all.
func (p *Process) checkFirmware() error {
	nodes, err := p.nodes()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.IsGPU() && !n.QueueExceptions {
			return fmt.Errorf("kfd: the firmware of GPU %s cannot report queue exceptions: %w", n.PCIAddress(), errors.ErrUnsupported)
		}
	}
	return nil
}
