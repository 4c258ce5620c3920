package hipapi

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/roc/timeline"
)

// A Module is code that is loaded on one device.
type Module struct {
	device *Device

	mu      sync.Mutex
	program *roc.Program // nil once unloaded
	kernels map[string]*Kernel
	globals map[DevicePtr]*allocation
	managed map[string]*roc.Buffer
}

// LoadModule loads the code that suits the device from a code object, an offload
// bundle, or a host program or library with a .hip_fatbin section. It keeps no
// reference to image. With nothing for the device the error is
// [ErrNoBinaryForGPU], and lists what there is. The module serves this device alone,
// until [Module.Unload] or [Runtime.Close].
func (d *Device) LoadModule(image []byte) (*Module, error) {
	return d.LoadModuleWithManaged(image, nil)
}

// LoadModuleWithManaged is [Device.LoadModule] with memory of the caller's for some __managed__
// variables, so that the modules of several devices share them. It does not change that memory.
func (d *Device) LoadModuleWithManaged(image []byte, managed map[string]DevicePtr) (m *Module, err error) {
	err = d.call("LoadModule", func() error {
		if len(image) == 0 {
			return refuse(ErrInvalidValue, "the image is empty")
		}
		program, err := d.gpu.Load(context.Background(), image)
		if err != nil {
			return err
		}
		loaded := &Module{device: d, program: program, kernels: make(map[string]*Kernel), globals: make(map[DevicePtr]*allocation)}
		if err := loaded.bindManaged(managed); err != nil {
			loaded.forgetGlobals()
			return errors.Join(err, loaded.free(program))
		}
		m = loaded
		return nil
	})
	return m, err
}

// call runs body under the module's lock.
func (m *Module) call(op string, body func() error) error {
	if m == nil {
		return (*Device)(nil).call(op, nil)
	}
	return m.device.callDespiteFault(op, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.program == nil {
			return refuse(ErrNotFound, "the module has been unloaded")
		}
		return body()
	})
}

func (m *Module) isLoaded() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.program != nil
}

// Kernel returns a kernel by its symbol, or by its name in C++, such as "scale<float>". Where that has
// overloads, it needs its parameters, as in "scale(float*, int)". Each kernel has one handle.
func (m *Module) Kernel(name string) (k *Kernel, err error) {
	err = m.call("Module.Kernel", func() error {
		k = m.kernels[name]
		if k != nil {
			return nil
		}
		if name == "" {
			return refuse(ErrInvalidValue, "the name is empty")
		}
		symbol := name
		if !m.program.HasKernel(symbol) {
			if symbol, err = symbolOf(name, m.program.KernelNames()); err != nil {
				return err
			}
		}
		if k, err = m.kernel(symbol); err == nil {
			m.kernels[name] = k
		}
		return err
	})
	return k, err
}

// KernelBySymbol is [Module.Kernel] for the linker's name alone. A miss is quick.
func (m *Module) KernelBySymbol(symbol string) (k *Kernel, err error) {
	err = m.call("Module.Kernel", func() error {
		switch {
		case symbol == "":
			return refuse(ErrInvalidValue, "the name is empty")
		case !m.program.HasKernel(symbol):
			return refuse(ErrNotFound, "the module has no kernel %q", symbol)
		}
		k, err = m.kernel(symbol)
		return err
	})
	return k, err
}

func (m *Module) kernel(symbol string) (*Kernel, error) {
	if k := m.kernels[symbol]; k != nil {
		return k, nil
	}
	kernel, err := amd.FindKernel(m.program, symbol)
	if err != nil {
		return nil, err
	}
	k, err := newKernel(m.device, kernel)
	if err == nil {
		m.kernels[symbol] = k
	}
	return k, err
}

// KernelNames returns the names of the module's kernels, sorted.
func (m *Module) KernelNames() (names []string, err error) {
	err = m.call("Module.KernelNames", func() error {
		names = slices.Sorted(slices.Values(m.program.KernelNames()))
		return nil
	})
	return names, err
}

// Global returns the address and size of a __device__, __constant__ or __managed__ variable.
// The memory is the module's, and goes with [Module.Unload].
func (m *Module) Global(name string) (p DevicePtr, size int, err error) {
	err = m.call("Module.Global", func() error {
		span, ok := m.program.Global(name)
		if !ok {
			return refuse(ErrNotFound, "the module has no variable %q", name)
		}
		if buffer := m.managed[name]; buffer != nil {
			span = buffer.Span()
		}
		p, size = m.enter(span), int(span.Size())
		return nil
	})
	return p, size, err
}

// enter lets pointers find a variable.
func (m *Module) enter(span roc.Span) DevicePtr {
	p := DevicePtr(span.Addr())
	if m.globals[p] == nil && span.Size() > 0 {
		m.globals[p] = m.device.newAllocation(AllocationExternal, roc.Borrowed{Memory: span.Memory()}, span).enter()
	}
	return p
}

func (m *Module) forgetGlobals() {
	for _, a := range m.globals {
		a.leave()
	}
}

func (m *Module) free(program *roc.Program) error {
	err := program.Free()
	for _, buffer := range m.managed {
		err = errors.Join(err, buffer.Free())
	}
	return err
}

// Unload waits for the device's work and frees the module. Launching its kernels
// then fails, from a graph too. If ctx ends first, the module stays loaded.
func (m *Module) Unload(ctx context.Context) error {
	if err := m.call("Module.Unload", func() error { return m.device.runtime.refuseUnsafe() }); err != nil {
		return err
	}
	d := m.device
	return d.callDespiteFault("Module.Unload", func() error {
		if err := d.runtime.quiesce(ctx, func(other *Device) bool { return other == d }, false); err != nil {
			return err
		}
		var program *roc.Program
		err := m.call("Module.Unload", func() error {
			program, m.program = m.program, nil
			m.forgetGlobals()
			return nil
		})
		if err != nil {
			return err
		}
		// Another goroutine may have launched a kernel since the wait began.
		program.Invalidate()
		later := d.device.Pending(nil)
		if len(later) == 0 {
			return m.free(program)
		}
		go func() {
			_ = timeline.AwaitAll(context.Background(), later, amd.Event.AwaitGPU) // only a context ends it
			_ = m.free(program)
		}()
		return nil
	})
}
