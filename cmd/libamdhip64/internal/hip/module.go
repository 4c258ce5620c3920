package hip

import (
	"os"
	"structs"
	"sync"

	"github.com/rocgo/rocgo/hipapi"
)

type module struct {
	*hipapi.Module
	device *device

	mu      sync.Mutex
	kernels map[string]*kernel // nil once unloaded
}

// A kernel is a function that is loaded on one device.
type kernel struct {
	*hipapi.Kernel
	handle handle
	device *device
	params []hipapi.KernelParam
	// packedSize is where the last parameter ends.
	packedSize int
}

var (
	modules = table[module]{ifNull: errInvalidHandle, ifUnknown: hipapi.ErrNotFound}
	kernels = table[kernel]{ifNull: errInvalidHandle, ifUnknown: errInvalidHandle}
	// functions has each kernel's stub, or else its handle.
	functions reverseTable[hipapi.Kernel]
)

func (d *device) load(image []byte) (*module, error) {
	m, err := d.LoadModule(image)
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
	found, err := m.Kernel(name)
	if err != nil {
		return nil, err
	}
	k := &kernel{Kernel: found, handle: newHandle(), device: m.device, params: found.Params()}
	for _, p := range k.params {
		k.packedSize = max(k.packedSize, p.Offset+p.Size)
	}
	m.kernels[name] = k
	kernels.put(k.handle, k)
	functions.set(found, k.handle)
	return k, nil
}

func (m *module) unload() error {
	m.mu.Lock()
	for _, k := range m.kernels {
		kernels.drop(k.handle)
		functions.drop(k.Kernel)
	}
	m.kernels = nil
	m.mu.Unlock()
	return m.Unload(forever)
}

func (t *thread) loadModule(out *handle, image []byte) error {
	m, err := t.device().load(image)
	if err == nil {
		*out = modules.add(m)
	}
	return err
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
		p, bytes, err := m.Global(text)
		if err == nil {
			out.set(address(p))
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

// functionAttributes is hipFuncAttributes.
type functionAttributes struct {
	_                                       structs.HostLayout
	binaryVersion, cacheMode                int32
	constantBytes, localBytes               int
	maxDynamicShared, maxThreads, registers int32
	sharedCarveout, ptxVersion              int32
	sharedBytes                             int
}

func (t *thread) hipFuncGetAttributes(out *functionAttributes, h handle) error {
	return t.withKernel(h, func(k *kernel) error {
		a, err := k.Attributes()
		if err != nil {
			return err
		}
		return k.device.index.tell(func(p *deviceProperties) {
			*out = functionAttributes{
				binaryVersion: 10*p.major + p.minor, ptxVersion: 10*p.major + p.minor,
				localBytes: a.PrivateMem, sharedBytes: a.SharedMem,
				maxDynamicShared: int32(a.MaxDynamicSharedMem), maxThreads: int32(a.MaxThreadsPerBlock), registers: int32(a.Registers),
			}
		})
	})
}

func (t *thread) hipFuncGetAttribute(value *int32, attribute uint32, h handle) error {
	if h == 0 {
		return errInvalidHandle
	}
	var a functionAttributes
	if err := t.hipFuncGetAttributes(&a, h); err != nil {
		return err
	}
	// In the order of hipFunction_attribute.
	values := [...]int32{
		a.maxThreads, int32(a.sharedBytes), int32(a.constantBytes), int32(a.localBytes), a.registers,
		a.ptxVersion, a.binaryVersion, a.cacheMode, a.maxDynamicShared, a.sharedCarveout,
	}
	if int(attribute) >= len(values) {
		return errInvalidValue
	}
	*value = values[attribute]
	return nil
}

// A launch may use all shared memory without asking, so this only checks.
func (t *thread) hipFuncSetAttribute(h handle, attribute uint32, value int32) error {
	const maxDynamicShared, sharedCarveout = 8, 9
	var a functionAttributes
	if err := t.hipFuncGetAttributes(&a, h); err != nil {
		return err
	}
	return require(attribute == maxDynamicShared && 0 <= value && value <= a.maxDynamicShared ||
		attribute == sharedCarveout && -1 <= value && value <= 100)
}

func (t *thread) hipFuncSetCacheConfig(h handle, config uint32) error {
	return t.withKernel(h, func(*kernel) error { return t.hipDeviceSetCacheConfig(config) })
}

func (t *thread) hipFuncSetSharedMemConfig(h handle, config uint32) error {
	return t.withKernel(h, func(*kernel) error { return t.hipDeviceSetSharedMemConfig(config) })
}

func (t *thread) hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks *int32, h handle, blockSize int32, sharedBytes int) error {
	return t.withKernel(h, func(k *kernel) error {
		n, err := k.MaxActiveBlocks(int(blockSize), sharedBytes)
		*blocks = int32(n)
		return err
	})
}

func (t *thread) hipOccupancyMaxPotentialBlockSize(gridSize, blockSize *int32, h handle, sharedBytes int, limit int32) error {
	return t.withKernel(h, func(k *kernel) error {
		grid, block, err := k.MaxPotentialBlockSize(sharedBytes, int(limit))
		*gridSize, *blockSize = int32(grid), int32(block)
		return err
	})
}

// lastOccupancyFlag is about a cache mode that AMD's GPUs lack.
const lastOccupancyFlag = 1

func (t *thread) hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks *int32, h handle, blockSize int32, sharedBytes int, flags uint32) error {
	if flags > lastOccupancyFlag {
		return errInvalidValue
	}
	return t.hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, h, blockSize, sharedBytes)
}

func (t *thread) hipModuleOccupancyMaxPotentialBlockSizeWithFlags(gridSize, blockSize *int32, h handle, sharedBytes int, limit int32, flags uint32) error {
	if flags > lastOccupancyFlag {
		return errInvalidValue
	}
	return t.hipOccupancyMaxPotentialBlockSize(gridSize, blockSize, h, sharedBytes, limit)
}
