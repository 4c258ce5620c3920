package hsa

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/rocgo/rocgo/internal/ordered"
	"github.com/rocgo/rocgo/kfd"
)

// userPages has the process's ordinary pages that GPUs reach, as user pointers, at the
// CPU's addresses. Shared virtual memory would do the same, but not every kernel has it,
// and its ranges cannot be taken back: each later change to their pages stops all queues.
//
// An address can be mapped only once, so ranges that meet share the pieces that they have
// in common. The lock comes after that of a system.
type userPages struct {
	mu     sync.Mutex
	pieces ordered.Map[kfd.Addr, piece]
}

// A piece is one user pointer. It lasts until its last holder is freed.
type piece struct {
	mapping
	holders []*userRange
}

func (p *piece) end() kfd.Addr { return p.addr + kfd.Addr(p.size) }

func newUserPages() userPages { return userPages{pieces: ordered.NewMap[kfd.Addr, piece]()} }

// within returns the pieces that a range touches, in order.
func (u *userPages) within(start, end kfd.Addr) (found []*piece) {
	for p := u.pieces.AtOrBelow(end - 1); p != nil && p.end() > start; p = u.pieces.AtOrBelow(p.addr - 1) {
		found = append(found, p)
	}
	slices.Reverse(found)
	return found
}

func (u *userPages) holds(addr kfd.Addr, size uint64) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.within(addr, addr+kfd.Addr(size))) > 0
}

// userRange is whole pages of userPages, as the backing of a block.
type userRange struct {
	pages      *userPages
	driver     *kfd.Process
	gpu        *kfd.GPU
	start, end kfd.Addr
	gpus       []kfd.GPUID

	own    *addresses     // if the pages are the runtime's
	pinner runtime.Pinner // if they are the caller's
	alias  *mapping       // all of them elsewhere, if the pieces will not do
}

func (a *Agent) newUserRange(addr kfd.Addr, size uint64) *userRange {
	p := a.system.process
	return &userRange{pages: &p.pages, driver: p.driver, gpu: a.gpu.GPU, start: addr, end: addr + kfd.Addr(size)}
}

// register takes a hold on all the range's pages, and reports whether their pieces have
// its flags and lie within it. Only the pages from innerStart to innerEnd are wholly the
// caller's. Each of the others is a piece by itself, for a neighbour to share.
func (r *userRange) register(flags kfd.MemFlags, innerStart, innerEnd kfd.Addr) (fits bool, err error) {
	r.pages.mu.Lock()
	defer r.pages.mu.Unlock()
	fill := func(start, end kfd.Addr) {
		r.addPiece(start, min(end, innerStart), flags)
		r.addPiece(max(start, innerStart), min(end, innerEnd), flags)
		r.addPiece(max(start, innerStart, innerEnd), end, flags)
	}
	fits, next := true, r.start
	for _, p := range r.pages.within(r.start, r.end) {
		fill(next, p.addr)
		p.holders, next = append(p.holders, r), p.end()
		fits = fits && p.flags == flags && r.start <= p.addr && p.end() <= r.end
	}
	fill(next, r.end)
	return fits, r.complete()
}

func (r *userRange) addPiece(start, end kfd.Addr, flags kfd.MemFlags) {
	if start < end {
		m := mapping{driver: r.driver, gpu: r.gpu, addr: start, size: uint64(end - start), flags: flags}
		r.pages.pieces.Set(start, &piece{m, []*userRange{r}})
	}
}

// complete tells the driver whatever it has not been told of the range's pieces.
func (r *userRange) complete(gpus ...kfd.GPUID) (err error) {
	for _, p := range r.pages.within(r.start, r.end) {
		if p.object.Handle == 0 {
			if p.object.Handle, err = p.gpu.AllocUserMemory(p.addr, p.size, p.addr, p.flags); err != nil {
				return shortage(err, p.size)
			}
		}
		for _, id := range gpus {
			if err := p.mapOnGPU(id); err != nil {
				return shortage(err, p.size)
			}
		}
	}
	return nil
}

func (r *userRange) isOnGPU(id kfd.GPUID) bool { return slices.Contains(r.gpus, id) }

func (r *userRange) mapOnGPU(id kfd.GPUID) error {
	if r.isOnGPU(id) {
		return nil
	}
	if r.alias != nil {
		if err := r.alias.mapOnGPU(id); err != nil {
			return err
		}
	}
	r.pages.mu.Lock()
	defer r.pages.mu.Unlock()
	if err := r.complete(id); err != nil {
		return err
	}
	r.gpus = append(r.gpus, id)
	return nil
}

// setGrain registers whole pages anew. Meanwhile no GPU has any of the range.
func (r *userRange) setGrain(start, end kfd.Addr, fine bool) error {
	r.pages.mu.Lock()
	defer r.pages.mu.Unlock()
	pieces := slices.DeleteFunc(r.pages.within(start, end), func(p *piece) bool { return p.flags.Coherent == fine })
	if r.alias != nil || slices.ContainsFunc(pieces, func(p *piece) bool { return len(p.holders) > 1 }) {
		return fmt.Errorf("%w: the memory has pages in common with other pinned memory", errors.ErrUnsupported)
	}
	for _, p := range pieces {
		if err := p.freeObject(); err != nil {
			return errors.Join(err, r.complete(r.gpus...))
		}
		changed := p.flags
		changed.Coherent, changed.Uncached = fine, fine
		r.pages.pieces.Delete(p.addr)
		r.addPiece(p.addr, start, p.flags)
		r.addPiece(max(p.addr, start), min(p.end(), end), changed)
		r.addPiece(end, p.end(), p.flags)
	}
	return r.complete(r.gpus...)
}

// free has the kernel let go first: it stops all queues when a registered page is
// unmapped, or the Go runtime returns one to the system.
func (r *userRange) free() error {
	if err := errors.Join(r.alias.free(), r.release()); err != nil {
		return err
	}
	r.pinner.Unpin()
	if r.own == nil {
		return nil
	}
	return r.own.free()
}

func (r *userRange) release() error {
	r.pages.mu.Lock()
	defer r.pages.mu.Unlock()
	for _, p := range r.pages.within(r.start, r.end) {
		if len(p.holders) == 1 && p.holders[0] == r {
			if err := p.freeObject(); err != nil {
				return err
			}
			r.pages.pieces.Delete(p.addr)
		}
		p.holders = slices.DeleteFunc(p.holders, func(holder *userRange) bool { return holder == r })
	}
	return nil
}
