package hipapi

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

const nullLabel = "null"

// A Device is one GPU.
type Device struct {
	runtime  *Runtime
	index    int
	device   *amd.Device
	gpu      *roc.Device
	inGraphs *graph.Device

	// The null stream is ordered with the streams in blocking, and no others.
	blocking, others *amd.QueueGroup
	null             *Stream

	defaultPool, hostPool *Pool
	stackSize             atomic.Uint32
	bundles               *loadedBundles
}

func newDevice(rt *Runtime, index int, device *amd.Device) (*Device, error) {
	d := &Device{
		runtime: rt, index: index, device: device, gpu: device.GPU(),
		blocking: device.NewQueueGroup(), others: device.NewQueueGroup(),
		bundles: &loadedBundles{},
	}
	d.inGraphs = &graph.Device{Queues: device, Index: index, Owner: d}
	d.stackSize.Store(roc.DefaultStackSize)
	d.defaultPool = d.newPool(hsa.VRAM, rt.options.devicePool, false)
	d.hostPool = d.newPool(hsa.HostCoherent, rt.options.hostPool, false)
	queue, err := d.others.NewQueue(roc.QueueConfig{})
	if err != nil {
		return nil, err
	}
	queue.SetLabel(nullLabel)
	d.blocking.SetLeader(queue)
	d.null = &Stream{device: d, queue: queue, capture: graph.Stream{Device: d.inGraphs, Null: true}}
	return d, nil
}

// Index returns the device's place in [Runtime.Devices], or -1 for nil.
func (d *Device) Index() int {
	if d == nil {
		return -1
	}
	return d.index
}

// Synchronize blocks until all work enqueued on the device so far is complete.
// It heeds ctx as [Stream.Synchronize] does.
//
// It returns the failures of that work that nobody has reported, and their streams start
// afresh. Each of those still returns its own failure from its next synchronisation.
func (d *Device) Synchronize(ctx context.Context) error {
	return d.callDespiteFault("Device.Synchronize", func() error {
		if err := d.runtime.captures.CheckDeviceWait(d.inGraphs); err != nil {
			return err
		}
		return d.synchronized(d.device.Finish(ctx))
	})
}

// WithSpin returns a context whose waits for a GPU keep a CPU busy for up to limit, and
// then park. The default is 100 µs. Waking a parked wait takes an interrupt and two threads.
func WithSpin(ctx context.Context, limit time.Duration) context.Context {
	return roc.WithSpin(ctx, limit)
}

// synchronized ends every wait of the program's, given its result. This is when
// pools give up what they hold above their release thresholds.
func (d *Device) synchronized(err error) error {
	if err != nil {
		return err
	}
	return d.device.ReleaseExcess()
}

// Trim gives idle memory back to the driver, the scratch of finished kernels included, for
// other processes to use. Pools keep their minimum capacity. It also retries, and reports, what the driver has
// refused to take back since it was freed.
func (d *Device) Trim() error {
	return d.callDespiteFault("Trim", func() error { return d.device.Trim() })
}

// StackSize returns the private memory per thread of kernels whose stack depth
// the compiler could not bound, as with recursion. The default is 1024 bytes.
func (d *Device) StackSize() int {
	if d == nil {
		return 0
	}
	return int(d.stackSize.Load())
}

// SetStackSize changes [Device.StackSize] for later launches and graph nodes. The
// most is 131056 bytes. A stream's hardware queue holds that much for every
// thread that the GPU can run at once, as far as memory allows.
func (d *Device) SetStackSize(bytes int) error {
	return d.call("SetStackSize", func() error {
		if most := int(d.gpu.MaxStackSize()); bytes < 0 || bytes > most {
			return refuse(ErrInvalidValue, "a stack of %d bytes is outside 0 to %d", bytes, most)
		}
		d.stackSize.Store(uint32(bytes))
		return nil
	})
}

// KernelHeapSize returns the bytes that malloc in kernels has on a host without
// [Properties.HostAtomics]. Elsewhere it can take all of the device's memory. The default is 8 MiB.
func (d *Device) KernelHeapSize() int {
	if d == nil || d.gpu == nil {
		return 0
	}
	return int(d.gpu.KernelHeapSize())
}

// SetKernelHeapSize changes [Device.KernelHeapSize]. That takes effect when the first module that
// may call malloc is loaded, and at [Device.FreeAll].
func (d *Device) SetKernelHeapSize(bytes int) error {
	return d.call("SetKernelHeapSize", func() error {
		if total, _ := d.gpu.Node().VRAM(); uint64(bytes) > total {
			return refuse(ErrInvalidValue, "a heap of %d bytes is outside 0 to %d", bytes, total)
		}
		d.gpu.SetKernelHeapSize(uint64(bytes))
		return nil
	})
}
