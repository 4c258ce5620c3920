package hip

import (
	"errors"
	"structs"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hipapi"
)

// A fatBinary is the device code of one translation unit, which the constructors of
// a compiled program register. It is loaded on a device when first used there.
type fatBinary struct {
	wrapper  *wrapper
	isPacked bool

	mu      sync.Mutex
	modules map[*device]*module
	managed map[string]hipapi.DevicePtr // the memory of each __managed__ variable
	// stubs and variables are its keys in those tables.
	stubs, variables []handle
}

// A stub is the host's function for a __global__ one.
type stub struct {
	variable
	function handle
	loaded   atomic.Pointer[[]atomic.Pointer[kernel]] // by device
}

// A variable is the host's stand-in for one on the device.
type variable struct {
	binary *fatBinary
	name   string
}

var (
	fatBinaries = table[fatBinary]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}
	// These have the host's addresses for handles.
	stubs     = table[stub]{ifNull: errInvalidDeviceFunction, ifUnknown: errInvalidDeviceFunction}
	variables = table[variable]{ifNull: errInvalidSymbol, ifUnknown: errInvalidSymbol}
)

// wrapper is what clang puts in the section .hipFatBinSegment.
type wrapper struct {
	_     structs.HostLayout
	_     [2]uint32 // its kind and version
	image address   // or a packed one's note
	unit  uint64    // of a packed one
}

func (*thread) rocgoRegisterFatBinary(h handle, w address, isPacked uint32) {
	fatBinaries.put(h, &fatBinary{wrapper: at[wrapper](w), isPacked: isPacked != 0, modules: map[*device]*module{}, managed: map[string]hipapi.DevicePtr{}})
}

// register calls add under the lock of a fat binary.
func register(h handle, name cString, add func(*fatBinary, string) error) error {
	text, err := name.text()
	if err != nil {
		return err
	}
	return fatBinaries.with(h, func(b *fatBinary) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		return add(b, text)
	})
}

// Several units may have an instance of one template. The first counts.
func (*thread) hipRegisterFunction(h, function handle, _, name cString) error {
	return register(h, name, func(b *fatBinary, name string) error {
		if _, err := stubs.get(function); err != nil {
			stubs.put(function, &stub{variable: variable{b, name}, function: function})
			b.stubs = append(b.stubs, function)
		}
		return nil
	})
}

func (*thread) hipRegisterVar(h, symbol handle, name cString) error {
	return register(h, name, func(b *fatBinary, name string) error {
		variables.put(symbol, &variable{b, name})
		b.variables = append(b.variables, symbol)
		return nil
	})
}

func (*thread) rocgoRegisterManagedVar(h handle, memory address, name cString, size int) error {
	return register(h, name, func(b *fatBinary, name string) error {
		b.managed[name] = memory.onDevice()
		managedVariables.add(memory.bytes(max(size, 1)))
		return nil
	})
}

// Managed variables are not freed, since destructors that run later may use them.
func (*thread) rocgoUnregisterFatBinary(h handle) error {
	b, err := fatBinaries.take(h)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, function := range b.stubs {
		stubs.drop(function)
		answers.free(function)
	}
	for _, symbol := range b.variables {
		variables.drop(symbol)
	}
	for _, m := range b.modules {
		err = errors.Join(err, m.unload())
	}
	return err
}

func (b *fatBinary) on(d *device) (*module, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.modules[d]; m != nil {
		return m, nil
	}
	image, err := b.imageFor(d)
	if err != nil {
		return nil, err
	}
	m, err := d.load(image, b.managed)
	if err == nil {
		b.modules[d] = m
	}
	return m, err
}

func (b *fatBinary) imageFor(d *device) ([]byte, error) {
	if b.isPacked {
		return unpack(b.wrapper, d)
	}
	return imageAt(b.wrapper.image)
}

func (s *stub) on(d *device) (*kernel, error) {
	if s.loaded.Load() == nil {
		s.loaded.CompareAndSwap(nil, new(make([]atomic.Pointer[kernel], len(devices))))
	}
	slot := &(*s.loaded.Load())[d.index]
	if k := slot.Load(); k != nil {
		return k, nil
	}
	m, err := s.binary.on(d)
	if err != nil {
		return nil, err
	}
	k, err := m.kernel(s.name)
	if errors.Is(err, hipapi.ErrNotFound) {
		return nil, errInvalidDeviceFunction
	}
	if err == nil {
		functions.set(k.Kernel, s.function)
		slot.Store(k)
	}
	return k, err
}

func (d *device) variable(symbol address) (p address, size int, err error) {
	v, err := variables.get(handle(symbol))
	if err != nil {
		return 0, 0, err
	}
	m, err := v.binary.on(d)
	if err != nil {
		return 0, 0, err
	}
	p, size, err = m.variable(v.name)
	if errors.Is(err, hipapi.ErrNotFound) {
		err = errInvalidSymbol
	}
	return p, size, err
}

func (t *thread) hipGetSymbolAddress(out *address, symbol address) (err error) {
	*out, _, err = t.device().variable(symbol)
	return err
}

func (t *thread) hipGetSymbolSize(size *int, symbol address) (err error) {
	_, *size, err = t.device().variable(symbol)
	return err
}
