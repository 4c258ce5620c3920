package kernel

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// A backing is memory that the driver owns. It is a memfd, which is sparse, can
// be mapped many times, and serves as a dma-buf in other processes too. Its name
// tells them what it is.
type backing struct {
	fd     int
	node   inode
	size   uint64
	view   hostmem.Addr // the driver's own mapping, through which the GPUs reach it
	owner  *device
	flags  allocFlags
	offset uint64 // for mmap
	tiling uint64 // as a graphics driver has described it
	users  int
	// allowed counts the handles by which each render node may map it.
	allowed map[*file]int
}

const backingName = "kfdsim:gpu=%d:flags=%x"

func (p *Process) newBacking(owner *device, size uint64, flags allocFlags) (*backing, error) {
	fd, err := unix.MemfdCreate(fmt.Sprintf(backingName, owner.id, uint32(flags)), unix.MFD_CLOEXEC)
	if err != nil {
		return nil, unix.ENOMEM
	}
	if unix.Ftruncate(fd, int64(size)) != nil {
		unix.Close(fd)
		return nil, unix.ENOMEM
	}
	return p.adopt(fd, owner, flags)
}

// adopt makes a backing of a memfd, which it owns from then on.
func (p *Process) adopt(fd int, owner *device, flags allocFlags) (*backing, error) {
	node, size, err := inodeOf(fd)
	var view hostmem.Addr
	if err == nil {
		view, err = mmap(0, uint64(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_NORESERVE, fd, 0)
	}
	if err != nil {
		unix.Close(fd)
		return nil, unix.ENOMEM
	}
	b := &backing{fd: fd, node: node, size: uint64(size), view: view, owner: owner, flags: flags, offset: p.nextOffset, users: 1}
	p.nextOffset += b.size
	p.backings[node] = b
	p.offsets.Set(b.offset, b.offset+b.size, b)
	if b.counts() {
		*p.usage(owner, flags) += b.size
	}
	return b, nil
}

func (b *backing) counts() bool {
	return b.flags.any(flagVRAM | flagGTT)
}

func (b *backing) allow(f *file, handles int) {
	if b.allowed == nil {
		b.allowed = map[*file]int{}
	}
	b.allowed[f] += handles
}

// importBacking returns the memory behind a dma-buf, with one more user.
func (p *Process) importBacking(fd int) (*backing, error) {
	node, _, err := inodeOf(fd)
	if err != nil {
		return nil, err
	}
	if b := p.backings[node]; b != nil {
		b.users++
		return b, nil
	}
	var id, flags uint32
	name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	if err == nil {
		_, err = fmt.Sscanf(name, "/memfd:"+backingName, &id, &flags)
	}
	if err != nil || p.device(id) == nil {
		return nil, unix.EINVAL
	}
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, unix.ENOMEM
	}
	return p.adopt(own, p.device(id), allocFlags(flags))
}

// export returns a dma-buf descriptor.
func (p *Process) export(b *backing, flags uint32) (uint32, error) {
	command := unix.F_DUPFD
	if flags&unix.O_CLOEXEC != 0 {
		command = unix.F_DUPFD_CLOEXEC
	} else if p.config.StrictMappings {
		p.violate(ruleFork, nil, "a dma-buf was exported without O_CLOEXEC")
	}
	fd, err := unix.FcntlInt(uintptr(b.fd), command, 0)
	if err != nil {
		return 0, err
	}
	return uint32(fd), p.files.give(fd, nil)
}

// release drops one user. CPU mappings and dma-bufs keep the bytes alive by themselves.
func (p *Process) release(b *backing) {
	b.users--
	if b.users > 0 {
		return
	}
	if b.counts() {
		*p.usage(b.owner, b.flags) -= b.size
	}
	p.engine.Forget(b.view, b.view+hostmem.Addr(b.size))
	p.offsets.Delete(b.offset, b.offset+b.size)
	delete(p.backings, b.node)
	b.close()
}

func (b *backing) close() {
	_ = munmap(b.view, b.size) // It cannot fail on a whole mapping.
	unix.Close(b.fd)
}

// lazily returns a page of the driver's own, which it makes on first use.
func (p *Process) lazily(slot **backing, owner *device, size uint64) (*backing, error) {
	var err error
	if *slot == nil {
		*slot, err = p.newBacking(owner, size, 0)
	}
	return *slot, err
}
