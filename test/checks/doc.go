// Package checks tests the simulator's checks and counts on kernels that have one bug each, and on sound ones.
package checks

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd -targets gfx90a,gfx942,gfx1030,gfx1100,gfx1201 testdata/bugs.hip -g
//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd -targets gfx90a,gfx942,gfx1030,gfx1100,gfx1201 testdata/sound.hip -g
