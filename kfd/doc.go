// Package kfd speaks the ABI of Linux's AMD compute driver: the ioctls of
// /dev/kfd, the mappings that go with them, and the topology in sysfs. It knows
// nothing of what queues contain.
//
// Every system call goes through a [Driver], which a URI chooses. The driver
// "kfd" is the kernel; a package that provides another calls [Register].
//
// The kernel ties its state to the address space, not to a descriptor, and
// gives little of it back before the program exits. So [Open] returns one
// [Process] for each driver, [Process.AcquireGPU] returns one [GPU] for each
// device, and neither can be closed. Queues, allocations and events can be
// destroyed.
//
// Everything here is safe for concurrent use. The locks are taken in this
// order: the one for the process's modes, such as XNACK, then a GPU's, then the event page's. No lock is held across a wait.
package kfd
