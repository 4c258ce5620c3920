// Package gpustub presents simulated GPUs to Linux's own amdgpu driver, as PCI devices
// of a QEMU guest. It serves cmd/gpuvm, is built for linux/amd64 only, and may change
// in any release.
//
// The stub is just enough of a GPU for the driver to bind: registers that are mostly
// plain storage, a VBIOS and firmware files with no code, the interrupt ring, a walker
// of the driver's page tables, and the firmware's scheduler. Packets and kernels run on
// the engines of kfd/sim, whose rules apply. There is no TLB, data cache or reset.
//
// The engine's lock guards a whole machine. Each GPU's connection has a goroutine that
// takes it for one access by the guest, and runs the driver's PM4 rings before it answers.
package gpustub
