package kfd

import "io/fs"

// Addr is a virtual address. The CPU and the GPUs share one address space, but
// an Addr is never a Go pointer, and the CPU may have no access to it.
type Addr uint64

// FD is a descriptor that a [Driver] gave out. Only that driver can use it.
type FD int32

// NoFD stands for the descriptor of an anonymous mapping.
const NoFD FD = -1

// Request is an ioctl request number: direction, size, type and command.
type Request uint32

// Prot is the protection of a mapping, in Linux's PROT_ bits.
type Prot uint32

// MapFlags holds Linux's MAP_ bits.
type MapFlags uint32

// Advice is one of Linux's MADV_ values.
type Advice uint32

// A Driver is the operating system as the runtime sees it. The same bytes go to
// Linux or to a simulator, and no code above this interface asks which.
//
// Each method is one system call: it fails with a bare [syscall.Errno] and
// retries nothing. All are safe for concurrent use. A Driver must be
// comparable, and equal drivers must reach the same process state.
type Driver interface {
	// Open opens a device node for reading and writing, closed on exec.
	Open(path string) (FD, error)

	// Close closes a descriptor that Open or an ioctl returned.
	Close(fd FD) error

	// Ioctl passes arg, the bytes of the request's struct, to the device and
	// leaves the answer in it. It may block. Memory that the struct points to
	// stays in place until Ioctl returns.
	Ioctl(fd FD, request Request, arg []byte) error

	// Mmap maps length bytes of fd, or anonymous memory, into this process.
	Mmap(addr Addr, length uint64, prot Prot, flags MapFlags, fd FD, offset uint64) (Addr, error)

	// Munmap removes the mappings in a range.
	Munmap(addr Addr, length uint64) error

	// Madvise applies advice to a range.
	Madvise(addr Addr, length uint64, advice Advice) error

	// Topology returns the tree that Linux has at /sys/class/kfd/kfd/topology.
	Topology() fs.FS
}

// An Explainer is a [Driver] that knows more of a stopped queue than the kernel's interface can tell.
type Explainer interface {
	// ExplainStop returns the reason, or "" if the queue's error code says all.
	ExplainStop(QueueID) string
	// ExplainFault returns the instruction that has caused a GPU's page fault, or 0.
	ExplainFault(GPUID) Addr
}

// FaultingInstruction returns what an [Explainer] knows of a GPU's page fault, or 0.
func (p *Process) FaultingInstruction(gpu GPUID) Addr {
	if driver, ok := p.driver.(Explainer); ok {
		return driver.ExplainFault(gpu)
	}
	return 0
}
