package roc

import (
	"context"
	"errors"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc/timeline"
)

// Ordinary memory is never shown to the GPU: the kernel stops all of a process's
// queues whenever a registered page is moved, swapped or unmapped. It passes
// through pinned slots instead, and the CPU fills or empties one slot while the
// GPU works on the others.
const (
	slotSize  = maxCarvedSize // for one CPU
	slotCount = 4
	// relaySize is the step of a copy that has to pass through the host.
	relaySize = slotSize * slotCount
)

// A slot carries one piece at a time.
type slot struct {
	buffer *Buffer
	inUse  bool            // the GPU has been given the piece
	done   timeline.Signal // fires when it is through; nil if it was already
	// Where a downloaded piece goes, and its shape on the way there.
	host []byte
	rect hsa.Rect
}

// hostCopy is a copy between a span and ordinary memory.
type hostCopy struct {
	span   Span
	host   []byte
	rect   hsa.Rect
	upload bool
}

// Write copies ordinary memory to a span on any device, and blocks until that is
// done. A nil shape stands for all of both.
func (v *VirtualGPU) Write(ctx context.Context, dst Span, src []byte, shape *hsa.Rect) error {
	rect, err := fit(shape, dst.size, uint64(len(src)))
	if err := errors.Join(err, dst.checkWritable()); err != nil || rect.IsEmpty() {
		return err
	}
	return v.stage(ctx, hostCopy{dst, src, rect.Flatten(), true})
}

// Read is like [VirtualGPU.Write] in the other direction.
func (v *VirtualGPU) Read(ctx context.Context, dst []byte, src Span, shape *hsa.Rect) error {
	rect, err := fit(shape, uint64(len(dst)), src.size)
	if err := errors.Join(err, src.check()); err != nil || rect.IsEmpty() {
		return err
	}
	return v.stage(ctx, hostCopy{src, dst, rect.Flatten(), false})
}

// CopyOnHost is like [VirtualGPU.Write] with ordinary memory on both sides.
func (v *VirtualGPU) CopyOnHost(ctx context.Context, dst, src []byte, shape *hsa.Rect) error {
	rect, err := fit(shape, uint64(len(dst)), uint64(len(src)))
	if err == nil {
		err = v.Drain(ctx)
	}
	if err != nil {
		return err
	}
	return v.move(dst, src, rect)
}

// move is a copy by the CPU.
func (v *VirtualGPU) move(dst, src []byte, rect hsa.Rect) error {
	return v.whileMapped(func() error {
		moveRect(dst, src, rect)
		return nil
	})
}

// whileMapped keeps the platform's memory in place for the CPU's work, and unlocks the timeline.
func (v *VirtualGPU) whileMapped(work func() error) error {
	return v.timeline.Unlocked(func() error {
		if err := v.device.agent.Enter(); err != nil {
			return err
		}
		defer v.device.agent.Leave()
		return work()
	})
}

func (v *VirtualGPU) stage(ctx context.Context, c hostCopy) error {
	switch memory := c.span.memory; {
	case c.span.isHost() && c.upload:
		return v.CopyOnHost(ctx, c.span.Bytes(), c.host, &c.rect)
	case c.span.isHost():
		return v.CopyOnHost(ctx, c.host, c.span.Bytes(), &c.rect)
	case c.upload && v.device.takesDirectly(c.span, c.rect):
		if err := v.Drain(ctx); err != nil {
			return err
		}
		return v.storeDirectly(c.span, c.host[:c.rect.Width])
	case memory.ReachableFrom(v.device):
		return v.pipeline(ctx, c)
	default:
		if err := v.Drain(ctx); err != nil {
			return err
		}
		return v.timeline.Unlocked(func() error {
			return memory.device.onUtilityQueue(ctx, func(owner *VirtualGPU) error { return owner.stage(ctx, c) }, nil)
		})
	}
}

func (v *VirtualGPU) pipeline(ctx context.Context, c hostCopy) error {
	// A copy that may be cancelled takes no slots while it is behind other work.
	if ctx.Done() != nil {
		if err := v.Drain(ctx); err != nil {
			return err
		}
	}
	var slots [slotCount]slot
	err := v.pump(ctx, &slots, c)
	for _, s := range slots {
		switch {
		case s.inUse:
			go s.abandon(v.timeline.Current())
		case s.buffer != nil:
			err = errors.Join(err, s.buffer.Free())
		}
	}
	return err
}

// slotPitch packs a piece as tightly as an SDMA engine can follow.
func slotPitch(r hsa.Rect) hsa.Pitch {
	row := ceilDiv(r.Width, 4) * 4
	return hsa.Pitch{Row: row, Slice: row * r.Height}
}

// pump cuts the copy into pieces that fill a slot: parts of a row, whole rows, or
// whole slices.
func (v *VirtualGPU) pump(ctx context.Context, slots *[slotCount]slot, c hostCopy) error {
	r := c.rect
	// Several CPUs need larger slots, which are worth it if there are still many pieces.
	const leastPieces = 16
	step := hsa.Rect{Width: min(r.Width, max(slotSize, uint64(copiers(int(r.Width/leastPieces)))*minCopierShare))}
	step.Height = min(r.Height, max(slotSize/slotPitch(step).Row, 1))
	step.Depth = min(r.Depth, max(slotSize/slotPitch(step).Slice, 1))
	across, down := ceilDiv(r.Width, step.Width), ceilDiv(r.Height, step.Height)
	pieces := across * down * ceilDiv(r.Depth, step.Depth)
	for i := range pieces + slotCount {
		s := &slots[i%slotCount]
		if err := s.finish(ctx, v); err != nil {
			return err
		}
		if i >= pieces {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.buffer == nil {
			var err error
			if s.buffer, err = v.newControlBuffer(ctx, slotPitch(step).Slice*step.Depth); err != nil {
				return err
			}
		}
		if err := s.start(ctx, v, c.piece(i%across*step.Width, i/across%down*step.Height, i/across/down*step.Depth, step)); err != nil {
			return err
		}
	}
	return nil
}

// piece returns the part of the copy that starts at a byte and is at most as
// large as step.
func (c hostCopy) piece(x, y, z uint64, step hsa.Rect) hostCopy {
	r := &c.rect
	onHost, onDevice := r.Dst.Offset(x, y, z), r.Src.Offset(x, y, z)
	if c.upload {
		onHost, onDevice = onDevice, onHost
	}
	c.host, c.span = c.host[onHost:], c.span.part(onDevice, c.span.size)
	r.Width, r.Height, r.Depth = min(r.Width-x, step.Width), min(r.Height-y, step.Height), min(r.Depth-z, step.Depth)
	return c
}

func (s *slot) start(ctx context.Context, v *VirtualGPU, c hostCopy) error {
	inward, outward := c.rect, c.rect
	inward.Dst, outward.Src = slotPitch(c.rect), slotPitch(c.rect)
	t := transfer{dst: s.buffer.Span(), src: c.span, rect: inward.Flatten()}
	if c.upload {
		if err := v.move(s.buffer.Span().Bytes(), c.host, inward); err != nil {
			return err
		}
		t = transfer{dst: c.span, src: s.buffer.Span(), rect: outward.Flatten()}
	} else {
		s.host, s.rect = c.host, outward
	}
	t.awaited = true
	err := v.transfer(ctx, t)
	if errors.Is(err, ErrMustWait) {
		if err = v.Drain(ctx); err == nil {
			err = v.transfer(ctx, t)
		}
	}
	if err != nil {
		return err
	}
	s.inUse = true
	if v.timeline.AfterKernel() {
		err = v.Mark(ctx, nil)
	}
	s.done = v.timeline.LastFence()
	return err
}

// finish waits for the slot's piece, if it has one, and delivers it.
func (s *slot) finish(ctx context.Context, v *VirtualGPU) error {
	if s.done != nil {
		if err := v.timeline.AwaitFence(ctx, s.done); err != nil {
			return err
		}
		s.done.Release()
	}
	host := s.host
	s.inUse, s.done, s.host = false, nil, nil
	if host == nil {
		return nil
	}
	return v.move(host, s.buffer.Span().Bytes(), s.rect)
}

// abandon frees the slot of a copy that has failed, once the GPU has let go of it.
func (s slot) abandon(command timeline.Event) {
	_ = command.AwaitCompletion(context.Background()) // only a context ends it
	if s.done != nil {
		s.done.Release()
	}
	_ = s.buffer.Free()
}

// relay copies by way of the host, in the order that is safe for an overlap.
func (v *VirtualGPU) relay(ctx context.Context, dst, src Span, r hsa.Rect) error {
	if !r.IsLine() {
		buffer, inward, outward := packed(r)
		if err := v.Read(ctx, buffer, src, &inward); err != nil {
			return err
		}
		return v.Write(ctx, dst, buffer, &outward)
	}
	if dst.addr == src.addr {
		return nil
	}
	buffer := make([]byte, min(r.Width, relaySize))
	for done := uint64(0); done < r.Width; {
		size, offset := min(r.Width-done, relaySize), done
		if dst.addr > src.addr {
			offset = r.Width - done - size
		}
		if err := v.Read(ctx, buffer[:size], src.part(offset, size), nil); err != nil {
			return err
		}
		if err := v.Write(ctx, dst.part(offset, size), buffer[:size], nil); err != nil {
			return err
		}
		done += size
	}
	return nil
}
