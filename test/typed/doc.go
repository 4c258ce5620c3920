// Package typed tests the Go files that "gpucc -go" writes, and kernels that use HIP's own headers.
package typed

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -go -zstd -targets gfx9-4-generic,gfx11-generic -o shapes.co testdata/shapes.hip
