package roc

import (
	"context"
	"errors"
	"fmt"
	"math/bits"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc/timeline"
)

const (
	// maxKernelHostCopy is the largest copy to or from the host for which a
	// kernel beats the hand-over to an SDMA engine and back.
	maxKernelHostCopy = 16 << 10
	// maxSDMADeviceCopy is the largest copy or fill within VRAM that is not worth
	// a compute queue of its own. Kernels reach far more of VRAM's bandwidth.
	maxSDMADeviceCopy = 1 << 20
	// maxQuietCopy ends while its waiter still spins, and so needs no interrupt.
	maxQuietCopy = 256 << 10
	// maxKernelPeerCopy is ROCclr's limit. Beyond it an engine fills the link, and leaves the compute units free.
	maxKernelPeerCopy = 1 << 20
)

// transfer is a copy, or a fill if src has no memory.
type transfer struct {
	dst, src Span
	rect     hsa.Rect
	pattern  Pattern
	bySDMA   bool // if the device has a choice
	awaited  bool // the caller is about to wait for it
}

func (t transfer) isFill() bool { return t.src.memory == nil }

func (t transfer) touchesHost() bool { return t.dst.isHost() || !t.isFill() && t.src.isHost() }

func (t transfer) direction(d *Device) hsa.Direction {
	if t.dst.isVRAMOf(d) && (t.isFill() || t.src.isHost() || t.src.isVRAMOf(d)) {
		return hsa.Inbound
	}
	return hsa.Outbound
}

// peer returns the other device whose VRAM a copy uses, or nil.
func (t transfer) peer(d *Device) *Device {
	for _, s := range [...]Span{t.dst, t.src} {
		if !t.isFill() && !s.isHost() && s.memory.device != d {
			return s.memory.device
		}
	}
	return nil
}

func (t transfer) size() uint64 { return t.rect.Width * t.rect.Height * t.rect.Depth }

// isLinear reports whether the plain copy or fill of either engine will do.
func (t transfer) isLinear() bool { return t.rect.IsLine() && t.pattern.repeatsEvery(4) }

// wordPattern returns the word whose byte a%4 goes to address a.
func (t transfer) wordPattern() uint32 {
	return bits.RotateLeft32(uint32(t.pattern[0]), int(t.dst.addr%4)*8)
}

// chooseEngine returns the SDMA engine for a transfer, or nil for a kernel.
func (v *VirtualGPU) chooseEngine(t transfer) (*copyEngine, error) {
	d := v.device
	choice := d.platform.config.Engine
	possible := t.isLinear() || !t.isFill() && d.agent.SDMATakes(t.dst.addr, t.src.addr, t.rect)
	if !possible || choice == EngineKernel || choice == EngineAuto && !t.bySDMA && v.prefersKernel(t) {
		return nil, nil
	}
	if link := d.domain.Load().linkEngine(v, t.peer(d)); link != nil {
		return link, nil
	}
	engine, err := d.domain.Load().openEngine(t.direction(d), choice == EngineSDMA)
	switch {
	case err == nil:
		return engine, nil
	case choice == EngineAuto:
		return nil, nil
	}
	return nil, fmt.Errorf("copies are confined to SDMA: %w", err)
}

func (v *VirtualGPU) prefersKernel(t transfer) bool {
	if t.touchesHost() {
		return v.timeline.AfterKernel() && t.size() <= maxKernelHostCopy
	}
	if t.peer(v.device) != nil && t.size() > maxKernelPeerCopy {
		return false
	}
	return v.ring != nil || t.size() > maxSDMADeviceCopy
}

// CopyNeedsHost reports whether [VirtualGPU.Copy] blocks until the copy is done,
// because its bytes overlap or lie on a GPU that this one has no link to.
func (d *Device) CopyNeedsHost(dst, src Span, shape *hsa.Rect) bool {
	return overlap(dst, src, shape) || !d.reach(dst.memory) || !d.reach(src.memory)
}

// Copy copies between spans, which may overlap or be on any device. A nil shape
// stands for all of both. It may give [ErrMustWait].
func (v *VirtualGPU) Copy(ctx context.Context, dst, src Span, shape *hsa.Rect) error {
	return v.copy(ctx, dst, src, shape, false)
}

// CopyBySDMA is like [VirtualGPU.Copy], but leaves the compute units alone if it can.
func (v *VirtualGPU) CopyBySDMA(ctx context.Context, dst, src Span, shape *hsa.Rect) error {
	return v.copy(ctx, dst, src, shape, true)
}

func (v *VirtualGPU) copy(ctx context.Context, dst, src Span, shape *hsa.Rect, bySDMA bool) error {
	if err := errors.Join(dst.checkWritable(), src.check()); err != nil {
		return err
	}
	rect, err := fit(shape, dst.size, src.size)
	switch {
	case err != nil || rect.IsEmpty():
		return err
	case v.device.CopyNeedsHost(dst, src, shape):
		return v.relay(ctx, dst, src, rect.Flatten())
	case src.isHost() && !bySDMA && v.device.takesDirectly(dst, rect.Flatten()) && v.timeline.IsIdle():
		return v.storeDirectly(dst, src.Bytes()[:rect.Flatten().Width])
	}
	return v.transfer(ctx, transfer{dst: dst, src: src, rect: rect.Flatten(), bySDMA: bySDMA})
}

// Fill repeats a pattern from the start of each row. A nil shape stands for all of
// dst, and a shape's Src does not count. It may give [ErrMustWait].
func (v *VirtualGPU) Fill(ctx context.Context, dst Span, pattern Pattern, shape *hsa.Rect) error {
	if err := v.device.CheckWritable(dst); err != nil {
		return err
	}
	if shape != nil {
		shape = &hsa.Rect{Width: shape.Width, Height: shape.Height, Depth: shape.Depth, Dst: shape.Dst, Src: shape.Dst}
	}
	rect, err := fit(shape, dst.size, dst.size)
	if err != nil || rect.IsEmpty() {
		return err
	}
	if pattern.repeatsEvery(rect.Width) {
		rect = rect.Flatten()
	}
	return v.transfer(ctx, transfer{dst: dst, rect: rect, pattern: pattern})
}

func (v *VirtualGPU) transfer(ctx context.Context, t transfer) error {
	var engine *copyEngine
	err := v.retry(ctx, func() (err error) {
		engine, err = v.chooseEngine(t)
		return err
	})
	switch {
	case err != nil:
		return err
	case engine == nil:
		return v.launchTransfer(ctx, t)
	case !t.isLinear():
		return v.retry(ctx, func() error { return v.addTransfer(ctx, engine, t) })
	}
	most := engine.queue.MaxSize()
	for done := uint64(0); done < t.rect.Width; done += most {
		piece := t
		piece.dst.addr, piece.src.addr = t.dst.addr+kfd.Addr(done), t.src.addr+kfd.Addr(done)
		piece.rect.Width = min(t.rect.Width-done, most)
		if err := v.retry(ctx, func() error { return v.addTransfer(ctx, engine, piece) }); err != nil {
			return err
		}
	}
	return nil
}

func (v *VirtualGPU) addTransfer(ctx context.Context, engine *copyEngine, t transfer) error {
	after, err := v.timeline.Before(engine.id)
	waits := len(after) > 0
	if waits && !engine.mayWait {
		domain := v.device.domain.Load()
		if !domain.hasWaitingEngine() {
			return ErrMustWait
		}
		engine = &domain.waiting
		after, err = v.timeline.Before(engine.id)
	}
	if err != nil {
		return err
	}
	engine.mu.Lock()
	defer engine.mu.Unlock()
	if !engine.isFreeFor(v) {
		return ErrMustWait
	}
	if !engine.queue.HasRoom() {
		return timeline.ErrBusy
	}
	done, err := v.device.agent.NewSignal()
	if err != nil {
		return err
	}
	if t.awaited && !waits && t.size() <= maxQuietCopy {
		done.Quieten(ctx)
	}
	v.timeline.Submitting(engine.queue.Position())
	var list signalList
	switch signals := list.of(after); {
	case t.isFill():
		engine.queue.Fill(t.dst.addr, t.rect.Width, t.wordPattern(), signals, done)
	case t.isLinear():
		engine.queue.Copy(t.dst.addr, t.src.addr, t.rect.Width, signals, done)
	default:
		engine.queue.CopyRect(t.dst.addr, t.src.addr, t.rect, signals, done)
	}
	if waits {
		engine.reserveUntil(v, done)
	}
	v.timeline.AddTransfer(engine.id, done, !t.dst.isHost()) // see Platform.exposed for cached host memory
	return nil
}
