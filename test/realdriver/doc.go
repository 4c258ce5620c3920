// Package realdriver holds the runtime, the simulated driver and AMD's HIP to Linux's own
// amdgpu driver, through cmd/gpuvm. Its long tests start the guests, and those named
// TestGuest run in them.
package realdriver
