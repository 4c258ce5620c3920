package hsa

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/hsa/internal/hostcall"
	"github.com/rocgo/rocgo/internal/sourcemap"
	"github.com/rocgo/rocgo/kfd"
)

// An Executable is a code object placed at an address of one agent. The memory
// there stays the caller's. It and its kernels are safe for concurrent use.
type Executable struct {
	agent    *Agent
	kernels  []codeobj.Kernel // and nothing else of the object, which points into its file
	base     kfd.Addr
	size     uint64
	debug    []byte // the file, if it has lines
	heap     kfd.Addr
	formats  hostcall.Formats
	unloaded atomic.Bool
}

// Link relocates a code object for base, which is page-aligned and has room for
// the object's size. The caller stores the returned image there, with zeros after it up
// to that size, and has each queue run [ComputeQueue.InvalidateCode] before it runs one of the kernels.
func (a *Agent) Link(object *codeobj.Object, base kfd.Addr) (*Executable, []byte, error) {
	if err := a.start(); err != nil {
		return nil, nil, err
	}
	image, err := object.ShortImage(uint64(base))
	if err != nil {
		return nil, nil, err
	}
	return &Executable{
		agent: a, kernels: object.Kernels, base: base, size: object.Size(),
		debug: bytes.Clone(object.DebugFile()), formats: hostcall.ParseFormats(object.PrintfFormats),
	}, image, nil
}

// DebugFile returns a copy of [codeobj.Object.DebugFile], which the caller must not change.
func (e *Executable) DebugFile() []byte { return e.debug }

// SetHeap gives the address of the state of malloc to the kernels that are prepared afterwards.
func (e *Executable) SetHeap(addr kfd.Addr) { e.heap = addr }

// Invalidate makes [Kernel.Err] fail for all the executable's kernels, before
// its memory is given up.
func (e *Executable) Invalidate() { e.unloaded.Store(true) }

// A Kernel is a function of an executable, ready to be dispatched.
type Kernel struct {
	executable *Executable
	info       *codeobj.Kernel
	descriptor kfd.Addr
	hidden     []hiddenArg

	// The offsets of the hidden arguments that depend on the queue, or -1.
	queuePointer, hostcallPointer int
	// pointers are the hidden addresses that are the same for every launch.
	pointers       []hiddenPointer
	printsToBuffer bool
}

// Kernel prepares one of the code object's kernels, given by its index. The work
// is done here so that a dispatch has none.
func (e *Executable) Kernel(index int) (*Kernel, error) {
	if index < 0 || index >= len(e.kernels) {
		return nil, fmt.Errorf("there is no kernel %d among the code object's %d", index, len(e.kernels))
	}
	info := &e.kernels[index]
	k := &Kernel{executable: e, info: info, descriptor: e.base + kfd.Addr(info.Descriptor)}
	k.planHiddenArgs()
	return k, nil
}

// Info returns the kernel's metadata. The caller must not change it.
func (k *Kernel) Info() *codeobj.Kernel { return k.info }

// PrintsToBuffer reports whether each launch needs a [codeobj.HiddenPrintfBuffer].
func (k *Kernel) PrintsToBuffer() bool { return k.printsToBuffer }

// Contains reports whether an instruction is in the kernel's own code, and not in a function that it calls.
func (k *Kernel) Contains(pc kfd.Addr) bool {
	return uint64(pc-k.executable.base)-k.info.Entry < k.info.CodeSize
}

// SourceAt returns a text such as "scale.hip:12" for an instruction of the kernel's executable, or "".
func (k *Kernel) SourceAt(pc kfd.Addr) string {
	e := k.executable
	if offset := uint64(pc - e.base); offset < e.size {
		return sourcemap.New(e.debug).At(offset)
	}
	return ""
}

// Agent returns the GPU that the kernel is loaded on.
func (k *Kernel) Agent() *Agent { return k.executable.agent }

// Err returns [ErrUnloaded] once the kernel's code is gone.
func (k *Kernel) Err() error {
	if k.executable.unloaded.Load() {
		return unloadedError{k}
	}
	return nil
}

// unloadedError formats nothing until it is read, so that Err can be inlined.
type unloadedError struct{ kernel *Kernel }

func (e unloadedError) Error() string {
	return fmt.Sprintf("kernel %q: %v", e.kernel.info.Name, ErrUnloaded)
}

func (unloadedError) Unwrap() error { return ErrUnloaded }
