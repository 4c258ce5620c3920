package hsa

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"

	"github.com/rocgo/rocgo/kfd"
)

// A Block is memory that the driver knows as one piece. Making one costs several
// system calls, so callers carve small pieces from large blocks.
//
// Whoever made it ends it with [Block.Free], or leaves it to [System.Close]. Its
// methods are safe for concurrent use.
type Block struct {
	system   *System
	agent    *Agent // that made it
	backing  backing
	addr     kfd.Addr
	size     uint64
	cpu      kfd.Mapped
	exported atomic.Bool
	// everywhere says that it is mapped on every agent in use.
	everywhere bool
}

// backing is what lies behind a block. The system's lock guards it.
type backing interface {
	mapOnGPU(kfd.GPUID) error
	isOnGPU(kfd.GPUID) bool
	// free can be called again after an error, and after success.
	free() error
}

// newBlock adds what create returns to the system.
func (a *Agent) newBlock(everywhere bool, create func(*kfd.Process) (*Block, error)) (*Block, error) {
	if err := a.Enter(); err != nil {
		return nil, err
	}
	defer a.Leave()
	if err := a.start(); err != nil {
		return nil, err
	}
	s := a.system
	b, err := create(s.process.driver)
	if err != nil {
		return nil, err
	}
	b.system, b.agent, b.everywhere = s, a, everywhere
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blocks[b] = struct{}{}
	if everywhere {
		for _, other := range s.active {
			if err := b.mapOn(other); err != nil {
				return nil, errors.Join(err, b.release())
			}
		}
	}
	return b, nil
}

// Addr returns the block's address on the GPUs. The CPU's is the same, except for
// pinned memory that overlaps other.
func (b *Block) Addr() kfd.Addr { return b.addr }

// Size returns the block's size: whole pages, except for pinned memory.
func (b *Block) Size() uint64 { return b.size }

// Bytes returns the CPU's view of host memory, which dies with the block, or nil.
func (b *Block) Bytes() kfd.Mapped { return b.cpu }

// Window returns the CPU's view of VRAM, which lasts as long as the block, or nil
// if the BAR is small or the memory is another's. Reading it is very slow, and
// stores need [Block.FlushWindow].
func (b *Block) Window() (kfd.Mapped, error) {
	b.system.mu.Lock()
	defer b.system.mu.Unlock()
	if m, ok := b.backing.(*mapping); ok && m.flags.Public {
		return m.mapOnCPU()
	}
	return nil, nil
}

// FlushWindow brings the CPU's stores to a range of [Block.Window] into VRAM. The
// range is not empty, and the caller is between [Agent.Enter] and Leave.
func (b *Block) FlushWindow(offset, size uint64) error {
	window, err := b.Window()
	if window == nil {
		return err
	}
	last := int((offset + size - 1) &^ 3)
	if size >= 8 {
		last -= 4 // a word that is all the caller's, so that it can be written again
		kfd.StoreFence()
		awaitStores(window, last, window.Load32(last))
	} else {
		kfd.FullFence()
		window.Load32(last)
	}
	return b.flushHDP(window, last)
}

// Store writes to [Block.Window] and flushes that, with a read less than [Block.FlushWindow] takes.
func (b *Block) Store(offset uint64, data []byte) error {
	window, err := b.Window()
	if window == nil {
		return cmp.Or(err, errors.ErrUnsupported)
	}
	size := uint64(copy(window[offset:][:len(data)], data))
	if size < 8 {
		return b.FlushWindow(offset, size)
	}
	last := (offset+size)&^3 - 4
	awaitStores(window, int(last), binary.LittleEndian.Uint32(data[last-offset:]))
	return b.flushHDP(window, int(last))
}

// flushHDP follows a read of a word of the window.
func (b *Block) flushHDP(window kfd.Mapped, last int) error {
	// ROCclr trusts the read alone only on gfx90a and gfx942 (setKernelArgImpl). It is all
	// that is left on a machine without the register.
	if b.agent.xgmiCPU {
		return nil
	}
	if err := b.agent.gpu.FlushHDP(); err != nil {
		return err
	}
	window.Load32(last)
	return nil
}

// CanReach reports whether the topology lets the agent map a peer's VRAM: over
// xGMI, or over PCIe through a large BAR (kfd_mem_attach).
func (a *Agent) CanReach(peer *Agent) bool {
	_, visible := peer.node.VRAM()
	sameHive := a.node.HiveID != 0 && a.node.HiveID == peer.node.HiveID
	for _, link := range a.node.Links {
		if link.To == peer.node.Index && !link.NoPeerDMA {
			return sameHive || visible
		}
	}
	return false
}

// Share maps the block on another agent for the rest of its life. It fails with
// [ErrNoPeerAccess] where the machine has no path between the two.
func (b *Block) Share(peer *Agent) error {
	if err := peer.Enter(); err != nil {
		return err
	}
	defer peer.Leave()
	if peer.isLost() {
		return nil
	}
	if err := peer.start(); err != nil {
		return err
	}
	b.system.mu.Lock()
	defer b.system.mu.Unlock()
	return noPath(b.mapOn(peer))
}

// noPath explains the driver's refusal to map one GPU's memory on another.
func noPath(err error) error {
	if errors.Is(err, syscall.EINVAL) {
		return fmt.Errorf("%w: %w", ErrNoPeerAccess, err)
	}
	return err
}

// MappedOn reports whether an agent can reach the block.
func (b *Block) MappedOn(a *Agent) bool {
	b.system.mu.Lock()
	defer b.system.mu.Unlock()
	return b.everywhere || b.backing.isOnGPU(a.node.GPUID)
}

// mapOn leaves out a GPU that is lost: it runs nothing more, and its page tables may be gone.
func (b *Block) mapOn(a *Agent) error {
	if a.isLost() {
		return nil
	}
	return b.backing.mapOnGPU(a.node.GPUID)
}

// forHostMemory returns the agent through which the driver is asked for memory of the whole
// system: this one, unless it is lost.
func (a *Agent) forHostMemory() *Agent {
	if !a.isLost() {
		return a
	}
	for _, other := range a.system.agents {
		if other.started.Load() && !other.isLost() {
			return other
		}
	}
	return a
}

// Free returns the block to the driver. No queued work may use it any more. It
// is safe to repeat, and on nil. A refusal is left for [System.RetryReleases] to report.
func (b *Block) Free() error {
	if b == nil {
		return nil
	}
	return b.system.discard(func() error {
		b.system.mu.Lock()
		defer b.system.mu.Unlock()
		return b.release()
	})
}

// release leaves a block that resists on the list, for Close to try again.
func (b *Block) release() error {
	b.everywhere = false
	if err := b.backing.free(); err != nil {
		return err
	}
	delete(b.system.blocks, b)
	return nil
}

func freeAll(blocks ...*Block) error {
	var errs []error
	for _, b := range blocks {
		errs = append(errs, b.Free())
	}
	return errors.Join(errs...)
}
