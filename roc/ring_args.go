package roc

import (
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/roc/timeline"
)

const (
	argChunks    = 8
	argChunkSize = 2 * codeobj.MaxArgSize
	// argGap follows each kernel's arguments, since a scalar load may read past the last one.
	argGap = 64
)

// ringArgs is the space for a ring's arguments, which fill one chunk after the other. The read
// index does not show that a kernel is done with its own, so a full chunk waits for a signal.
type ringArgs struct {
	space *hsa.ArgSpace
	chunk int
	used  uint32
	done  [argChunks]*hsa.Signal
	// unfenced counts the full chunks before this one that have no signal yet. Most get
	// that of a barrier which comes anyway.
	unfenced int
	// reused says that L2 may still hold earlier arguments from the present place.
	reused bool
}

// argSize returns the bytes that a dispatch takes, with the gap.
func argSize(d *hsa.Dispatch) uint32 { return uint32(len(d.Args())) + argGap }

func argAlignOf(d *hsa.Dispatch) uint32 { return max(d.Kernel().Info().ArgAlign, hsa.ArgLine) }

func alignUp(n, unit uint32) uint32 { return (n + unit - 1) &^ (unit - 1) }

// reserveArgs returns an offset in the ring's space, or [timeline.ErrBusy].
func (r *computeRing) reserveArgs(d *hsa.Dispatch) (int, error) {
	a := &r.args
	start := alignUp(a.used, argAlignOf(d))
	if start+argSize(d) > argChunkSize {
		if err := r.nextChunk(); err != nil {
			return 0, err
		}
		start = 0
	}
	a.used = start + argSize(d)
	return a.chunk*argChunkSize + int(start), nil
}

func (r *computeRing) nextChunk() error {
	a := &r.args
	next := (a.chunk + 1) % argChunks
	if done := a.done[next]; done != nil {
		if !done.Fired() {
			return timeline.ErrBusy
		}
		done.Release()
		a.done[next] = nil
	}
	// With half of the chunks to spare, the GPU is never left without work.
	var fence *hsa.Signal
	if a.unfenced+1 == argChunks/2 {
		var err error
		if fence, err = r.device.agent.NewSignal(); err != nil {
			return err
		}
		defer fence.Release()
	}
	a.chunk, a.used = next, 0
	a.unfenced++
	a.reused = a.reused || next == 0
	if fence != nil {
		r.queue.Barrier(nil, hsa.ScopeNone, fence)
		a.fencedBy(fence)
	}
	return nil
}

// fencedBy is told of each barrier's signal.
func (a *ringArgs) fencedBy(signal *hsa.Signal) {
	for ; a.unfenced > 0; a.unfenced-- {
		signal.Retain()
		a.done[(a.chunk+argChunks-a.unfenced)%argChunks] = signal
	}
}

func (a *ringArgs) free() {
	for _, s := range a.done {
		if s != nil {
			s.Release()
		}
	}
	_ = a.space.Free()
}
