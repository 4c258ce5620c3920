package gpu

import (
	"fmt"

	"github.com/rocgo/rocgo/kfd/sim/internal/extent"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// Address is a GPU virtual address.
type Address = shader.Address

// PageBytes is the size of a GPU page.
const PageBytes = 4096

// The windows in which a flat address means LDS and scratch, as in the kernel's
// kfd_init_apertures_v9.
const (
	SharedAperture  Address = 1 << 48
	PrivateAperture Address = 2 << 48
)

// An AddressSpace is the page table through which a [Device] reaches memory. The
// simulated driver fills a [Table], and the real one writes the hardware's format.
//
// A mapping is valid while the engine stays locked.
type AddressSpace interface {
	// Find returns the run of pages around an address, or nil. It causes no fault.
	Find(a Address) *Mapping

	// Retry asks the driver for a page that was refused while XNACK is on. It returns
	// the page, or else whether the access is to be replayed until the page comes.
	Retry(f *Fault) (m *Mapping, replay bool)
}

// Place is where memory lies, seen from one GPU.
type Place uint8

// The places.
const (
	HostMemory Place = iota
	LocalVRAM
	PeerVRAM
)

// Pages is what a page table says about a range.
type Pages struct {
	Place                        Place
	Writable, Executable, Cached bool
	// Coarse is memory whose atomics the L2 carries out, even where no cache is simulated.
	Coarse bool
	// BehindHDP is VRAM to which the CPU can store, through the host data path.
	BehindHDP bool
	// Borrowed is registered memory whose pages another allocator manages.
	Borrowed bool
	// Queued is a mapping that the driver has not waited for.
	Queued bool
	// Fragment is a range whose buffer may go on beyond it.
	Fragment bool

	offset    uint64 // from a GPU address to the host address of its bytes
	codeEpoch uint64 // the device's, when the range was mapped; zero if that is unknown
}

// Host returns where the byte at a GPU address lies in this process.
func (p *Pages) Host(a Address) hostmem.Addr { return hostmem.Addr(uint64(a) + p.offset) }

// A Mapping is a range of addresses that lead to consecutive bytes.
type Mapping = extent.Extent[Address, Pages]

// NewMapping makes a range of addresses lead to the bytes at host.
func NewMapping(start, end Address, host hostmem.Addr, p Pages) Mapping {
	p.offset = uint64(host) - uint64(start)
	return Mapping{Start: start, End: end, Value: p}
}

// Cause is why a page table refused an access.
type Cause string

// The causes.
const (
	NotPresent Cause = "not-present"
	ReadOnly   Cause = "read-only"
	NoExecute  Cause = "no-execute"
)

// Fault is a GPU page fault.
type Fault struct {
	Address Address
	Cause   Cause
	Write   bool
	replay  bool // the driver has been asked for the page
}

func notPresent(a Address) *Fault { return &Fault{Address: a, Cause: NotPresent} }

func (f *Fault) Error() string { return fmt.Sprintf("page fault at %#x: %s", f.Address, f.Cause) }

// Is makes a fault that is not final match [shader.ErrReplay].
func (f *Fault) Is(target error) bool { return f.replay && target == shader.ErrReplay }

// refusal returns why a mapping does not allow an access, or "".
func refusal(m *Mapping, access shader.Access) Cause {
	switch {
	case m == nil:
		return NotPresent
	case access&shader.Write != 0 && !m.Value.Writable:
		return ReadOnly
	case access&shader.Execute != 0 && !m.Value.Executable:
		return NoExecute
	}
	return ""
}

// find walks the page table for an access.
func (d *Device) find(a Address, access shader.Access) (*Mapping, error) {
	m := d.space.Find(a)
	cause := refusal(m, access)
	if cause == "" {
		return m, nil
	}
	fault := &Fault{Address: a, Cause: cause, Write: access&shader.Write != 0}
	if !d.XNACK {
		return nil, fault
	}
	m, fault.replay = d.space.Retry(fault)
	if m == nil {
		return nil, fault
	}
	fault.Cause = refusal(m, access)
	if fault.Cause != "" {
		return nil, fault
	}
	return m, nil
}

// peek returns up to n bytes at a, as memory holds them, and causes no fault.
func (d *Device) peek(a Address, n uint64) []byte {
	m := d.space.Find(a)
	if m == nil {
		return nil
	}
	return m.Value.Host(a).Bytes(min(n, uint64(m.End-a)))
}

// holds reports whether the buffer at a has n bytes from there on.
func (d *Device) holds(a Address, n uint64) bool {
	m := d.space.Find(a)
	return m != nil && (n <= uint64(m.End-a) || m.Value.Fragment && d.space.Find(a+Address(n-1)) != nil)
}

// vanished returns the fault for host memory that is mapped on the GPU and gone from
// this process. Only a [Table] leads to memory that a program can unmap.
func (d *Device) vanished(host hostmem.Addr) *Fault {
	if t, ok := d.space.(*Table); ok {
		return notPresent(t.addressOf(host))
	}
	return notPresent(Address(host))
}
