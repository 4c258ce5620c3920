package hip

import (
	"bytes"
	"debug/elf"
	"os"
	"sync"

	"github.com/rocgo/rocgo/hipapi"
)

type module struct {
	*hipapi.Module
	device *device
	handle handle // 0 for that of a fat binary

	mu        sync.Mutex
	kernels   map[string]*kernel // nil once unloaded
	variables []address          // its keys in moduleVariables
}

// A kernel is a function that is loaded on one device.
type kernel struct {
	*hipapi.Kernel
	handle handle
	device *device
	module *module
	name   string
	params []hipapi.KernelParam
	// packedSize is where the last parameter ends.
	packedSize int
}

var (
	modules = table[module]{ifNull: errInvalidHandle, ifUnknown: hipapi.ErrNotFound}
	kernels = table[kernel]{ifNull: errInvalidHandle, ifUnknown: errInvalidHandle}
	// moduleVariables has the addresses that the program has been given.
	moduleVariables = table[module]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}
	// functions has each kernel's stub, or else its handle.
	functions reverseTable[hipapi.Kernel]
)

func (d *device) load(image []byte, managed map[string]hipapi.DevicePtr) (*module, error) {
	m, err := d.LoadModuleWithManaged(image, managed)
	if err != nil {
		return nil, err
	}
	return &module{Module: m, device: d, kernels: map[string]*kernel{}}, nil
}

func (m *module) kernel(name string) (*kernel, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if k := m.kernels[name]; k != nil {
		return k, nil
	}
	if m.kernels == nil {
		return nil, hipapi.ErrNotFound
	}
	found, err := m.KernelBySymbol(name)
	if err != nil {
		return nil, err
	}
	k := &kernel{Kernel: found, handle: newHandle(), device: m.device, module: m, name: name, params: found.Params()}
	for _, p := range k.params {
		k.packedSize = max(k.packedSize, p.Offset+p.Size)
	}
	m.kernels[name] = k
	kernels.put(k.handle, k)
	functions.set(found, k.handle)
	return k, nil
}

func (m *module) variable(name string) (address, int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p, size, err := m.Global(name)
	if _, unknown := moduleVariables.get(handle(p)); err == nil && unknown != nil {
		moduleVariables.put(handle(p), m)
		m.variables = append(m.variables, address(p))
	}
	return address(p), size, err
}

func (m *module) unload() error {
	m.mu.Lock()
	for _, p := range m.variables {
		moduleVariables.drop(handle(p))
	}
	for _, k := range m.kernels {
		kernels.drop(k.handle)
		functions.drop(k.Kernel)
		answers.free(k.handle)
	}
	m.kernels = nil
	m.mu.Unlock()
	return m.Unload(forever)
}

func (t *thread) loadModule(out *handle, image []byte) error {
	m, err := t.device().load(image, nil)
	if err == nil {
		m.handle = modules.add(m)
		*out = m.handle
	}
	if bytes.HasPrefix(image, []byte(elf.ELFMAG)) {
		return err
	}
	// HIP 7 calls a bundle invalid if it has no code for the device.
	return t.byVersion(err, recode(err, hipapi.ErrNoBinaryForGPU, hipapi.ErrInvalidImage))
}

func (t *thread) hipModuleLoadData(out *handle, p address) error {
	image, err := imageAt(p)
	if err != nil {
		return err
	}
	return t.loadModule(out, image)
}

func (t *thread) hipModuleLoad(out *handle, path cString) error {
	name, err := path.text()
	if err != nil {
		return err
	}
	// A device or a pipe might never end.
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return errFileNotFound
	}
	image, err := os.ReadFile(name)
	switch {
	case err != nil:
		return errFileNotFound
	case len(image) == 0:
		return hipapi.ErrInvalidImage
	}
	return t.loadModule(out, image)
}

func (*thread) hipModuleUnload(h handle) error {
	m, err := modules.take(h)
	if err != nil {
		return err
	}
	return m.unload()
}

func (*thread) hipModuleGetFunction(out *handle, h handle, name cString) error {
	text, err := name.text()
	if err != nil {
		return err
	}
	return modules.with(h, func(m *module) error {
		k, err := m.kernel(text)
		if err == nil {
			*out = k.handle
		}
		return err
	})
}

func (*thread) hipModuleGetGlobal(out optional[address], size optional[int], h handle, name cString) error {
	text, err := name.text()
	if err != nil {
		return err
	}
	return modules.with(h, func(m *module) error {
		p, bytes, err := m.variable(text)
		if err == nil {
			out.set(p)
			size.set(bytes)
		}
		return err
	})
}

// kernel returns the kernel for a handle or, as a compiled program names one, for
// the address of a stub.
func (d *device) kernel(h handle) (*kernel, error) {
	if h >= firstHandle {
		return kernels.get(h)
	}
	s, err := stubs.get(h)
	if err != nil {
		return nil, err
	}
	return s.on(d)
}

func (t *thread) withKernel(h handle, use func(*kernel) error) error {
	k, err := t.device().kernel(h)
	if err != nil {
		return err
	}
	return use(k)
}

func (t *thread) hipGetFuncBySymbol(out *handle, stub handle) error {
	k, err := t.device().kernel(stub)
	if err == nil {
		*out = k.handle
	}
	return err
}

func (t *thread) rocgoKernelName(out *address, h handle) error {
	if s, err := stubs.get(h); err == nil {
		*out = answers.storeText(h, s.name)
		return nil
	}
	return kernels.with(h, func(k *kernel) error {
		*out = answers.storeText(h, k.name)
		return nil
	})
}

func (*thread) hipModuleGetFunctionCount(count *uint32, h handle) error {
	return modules.with(h, func(m *module) error {
		names, err := m.KernelNames()
		*count = uint32(len(names))
		return err
	})
}
