//go:build linux && cgo && (amd64 || arm64)

// Libamdhip64 is rocgo as a C library with the ABI of HIP. Command hiplib builds it for HIP 6 and 7,
// and this as one file for HIP 6:
//
//	go build -buildmode=c-shared -o libamdhip64.so ./cmd/libamdhip64
//
// docs/reference/hip-compatibility.md says how it differs from AMD's.
//
// functions.txt is the table of functions. Each entry point that is generated from
// it puts its arguments in a struct and crosses into Go once, with the calling
// thread's state. Package internal/hip translates the call to hipapi.
// Go starts at the first call that needs it.
package main

import (
	_ "github.com/rocgo/rocgo/cmd/internal/latestart"
	_ "github.com/rocgo/rocgo/kfd/libc"
	_ "github.com/rocgo/rocgo/kfd/sim"
)

//go:generate go run ./internal/generate

func main() {}
