package hsa

import (
	"errors"

	"github.com/rocgo/rocgo/kfd"
)

// ROCr rounds VRAM up to blocks of 2 MiB (BlockAllocator::alloc), and kernels of rocBLAS and
// hipBLASLt count on it: they read past the ends of their matrices. Rounding up here too would
// cost an inference loop a third more memory. So where it would add over an eighth, the slack
// is only addresses, and behind all such slack lie the same ordinary pages.

// slackOf returns the bytes that may be touched after VRAM of some size. Up to half a
// huge page there are none, as there are none after the last buffer of one of ROCr's blocks.
func slackOf(size uint64) uint64 {
	if size <= hugePageSize/2 || size > maxMappingSize {
		return 0
	}
	return alignUp(size, hugePageSize) - alignUp(size, pageSize)
}

func (a *Agent) allocateVRAM(size uint64, flags kfd.MemFlags) (*Block, error) {
	if rounded := alignUp(size, hugePageSize); slackOf(size) > 0 && rounded-size <= size/8 {
		size = rounded
	}
	return a.newBlock(false, func(driver *kfd.Process) (*Block, error) {
		m := &mapping{driver: driver, gpu: a.gpu.GPU, flags: flags}
		if err := a.createWithSlack(m, max(size, 1), m.allocate, m.mapOnOwner); err != nil {
			return nil, err
		}
		return m.block(), nil
	})
}

// createWithSlack is like [mapping.create], with a step that makes the object and one that maps it.
func (a *Agent) createWithSlack(m *mapping, size uint64, allocate, mapOnGPU func() error) error {
	slack := slackOf(size)
	_, err := m.create(size+slack, func() error {
		if slack > 0 {
			m.size -= slack
			m.slack = &mapping{driver: m.driver, gpu: a.gpu.GPU, addr: m.addr + kfd.Addr(m.size), size: slack}
		}
		return allocate()
	}, func() error { return a.backSlack(m.slack) }, mapOnGPU)
	return err
}

func (a *Agent) backSlack(slack *mapping) error {
	if slack == nil {
		return nil
	}
	pages, err := a.slackPages()
	if err == nil {
		slack.object.Handle, err = slack.gpu.AllocUserMemory(slack.addr, slack.size, pages, kfd.MemFlags{Writable: true})
	}
	return err
}

// slackPages makes the system's pages on first use.
func (a *Agent) slackPages() (kfd.Addr, error) {
	s := a.system
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slack != nil {
		return s.slack.addr, nil
	}
	pages, err := newAddresses(s.process.driver, hugePageSize, 0)
	if err != nil {
		return 0, err
	}
	if _, err := s.process.driver.MapShared(pages.addr, pages.size, a.numaNode); err != nil {
		return 0, errors.Join(err, pages.free())
	}
	s.slack = pages
	return pages.addr, nil
}

// Slack returns the bytes after the block that are mapped, and hold nothing.
func (b *Block) Slack() uint64 {
	if m, ok := b.backing.(*mapping); ok && m.slack != nil {
		return m.slack.size
	}
	return 0
}
