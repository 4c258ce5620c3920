// Package vfiouser serves a PCI device to QEMU over a Unix socket, in the protocol of
// QEMU's docs/interop/vfio-user.rst. It is built on Linux only.
package vfiouser
