// Package hipapi runs kernels on AMD GPUs, with the meaning that HIP gives its
// calls. It needs no cgo and no ROCm: only Linux's amdgpu driver.
//
// [Open] returns a [Runtime], which has a [Device] for each GPU. A device
// allocates memory, loads a [Module] of kernels, and makes each [Stream] that
// runs them. [Buffer] is the typed way to hold device memory.
//
// With no GPU, import package kfd/sim for its side effect, and set the environment
// variable ROCGO_DRIVER to sim://.
//
// There is no current device, no last error and no locked thread: every handle
// is safe to use from any goroutine. A handle that is nil, destroyed or of a
// closed runtime gives an error.
//
// Every error is an [*Error] with one of HIP's codes, so that
// errors.Is(err, ErrOutOfMemory) works. Where a kernel did wrong it also holds a
// [*FaultError]. A context ends a wait, never the GPU's work. A call that waits
// and takes none, such as [Device.HostUnregister], has nothing to wait for after a
// [Device.Synchronize].
//
// # The source
//
// Each file is named after its subject:
//
//	runtime*, device*  opening, options, properties, peers and faults
//	memory*            pointers, and each kind of allocation; internal/pointers finds them
//	stream*            order, launches, copies and events
//	graph*             the public form of package graph, which has the model
//	module*            code, kernels and their arguments
//
// Each call runs on its caller's goroutine, down to the doorbell. A lock here guards one handle or
// table, and comes before those of packages graph and amd. A device's bundles come before a module.
package hipapi
