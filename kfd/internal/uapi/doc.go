// Package uapi declares the part of Linux's user-space ABI that a compute
// runtime needs: the KFD ioctls, amdgpu's DRM queries and the mmap flags, as of
// Linux 6.12. It makes no system call.
//
// Constants keep the spelling of their header, and are untyped. A struct names
// its C twin. A field is named like its C twin without the underscores; where it
// is not, a "c" tag gives the C name. Tests hold all of it to a C compiler and
// to the BTF of real kernels.
package uapi
