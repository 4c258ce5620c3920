package roc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/rocgo/rocgo/roc/timeline"
)

// valueWrites tells Go's memory model, and so the race detector, of the order
// between a write of a value and the wait that sees it. Neither looks into the GPU.
var valueWrites atomic.Uint32

// CheckWord refuses a span that is not an aligned word of 4 or 8 bytes.
func (s Span) CheckWord() error {
	if s.size != 4 && s.size != 8 || uint64(s.addr)%s.size != 0 {
		return fmt.Errorf("%w: %d bytes at %#x are not an aligned word of 4 or 8", ErrOutOfRange, s.size, uint64(s.addr))
	}
	return nil
}

// WriteValue stores a word in one piece. Whoever sees it also sees all earlier work.
func (v *VirtualGPU) WriteValue(ctx context.Context, word Span, value uint64) error {
	if err := errors.Join(word.CheckWord(), v.device.CheckWritable(word)); err != nil {
		return err
	}
	if err := v.Mark(ctx, nil); err != nil {
		return err
	}
	valueWrites.Add(1)
	if err := v.launchBuiltin(ctx, storeKernel, [3]uint32{1, 1, 1}, 1, uint64(word.addr), value, word.size); err != nil {
		return err
	}
	// Nobody may ever wait for this command, and its store must leave the L2.
	return v.Mark(ctx, nil)
}

// AwaitValue blocks until earlier work is complete and the word satisfies holds.
// The host does the looking: on the GPU it would stop a shared queue, perhaps the
// very one that is to write the word.
func (v *VirtualGPU) AwaitValue(ctx context.Context, word Span, holds func(uint64) bool) error {
	if err := errors.Join(word.CheckWord(), word.check()); err != nil {
		return err
	}
	if err := v.Drain(ctx); err != nil {
		return err
	}
	for pauses := new(timeline.Backoff); ; {
		value, err := v.loadWord(ctx, word)
		if err != nil {
			return err
		}
		if holds(value) {
			valueWrites.Load()
			v.timeline.Resumed()
			v.stale = true // the word's writer may have been the CPU or another GPU
			return nil
		}
		if err := v.timeline.Pause(ctx, pauses); err != nil {
			return err
		}
	}
}

func (v *VirtualGPU) loadWord(ctx context.Context, word Span) (value uint64, err error) {
	if err := cmp.Or(v.device.Err(), word.check()); err != nil {
		return 0, err
	}
	switch owner := word.memory.device; {
	case word.memory.isCoherentHost() && word.size == 4:
		return uint64(word.Bytes().Load32(0)), nil
	case word.memory.isCoherentHost():
		return word.Bytes().Load64(0), nil
	case word.isHost() || owner == v.device:
		return v.loadCachedWord(ctx, word)
	default:
		err = v.timeline.Unlocked(func() error {
			return owner.onUtilityQueue(ctx, func(v *VirtualGPU) (err error) {
				value, err = v.loadCachedWord(ctx, word)
				return err
			}, nil)
		})
		return value, err
	}
}

// loadCachedWord looks with a kernel. A store that nobody waits for can stay in the
// L2 for good, where neither the CPU nor every SDMA engine finds it.
func (v *VirtualGPU) loadCachedWord(ctx context.Context, word Span) (uint64, error) {
	result, err := v.newControlBuffer(ctx, 8)
	if err != nil {
		return 0, err
	}
	v.stale = true
	err = v.launchBuiltin(ctx, loadKernel, [3]uint32{1, 1, 1}, 1, uint64(result.addr), uint64(word.addr), word.size)
	if err == nil {
		err = v.Drain(ctx)
	}
	if err != nil {
		go slot{buffer: result}.abandon(v.timeline.Current())
		return 0, err
	}
	value := result.Span().Bytes().Load64(0)
	return value, result.Free()
}
