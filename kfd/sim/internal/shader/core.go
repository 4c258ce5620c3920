// Package shader interprets AMD GPU machine code.
//
// An engine makes one [Core] for each GPU and one [Queue] for each hardware
// queue. For a dispatch packet it calls [Core.Start], then [Dispatch.Run] until
// that reports the end, then [Dispatch.Release].
//
// Package isa decodes an instruction, and packages alu and matrix know what it
// computes. This package binds the two, once for each address, into a function
// that works on a whole wave.
//
// A Core, its dispatches and their queues belong to one goroutine at a time. Within
// Run, a large grid is spread over the host's processors; see parallel.go.
// The functions that run for each instruction or lane are hidden from the race
// detector: they touch a wave's registers, which no other goroutine sees, and
// GPU memory, whose ordering is the kernel's business and not Go's.
package shader

import (
	"sync"
	"time"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/matrix"
)

// Core is the shader array of one GPU: its instruction caches, and the waves
// that dispatches borrow.
type Core struct {
	target *Target
	epoch  time.Time

	// The first SIMD is the calling goroutine's, and each other one a helper's.
	simds   []*simd
	peeking sync.Mutex // held for each call of [Memory.Peek]

	dispatches pool[Dispatch]
	groups     pool[group]
	waves      pool[wave]
}

// A simd is what one goroutine needs to run waves.
type simd struct {
	target *Target
	code   map[Address]*block
	firsts [64]*block // that turns have begun with, by address
	spans  spanCache
	unit   *unit // whose waves it is running beside those of others, or nil

	watching *watching // nil unless the core is watched

	// Working space for the instruction in progress.
	frame     alu.Frame
	sources   [4]workspace
	results   [2]result
	addresses [alu.Lanes]Address
	wide      wideWorkspace
	matrices  *matrix.Workspace
}

func newSIMD(t *Target) *simd {
	return &simd{target: t, code: map[Address]*block{}, wide: wideWorkspace{constants: map[uint64]*[2]register{}}}
}

// NewCore returns a core with an empty instruction cache. It is cheap.
func NewCore(t *Target) *Core {
	return &Core{target: t, epoch: time.Now(), simds: []*simd{newSIMD(t)}}
}

// NewWatchedCore returns a slower core, whose dispatches have [Counts] and can have a [Watcher].
// They never run in parallel.
func NewWatchedCore(t *Target) *Core {
	c := NewCore(t)
	c.simds[0].watching = new(watching)
	return c
}

// InvalidateCode empties the instruction caches. Until then, code that has been
// fetched once runs as it was, whatever memory holds.
func (c *Core) InvalidateCode() {
	for _, s := range c.simds {
		clear(s.code)
		clear(s.firsts[:])
		clear(s.wide.constants)
	}
}

// pool keeps a bounded number of values for reuse. They come back as they were left.
type pool[T any] struct{ free []*T }

func (p *pool[T]) get() *T {
	last := len(p.free) - 1
	if last < 0 {
		return new(T)
	}
	v := p.free[last]
	p.free[last], p.free = nil, p.free[:last]
	return v
}

func (p *pool[T]) put(v *T) {
	const limit = 512
	if len(p.free) < limit {
		p.free = append(p.free, v)
	}
}
