// Package graph is the one model of graphs, behind both package hipapi and the C library. Programs
// use it through hipapi: its own names may change.
//
// A [Graph] has typed nodes, each with its device, and keeps child graphs as children. [Captures]
// builds graphs from what streams are given, and an arena lets their allocations share memory.
// An [Exec] is a graph laid out as a command buffer, with a plan of what its launches allocate and free.
//
// # Locks
//
// All methods are safe for concurrent use. A graph and its children have one lock. The order is
// Exec.launching, timeshare.mu, Exec.mu or Captures.mu, the graph's lock, and Block.mu. Only the
// first two are held while a launch is enqueued, and none while a launch waits for held commands,
// so a host node can use its own executable.
package graph
