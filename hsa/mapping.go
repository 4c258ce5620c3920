package hsa

import (
	"errors"
	"math/bits"
	"os"
	"slices"
	"syscall"

	"github.com/rocgo/rocgo/kfd"
)

const (
	hugePageSize = 2 << 20
	// maxMappingSize is the GPU's whole address space. It keeps sums of sizes
	// from overflowing.
	maxMappingSize = 1 << 47
)

// What the runtime's own buffers are made of.
var (
	vramFlags = kfd.MemFlags{Kind: kfd.MemVRAM, Writable: true}
	eopFlags  = kfd.MemFlags{Kind: kfd.MemVRAM, Writable: true, Executable: true}
	// Only both flags together bypass the L2 on every generation
	// (gmc_v9_0_get_coherence_flags, gmc_v12_0_get_vm_pte).
	uncachedFlags = kfd.MemFlags{Kind: kfd.MemGTT, Writable: true, Coherent: true, Uncached: true}
	// The command processor fetches rings and PM4 as instructions.
	controlFlags  = kfd.MemFlags{Kind: kfd.MemGTT, Writable: true, Coherent: true, Uncached: true, Executable: true}
	saveAreaFlags = kfd.MemFlags{Kind: kfd.MemGTT, Writable: true, Coherent: true, Executable: true}
)

var pageSize = uint64(os.Getpagesize())

// mapping is one buffer object of the driver, and its addresses.
type mapping struct {
	driver *kfd.Process
	gpu    *kfd.GPU // the owner
	addr   kfd.Addr
	size   uint64
	flags  kfd.MemFlags
	object kfd.Allocation
	cpu    kfd.Mapped // at addr; nil unless the CPU has needed it
	gpus   []kfd.GPUID
	slack  *mapping // in the addresses after size; see slackOf
	freed  bool
}

// newMapping allocates memory and maps it on gpu. Only GTT is sure to be zeroed.
func newMapping(driver *kfd.Process, gpu *kfd.GPU, size uint64, flags kfd.MemFlags) (*mapping, error) {
	m := &mapping{driver: driver, gpu: gpu, flags: flags}
	return m.create(size, m.allocate, func() (err error) {
		if flags.Kind == kfd.MemGTT {
			_, err = m.mapOnCPU()
		}
		return err
	}, m.mapOnOwner)
}

// create reserves the mapping's addresses, runs steps, and undoes all if one fails.
func (m *mapping) create(size uint64, steps ...func() error) (*mapping, error) {
	var err error
	if m.addr, m.size, err = reserve(m.driver, size, 0); err != nil {
		return nil, err
	}
	for _, step := range steps {
		if err := step(); err != nil {
			if errors.Is(err, syscall.ENOMEM) {
				err = &ShortageError{Size: size, VRAM: m.flags.Kind == kfd.MemVRAM, cause: err}
			}
			return nil, errors.Join(err, m.free())
		}
	}
	return m, nil
}

// reserve finds whole pages for size bytes, aligned to at least align.
func reserve(driver *kfd.Process, size, align uint64) (kfd.Addr, uint64, error) {
	if size > maxMappingSize {
		return 0, 0, &ShortageError{Size: size}
	}
	pages := alignUp(size, pageSize)
	// The page table can use fragments as large as the alignment.
	addr, err := driver.Reserve(pages, max(align, min(uint64(1)<<(bits.Len64(pages)-1), hugePageSize)))
	if err != nil || !processOf(driver).pages.holds(addr, pages) {
		return addr, pages, shortage(err, size)
	}
	// The program has unmapped pinned memory, whose addresses the GPUs still use. Keeping
	// these for the moment makes the system offer others.
	defer driver.Unreserve(addr, pages) //nolint:errcheck // A failure loses only addresses.
	return reserve(driver, size, align)
}

// shortage makes the driver's ENOMEM an ErrOutOfMemory.
func shortage(err error, size uint64) error {
	if errors.Is(err, syscall.ENOMEM) {
		return &ShortageError{Size: size, cause: err}
	}
	return err
}

func (m *mapping) block() *Block { return &Block{backing: m, addr: m.addr, size: m.size, cpu: m.cpu} }

func (m *mapping) allocate() (err error) {
	m.object, err = m.gpu.AllocMemory(m.addr, m.size, m.flags)
	return err
}

func (m *mapping) mapOnCPU() (cpu kfd.Mapped, err error) {
	if m.freed {
		return nil, ErrClosed
	}
	if m.cpu == nil {
		m.cpu, err = m.gpu.MapCPU(m.addr, m.size, m.object.MmapOffset)
	}
	return m.cpu, err
}

func (m *mapping) mapOnOwner() error { return m.mapOnGPU(m.gpu.ID()) }

func (m *mapping) isOnGPU(id kfd.GPUID) bool { return slices.Contains(m.gpus, id) }

func (m *mapping) mapOnGPU(id kfd.GPUID) error {
	if m.isOnGPU(id) {
		return nil
	}
	if m.slack != nil {
		if err := m.slack.mapOnGPU(id); err != nil {
			return err
		}
	}
	if err := m.driver.MapMemory(m.object.Handle, id); err != nil {
		return err
	}
	m.gpus = append(m.gpus, id)
	return nil
}

// free does nothing on nil. After an error it can be called again, and the
// address stays reserved for as long as a GPU may still have it.
func (m *mapping) free() error {
	if m == nil || m.freed {
		return nil
	}
	if err := m.freeObject(); err != nil {
		return err
	}
	reserved := m.size
	if m.slack != nil {
		if err := m.slack.freeObject(); err != nil {
			return err
		}
		reserved += m.slack.size
	}
	if err := m.driver.Unreserve(m.addr, reserved); err != nil {
		return err
	}
	m.freed = true
	return nil
}

func (m *mapping) freeObject() error {
	for len(m.gpus) > 0 {
		if err := m.driver.UnmapMemory(m.object.Handle, m.gpus[0]); err != nil {
			return err
		}
		m.gpus = m.gpus[1:]
	}
	if m.object.Handle != 0 {
		if err := m.driver.FreeMemory(m.object.Handle); err != nil {
			return err
		}
		m.object.Handle = 0
	}
	return nil
}

func alignUp(n, unit uint64) uint64 { return (n + unit - 1) / unit * unit }
