//go:build linux && cgo && (amd64 || arm64)

// Package latestart keeps a Go library's runtime from starting until its C code asks for that,
// through latestart.h. Import it for its effect.
//
// Go would start as the library is loaded: threads, signal handlers and a higher limit on
// descriptors, even in a program that never calls it. A forked child would have a runtime without
// threads, and those threads would take signals that the program means to block. So the first
// constructor takes the others out of the library's table, and go_start runs them.
package latestart

import "C"
