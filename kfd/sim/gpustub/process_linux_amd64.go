package gpustub

import (
	"time"

	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
)

// A pasid names a process's address space. The driver's own has none.
type pasid uint16

// retryInterval is how often a fault that waits for its page is reported again.
const retryInterval = 20 * time.Millisecond

// A process is an address space of the guest on one GPU. It implements [gpu.AddressSpace].
type process struct {
	interrupts
	device     *gpu.Device
	root       entry
	trapMemory gpu.Address

	retried      map[gpu.Address]bool // the pages reported since retriedSince
	retriedSince time.Time
}

func newProcess(b *board, id pasid) (*process, error) {
	p := &process{interrupts: interrupts{board: b, pasid: id}, retried: map[gpu.Address]bool{}}
	var err error
	p.device, err = b.engine.NewDevice(gpu.DeviceConfig{Index: b.index, Model: b.model, Process: uint32(id), Space: p, Driver: p})
	return p, err
}

func (p *process) Find(a gpu.Address) *gpu.Mapping {
	e, size := p.board.walk(p.root, a)
	return p.board.mapping(a, e, size)
}

func (p *process) Retry(f *gpu.Fault) (*gpu.Mapping, bool) {
	if e, _ := p.board.walk(p.root, f.Address); e.has(entryValid | entryGivenUp) {
		return nil, false
	}
	if time.Since(p.retriedSince) > retryInterval {
		clear(p.retried)
		p.retriedSince = time.Now()
	}
	if page := f.Address &^ (gpu.PageBytes - 1); !p.retried[page] {
		p.retried[page] = true
		p.reportFault(f, true)
	}
	return nil, true
}

// TrapHandler reads the memory of the driver's own handler, to which SET_TRAP_HANDLER writes.
func (p *process) TrapHandler() (code, data gpu.Address) {
	words, err := readWords(p, p.trapMemory, 4)
	if err != nil {
		p.board.check(err)
		return 0, 0
	}
	return address(words), address(words[2:])
}
