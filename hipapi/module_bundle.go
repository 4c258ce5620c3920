package hipapi

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Bundle is code that each device loads when it first needs it, and keeps until [Runtime.Close].
// It suits a variable of a package, as in the files that "gpucc -go" writes.
type Bundle struct{ image []byte }

// NewBundle takes what [Device.LoadModule] does, and only keeps it. The caller must not change it.
func NewBundle(image []byte) *Bundle { return &Bundle{image} }

// A Function is a kernel of a [Bundle], for any device.
type Function struct {
	bundle *Bundle
	name   string
	index  int // among all of the process, from 1
}

var functionCount atomic.Int64

// loadedBundles is what a device has of them.
type loadedBundles struct {
	mu      sync.Mutex
	modules map[*Bundle]*Module
	kernels atomic.Pointer[[]*Kernel] // by the index of their function; replaced under mu
}

// Function takes a name as [Module.Kernel] does. A wrong one is the error of the first use. Each
// call takes a little of every device's memory on the host, so keep the result.
func (b *Bundle) Function(name string) *Function {
	return &Function{b, name, int(functionCount.Add(1))}
}

// Module returns the bundle's code on a device, as for its variables. If that is unloaded, the next use loads it again.
func (b *Bundle) Module(d *Device) (m *Module, err error) {
	err = d.call("Bundle.Module", func() error {
		if b == nil {
			return refuse(ErrInvalidHandle, "the bundle is nil")
		}
		loaded := d.bundles
		loaded.mu.Lock()
		defer loaded.mu.Unlock()
		m = loaded.modules[b]
		if m != nil && m.isLoaded() {
			return nil
		}
		if m, err = d.LoadModule(b.image); err != nil {
			return err
		}
		if loaded.modules == nil {
			loaded.modules = make(map[*Bundle]*Module)
		}
		loaded.modules[b] = m
		return nil
	})
	return m, err
}

// Kernel returns the function on a device, as for [KernelNode] or [Kernel.MaxActiveBlocks].
func (f *Function) Kernel(d *Device) (*Kernel, error) {
	if f == nil {
		f = new(Function)
	}
	if k := d.loadedKernel(f.index); k != nil {
		return k, nil
	}
	m, err := f.bundle.Module(d)
	if err != nil {
		return nil, err
	}
	k, err := m.Kernel(f.name)
	if err == nil {
		d.bundles.add(f.index, k)
	}
	return k, err
}

func (d *Device) loadedKernel(index int) *Kernel {
	if d == nil || d.bundles == nil {
		return nil
	}
	if all := d.bundles.kernels.Load(); all != nil && index < len(*all) {
		if k := (*all)[index]; k != nil && k.kernel.Err() == nil && d.gpu.Err() == nil {
			return k
		}
	}
	return nil
}

func (l *loadedBundles) add(index int, k *Kernel) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []*Kernel
	if old := l.kernels.Load(); old != nil {
		all = slices.Clone(*old)
	}
	all = append(all, make([]*Kernel, max(index+1-len(all), 0))...)
	all[index] = k
	l.kernels.Store(&all)
}

// Launch is [Stream.Launch] for the function on the stream's device.
func (f *Function) Launch(s *Stream, config LaunchConfig, args ...any) error {
	k, err := f.Kernel(s.Device())
	if err != nil {
		return err
	}
	return s.Launch(k, config, args...)
}

// Nullable makes an argument for a launch in which a nil buffer is the null pointer.
func Nullable[T any](b *Buffer[T]) any {
	if b == nil {
		return nil
	}
	return b
}
