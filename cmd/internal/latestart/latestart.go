//go:build linux && cgo && (amd64 || arm64)

// Package latestart makes a Go library a good guest of a C program, whose C code uses it through
// latestart.h. Import it for its effect.
//
// Go would start as the library is loaded: threads, signal handlers and a higher limit on
// descriptors, even in a program that never calls it. A forked child would have a runtime without
// threads, and those threads would take signals that the program means to block. So the first
// constructor takes the others out of the library's table, and go_start runs them. signals.c then
// keeps the program's signals and Go's stacks apart.
package latestart

// #cgo LDFLAGS: -ldl
import "C"

// rocgoGrowStack gives the calling thread's goroutine a stack of 1 MiB, whose pages cost nothing
// until they are touched.
//
//export rocgoGrowStack
func rocgoGrowStack() { withLargeFrame(false) }

// The compiler would move one variable of that size to the heap.
//
//go:noinline
func withLargeFrame(touch bool) {
	if touch {
		var a, b, c, d, e, f, g, h [96 << 10]byte
		use(a[:], b[:], c[:], d[:], e[:], f[:], g[:], h[:])
	}
}

//go:noinline
func use(...[]byte) {}
