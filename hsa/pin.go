package hsa

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/rocgo/rocgo/kfd"
)

// Pin lets every GPU reach ordinary memory, which is not empty, past its caches and at
// the CPU's address. The memory must stay mapped until the block is freed. Ranges may
// overlap. The block then has an address of its own, unless they end alike and have the
// same flags.
//
// The kernel takes only pages that the CPU can write, and others give
// [ErrNotPinnable]. With readOnly, kernels must not write the memory, and such pages
// work too where the kernel has SVM.
func (a *Agent) Pin(host []byte, readOnly bool) (*Block, error) {
	return a.pin(host, kfd.MemFlags{Writable: !readOnly, Coherent: true, Uncached: true})
}

// PinCoarseGrained is like [Agent.Pin], but GPUs cache the memory as they do [HostNonCoherent].
func (a *Agent) PinCoarseGrained(host []byte, readOnly bool) (*Block, error) {
	return a.pin(host, kfd.MemFlags{Writable: !readOnly})
}

func (a *Agent) pin(host []byte, flags kfd.MemFlags) (*Block, error) {
	start := kfd.Mapped(host).Addr()
	first, size := wholePages(start, uint64(len(host)))
	return a.newBlock(true, func(driver *kfd.Process) (*Block, error) {
		xnack, err := a.ReachesAllHostMemory()
		if err != nil {
			return nil, err
		}
		if xnack {
			err = a.checkWritable(first, size)
		} else {
			var b *Block
			if b, err = a.pinAsUserPointer(host, flags); err == nil {
				return b, nil
			}
		}

		// SVM ranges last until the memory is unmapped. So they are made only where user pointers
		// fail, and with XNACK, where losing a page stops no queue.
		shared := &svmRange{driver: driver, addr: first, size: size, access: kfd.SVMAccessInPlace, flags: kfd.SVMFlags{Coherent: true}}
		switch {
		case errors.Is(err, syscall.EADDRINUSE):
			err = shared.checkAccess(!flags.Writable) // a GPU's fault or an earlier Pin has made them SVM
		case !errors.Is(err, syscall.EFAULT) && !errors.Is(err, syscall.EPERM):
		case !flags.Writable && a.hasSVM():
			shared.flags.ReadOnly, err = true, nil
		default:
			err = notPinnable(err)
		}
		if err != nil {
			return nil, err
		}
		if err = shared.mapOnGPU(a.node.GPUID); errors.Is(err, syscall.EFAULT) {
			return nil, notPinnable(err)
		}
		if err == nil && !flags.Coherent {
			err = shared.setGrain(first, size, false)
		}
		return &Block{backing: shared, addr: start, size: uint64(len(host)), cpu: host}, err
	})
}

// wholePages returns the pages that a range touches.
func wholePages(addr kfd.Addr, size uint64) (kfd.Addr, uint64) {
	offset := uint64(addr) % pageSize
	return addr - kfd.Addr(offset), alignUp(offset+size, pageSize)
}

func (a *Agent) pinAsUserPointer(host []byte, flags kfd.MemFlags) (*Block, error) {
	start, size := kfd.Mapped(host).Addr(), uint64(len(host))
	first, pages := wholePages(start, size)
	r := a.newUserRange(first, pages)
	fits, err := false, error(nil)
	if vm := a.gpu.Apertures(); vm.VM <= r.start && r.end-1 <= vm.VMLimit {
		fits, err = r.register(flags, kfd.Addr(alignUp(uint64(start), pageSize)), (start+kfd.Addr(size))&^kfd.Addr(pageSize-1))
	}
	if err == nil && !fits {
		r.alias, err = a.newAlias(first, pages, flags)
	}
	if err != nil {
		return nil, errors.Join(err, r.free())
	}
	r.pinner.Pin(&host[0])
	if r.alias != nil {
		start += r.alias.addr - first
	}
	return &Block{backing: r, addr: start, size: size, cpu: host}, nil
}

// newAlias registers whole pages at GPU addresses of their own.
func (a *Agent) newAlias(first kfd.Addr, size uint64, flags kfd.MemFlags) (*mapping, error) {
	m := &mapping{driver: a.system.process.driver, gpu: a.gpu.GPU, flags: flags}
	return m.create(size, func() (err error) {
		m.object.Handle, err = m.gpu.AllocUserMemory(m.addr, size, first, flags)
		return err
	})
}

// checkWritable asks the driver, which takes no other pages as a user pointer. It does not
// keep them so, since a GPU cannot then fault them in (svm_range_create_unregistered_range).
func (a *Agent) checkWritable(first kfd.Addr, size uint64) error {
	m, err := a.newAlias(first, size, kfd.MemFlags{Writable: true})
	return errors.Join(err, m.free())
}

// checkAccess refuses to write pages that an earlier Pin has found read-only.
func (r *svmRange) checkAccess(readOnly bool) error {
	state, err := r.driver.SVM(r.addr, r.size)
	if err == nil && state.Flags.ReadOnly && !readOnly {
		return notPinnable(syscall.EPERM)
	}
	return err
}

func notPinnable(cause error) error {
	return fmt.Errorf("%w: it is read-only, or not ordinary memory: %w", ErrNotPinnable, cause)
}
