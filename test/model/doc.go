// Package model runs random concurrent programs on the runtime, and holds their
// results to those of the same steps run one after the other on plain slices.
//
// A program orders two steps only if they touch the same memory, and then by one
// of the means that the API promises. So any ordering that the runtime fails to
// keep shows as a wrong byte, a violation in the simulator or a data race.
//
// TestGraphs builds or captures graphs for two GPUs, with children, memory nodes and events, and
// updates them between launches.
//
// TestMishaps adds broken commands, cancelled calls, faults and resets, on two GPUs. Its model
// knows which work must fail, which may, and which must not.
//
// For more programs than the sample:
//
//	go test -race ./test/model -programs 10000
package model
