package gpustub

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/report"
)

var le = binary.LittleEndian

const vramBytes = 2 << 30

// A doorbell is an offset into the doorbell BAR, in 32-bit words.
type doorbell uint32

// A board is one GPU.
type board struct {
	*Machine
	index int

	configSpace [256]byte
	registers   map[register]uint32
	vramFile    *os.File
	vram        []byte
	ram         map[busAddress][]byte // the guest's
	msi         *os.File

	kernel    *kernelSpace
	pm4Rings  map[doorbell]*pm4Ring
	queues    map[doorbell]*gpu.Queue // that are on the hardware
	processes map[pasid]*process
	saved     map[gpu.Address]*userQueue // by the address of their MQD
}

func newBoard(m *Machine, index int) (*board, error) {
	b := &board{
		Machine: m, index: index,
		ram:       map[busAddress][]byte{},
		pm4Rings:  map[doorbell]*pm4Ring{},
		queues:    map[doorbell]*gpu.Queue{},
		processes: map[pasid]*process{},
		saved:     map[gpu.Address]*userQueue{},
	}
	var err error
	if b.kernel, err = newKernelSpace(b); err != nil {
		return nil, err
	}
	if err := b.makeVRAM(); err != nil {
		return nil, fmt.Errorf("the memory of GPU %d: %w", index, err)
	}
	b.resetConfigSpace()
	b.resetRegisters()
	copy(b.vram, vbios(m.model))
	if m.chip.blocks != nil {
		copy(b.vram[vramBytes-discoveryOffset:], discoveryTable(m.model, m.chip.blocks))
	}
	return b, nil
}

// makeVRAM makes a sparse file, which QEMU maps as the first BAR.
func (b *board) makeVRAM() error {
	fd, err := unix.MemfdCreate("vram", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	b.vramFile = os.NewFile(uintptr(fd), "vram")
	if err = b.vramFile.Truncate(vramBytes); err == nil {
		b.vram, err = mapFile(b.vramFile, 0, vramBytes)
	}
	if err != nil {
		b.vramFile.Close()
	}
	return err
}

func mapFile(f *os.File, offset, size uint64) ([]byte, error) {
	return unix.Mmap(int(f.Fd()), int64(offset), int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func (b *board) close() error {
	for _, q := range b.queues {
		q.Remove()
	}
	errs := []error{unix.Munmap(b.vram), b.vramFile.Close()}
	for _, ram := range b.ram {
		errs = append(errs, unix.Munmap(ram))
	}
	if b.msi != nil {
		errs = append(errs, b.msi.Close())
	}
	return errors.Join(errs...)
}

func (b *board) ring(d doorbell, value uint64) {
	if r := b.pm4Rings[d]; r != nil {
		b.check(r.run(value))
	} else if q := b.queues[d]; q != nil {
		q.Doorbell.Store(value)
		if q.Kind == gpu.DriverSDMA {
			q.Hurry()
		}
	}
	b.engine.Wake()
}

const ruleUnderstood report.Rule = "the driver may ask only for what the stub implements"

// check records why a request of the driver could not be carried out.
func (b *board) check(err error) {
	if err != nil {
		b.recorder.Add(report.Violation{Rule: string(ruleUnderstood), Detail: err.Error(), Queue: fmt.Sprint("GPU ", b.index)})
	}
}

// pair joins a low word and the high word that follows it.
func pair(words []uint32) uint64 { return uint64(words[0]) | uint64(words[1])<<32 }

func address(words []uint32) gpu.Address { return gpu.Address(pair(words)) }
