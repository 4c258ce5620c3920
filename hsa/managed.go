package hsa

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/rocgo/rocgo/kfd"
)

// svmRange is ordinary pages that GPUs reach at the CPU's addresses, and that the
// kernel may move between them.
type svmRange struct {
	driver *kfd.Process
	addr   kfd.Addr
	size   uint64
	flags  kfd.SVMFlags
	access kfd.SVMAccess
	gpus   []kfd.GPUID
	owned  bool // the pages are the runtime's, and still there
	coarse bool // some have been made so
}

func (r *svmRange) isOnGPU(id kfd.GPUID) bool { return slices.Contains(r.gpus, id) }

func (r *svmRange) mapOnGPU(id kfd.GPUID) error {
	if r.isOnGPU(id) {
		return nil
	}
	flags := r.flags
	flags.Coherent = flags.Coherent && !r.coarse // a further GPU leaves the grain as it is
	err := r.driver.SetSVM(r.addr, r.size, kfd.SVMSet(flags), kfd.SVMGrant(id, r.access))
	if err == nil {
		r.gpus = append(r.gpus, id)
	}
	return shortage(err, r.size)
}

func (r *svmRange) setGrain(addr kfd.Addr, size uint64, fine bool) error {
	change := kfd.SVMSet
	if !fine {
		change, r.coarse = kfd.SVMClear, true
	}
	return r.driver.SetSVM(addr, size, change(kfd.SVMFlags{Coherent: true}))
}

func (r *svmRange) free() error {
	if !r.owned {
		return r.restoreGrain()
	}
	err := r.driver.Unreserve(r.addr, r.size)
	r.owned, r.coarse = err != nil, false
	return err
}

// restoreGrain is for the caller's pages, whose range outlives the block unless they are unmapped.
func (r *svmRange) restoreGrain() error {
	if !r.coarse {
		return nil
	}
	if err := r.setGrain(r.addr, r.size, true); err != nil && !errors.Is(err, syscall.EFAULT) {
		return err
	}
	r.coarse = false
	return nil
}

// hasSVM reports whether the kernel offers shared virtual memory on every GPU.
func (a *Agent) hasSVM() bool {
	return !slices.ContainsFunc(a.system.agents, func(other *Agent) bool { return !other.node.SVM })
}

// ReachesAllHostMemory reports whether kernels can use any address of the process,
// because the GPU retries a fault while the kernel maps the page.
func (a *Agent) ReachesAllHostMemory() (bool, error) {
	if !a.hasSVM() {
		return false, nil
	}
	return a.system.process.driver.XNACK()
}

// AllocateManaged returns zeroed memory for the CPU and every GPU. Where the
// kernel has SVM its pages can move to a GPU. Elsewhere it is [HostCoherent].
func (a *Agent) AllocateManaged(size uint64) (*Block, error) {
	if !a.hasSVM() {
		return a.Allocate(HostCoherent, size)
	}
	return a.newBlock(true, func(driver *kfd.Process) (*Block, error) {
		addr, pages, err := reserve(driver, max(size, 1), 0)
		if err != nil {
			return nil, err
		}
		r := &svmRange{driver: driver, addr: addr, size: pages, access: kfd.SVMAccessMoving, owned: true}
		r.flags = kfd.SVMFlags{HostAccess: true, Coherent: true}
		cpu, err := driver.MapAnonymous(addr, pages)
		if err != nil {
			return nil, errors.Join(shortage(err, size), r.free())
		}
		return &Block{backing: r, addr: addr, size: pages, cpu: cpu}, nil
	})
}

// A Hint tells the kernel where pages of managed memory should be. Some name a
// place: an agent, or nil for the host.
type Hint uint8

// The hints.
const (
	HintPrefetch     Hint = iota // move them to the place now
	HintPrefer                   // keep them at the place
	HintNoPreference             // undoes HintPrefer
	HintReadMostly
	HintNotReadMostly
	HintAccessInPlace // the agent uses them where they are
	HintAccessByMoving
)

// Hint applies a hint to the pages that a range of the block touches. It does
// nothing to a block whose pages cannot move.
func (b *Block) Hint(addr kfd.Addr, size uint64, hint Hint, place *Agent) error {
	r, ok := b.backing.(*svmRange)
	if !ok {
		return nil
	}
	location := kfd.SVMHost
	if place != nil {
		// The kernel knows only GPUs that the process has acquired.
		if err := place.start(); err != nil {
			return err
		}
		location = kfd.SVMLocation(place.node.GPUID)
	}
	var change kfd.SVMChange
	switch {
	case hint == HintPrefetch:
		change = kfd.SVMPrefetch(location)
	case hint == HintPrefer:
		change = kfd.SVMPrefer(location)
	case hint == HintNoPreference:
		change = kfd.SVMPrefer(kfd.SVMUndefined)
	case hint == HintReadMostly:
		change = kfd.SVMSet(kfd.SVMFlags{ReadMostly: true})
	case hint == HintNotReadMostly:
		change = kfd.SVMClear(kfd.SVMFlags{ReadMostly: true})
	case place == nil:
		return nil // the CPU always has access
	case hint == HintAccessInPlace:
		change = kfd.SVMGrant(place.node.GPUID, kfd.SVMAccessInPlace)
	default:
		change = kfd.SVMGrant(place.node.GPUID, kfd.SVMAccessMoving)
	}
	first, pages := wholePages(addr, size)
	return r.driver.SetSVM(first, pages, change)
}

// IsSVM reports whether the block is shared virtual memory, whose pages the kernel can
// change under running work.
func (b *Block) IsSVM() bool {
	_, ok := b.backing.(*svmRange)
	return ok
}

// SetGrain makes the pages that a range of managed or pinned memory touches fine-grained,
// like [HostCoherent], or else coarse-grained, like [HostNonCoherent]. Unless the block
// [Block.IsSVM], no work may use any of it meanwhile.
func (b *Block) SetGrain(addr kfd.Addr, size uint64, fine bool) error {
	first, pages := wholePages(addr, size)
	b.system.mu.Lock()
	defer b.system.mu.Unlock()
	switch r := b.backing.(type) {
	case *svmRange:
		return r.setGrain(first, pages, fine)
	case *userRange:
		return r.setGrain(first, first+kfd.Addr(pages), fine)
	}
	return fmt.Errorf("%w: memory of the driver's keeps the grain that it was made with", errors.ErrUnsupported)
}

// AllocateOrdinary returns zeroed host memory that no GPU sees, and whose pages
// cost nothing until they are touched.
func (a *Agent) AllocateOrdinary(size uint64) (*Block, error) {
	return a.newBlock(false, func(driver *kfd.Process) (*Block, error) {
		r, err := newAddresses(driver, size, 0)
		if err != nil {
			return nil, err
		}
		b := r.block()
		if b.cpu, err = driver.MapAnonymous(r.addr, r.size); err != nil {
			return nil, errors.Join(shortage(err, size), r.free())
		}
		return b, nil
	})
}
