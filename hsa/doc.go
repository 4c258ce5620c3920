// Package hsa gives a GPU's own building blocks: agents, memory, signals,
// compute and copy queues, and loaded code. It knows the formats that the
// firmware reads, and nothing of streams.
//
// An agent gets no memory and no queue until it is first used. From then on one goroutine per
// process sleeps in the driver, wakes those who wait for signals, answers the
// firmware's requests for scratch memory and receives faults. A fault ends the agent's
// [Domain], and so every wait for its signals, and stays as [Agent.Err] until [Agent.Reset].
//
// A queue has one writer at a time, which the caller arranges. No method blocks
// unless it takes a context.
//
// Lock order: Agent.startMu, process.mu, monitor.mu, scratch.mu, System.mu. The
// other locks are leaves.
package hsa
