// Package roc drives one GPU: it carves memory from large blocks, loads code,
// and turns commands into packets on a few shared hardware queues. It chooses
// the engine for each copy and places the cache fences between engines.
//
// A [VirtualGPU] submits the commands of one timeline, which knows their order and
// their progress. A fault ends all of a device's queues, and [Device.Reset] replaces them.
//
// Lock order: a timeline's lock, then one of ringPool.mu, computeRing.mu and copyEngine.mu,
// then Device.mu or heap.mu. No lock is held across a wait.
package roc
