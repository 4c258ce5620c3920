// Package differential makes the same calls through AMD's HIP and through hipapi,
// each on a simulated machine, and compares what the kernel and the firmware are
// given. docs/internals/comparison.md explains every difference that it allows.
package differential
