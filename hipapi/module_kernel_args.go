package hipapi

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"strconv"
	"sync/atomic"
)

// Bytes is one kernel argument, given as its bytes.
type Bytes []byte

// Packed is all of a kernel's arguments in one block, each at its offset in the
// kernel's metadata. It may have padding at its end.
type Packed []byte

// maxPackedPadding is the most that C adds to the end of a struct of arguments.
const maxPackedPadding = 15

// param is one explicit parameter of a kernel.
type param struct {
	offset, end uint32
	isPointer   bool
	// accepted is the last type that fitted, which spares later launches the
	// reflection.
	accepted atomic.Uintptr
}

func (k *Kernel) putArgs(block []byte, args []any) error {
	info := k.kernel.Info()
	if len(args) == 1 {
		if packed, ok := args[0].(Packed); ok {
			if len(packed) < k.packedSize || len(packed) > k.packedSize+maxPackedPadding {
				return refuse(ErrInvalidValue, "kernel %q takes %d bytes of arguments, and got %d", info.Name, k.packedSize, len(packed))
			}
			copy(block, packed[:k.packedSize])
			return nil
		}
	}
	if len(args) != len(k.params) {
		return refuse(ErrInvalidValue, "kernel %q takes %d arguments, and got %d", info.Name, len(k.params), len(args))
	}
	for i, arg := range args {
		p := &k.params[i]
		dst := block[p.offset:p.end]
		var err error
		switch address, isAddress := arg.(DevicePtr); {
		case isAddress && p.isPointer:
			binary.LittleEndian.PutUint64(dst, uint64(address))
		case !p.knows(arg):
			err = p.put(k.device, dst, arg)
		case p.isPointer:
			address, err = extentOf(arg).argument(k.device)
			binary.LittleEndian.PutUint64(dst, uint64(address))
		default:
			copyValue(dst, arg)
		}
		if err != nil {
			name := strconv.Itoa(i)
			if info.Args[i].Name != "" {
				name += " (" + strconv.Quote(info.Args[i].Name) + ")"
			}
			return refuse(ErrInvalidValue, "kernel %q, argument %s: %w", info.Name, name, cause(err))
		}
	}
	return nil
}

func (p *param) put(d *Device, dst []byte, arg any) error {
	if bytes, ok := arg.(Bytes); ok {
		if len(bytes) != len(dst) {
			return fmt.Errorf("expected %d bytes, got %d", len(dst), len(bytes))
		}
		copy(dst, bytes)
		return nil
	}
	if !p.isPointer {
		if err := p.accept(arg); err != nil {
			return err
		}
		copyValue(dst, arg)
		return nil
	}
	address, err := p.address(d, arg)
	binary.LittleEndian.PutUint64(dst, uint64(address))
	return err
}

func (p *param) address(d *Device, arg any) (DevicePtr, error) {
	switch arg := arg.(type) {
	case nil:
		return 0, nil
	case *Array:
		return arg.argument(d)
	case *Texture:
		return arg.argument(d)
	case HostPtr:
		if arg.bytes == nil {
			return 0, arg.err
		}
		_, address, err := d.runtime.known(arg)
		return address, err
	}
	if err := p.accept(arg); err != nil {
		return 0, err
	}
	return extentOf(arg).argument(d)
}

func (p *param) knows(arg any) bool { return arg != nil && typeOf(arg) == p.accepted.Load() }

// accept checks the type of an argument that is neither of the pointers nor Bytes.
func (p *param) accept(arg any) error {
	if p.knows(arg) {
		return nil
	}
	t, size := reflect.TypeOf(arg), uintptr(p.end-p.offset)
	switch {
	case p.isPointer && !isBuffer(t):
		return fmt.Errorf("expected a pointer (a DevicePtr, a *Buffer, an *Array, a *Texture, a HostPtr to pinned memory, or nil), got %v", t)
	case p.isPointer:
	case t == nil || isBuffer(t) || t == reflect.TypeFor[DevicePtr]() || t == reflect.TypeFor[HostPtr]():
		return fmt.Errorf("expected a value of %d bytes, got a pointer (%v)", size, t)
	case checkPlain(t) != nil:
		return checkPlain(t)
	case t.Size() != size:
		return fmt.Errorf("expected a value of %d bytes, got %v, which has %d", size, t, t.Size())
	}
	p.accepted.Store(typeOf(arg))
	return nil
}

func isBuffer(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct &&
		t.Elem().NumField() > 0 && t.Elem().Field(0).Type == reflect.TypeFor[extent]()
}
