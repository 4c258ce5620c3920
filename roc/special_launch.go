package roc

import (
	"context"
	"encoding/binary"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/hsa/codeobj"
)

// A printf buffer starts with two numbers of 32 bits: the bytes that are used, and that there are.
const (
	printfHeaderSize = 8
	// PrintfBufferSize is the most that one launch can print to a buffer, as in AMD's runtime.
	PrintfBufferSize = 4 << 20
)

// IsSpecial reports whether a dispatch needs [VirtualGPU.LaunchSpecial].
func IsSpecial(d *hsa.Dispatch) bool { return d.Shape().Cooperative || d.Kernel().PrintsToBuffer() }

// LaunchSpecial runs a kernel that is cooperative, or that prints to a buffer. For the latter it blocks
// until the text is out. For the former alone it may give [ErrMustWait].
func (v *VirtualGPU) LaunchSpecial(ctx context.Context, d *hsa.Dispatch, among MultiGrid) error {
	if !d.Kernel().PrintsToBuffer() {
		return v.launchCooperative(ctx, d, among)
	}
	// The kernel takes room with atomics, which every machine has in VRAM.
	var buffer *Buffer
	err := v.retry(ctx, func() (err error) {
		buffer, err = v.device.tryBuffer(hsa.VRAM, PrintfBufferSize, 0)
		return err
	})
	if err != nil {
		return err
	}
	records, err := v.collectRecords(ctx, d.WithPointer(codeobj.HiddenPrintfBuffer, buffer.addr), among, buffer.Span())
	if err != nil {
		go slot{buffer: buffer}.abandon(v.timeline.Current())
		return err
	}
	return v.timeline.Unlocked(func() error {
		d.Kernel().PrintRecords(records)
		return buffer.Free()
	})
}

func (v *VirtualGPU) collectRecords(ctx context.Context, d *hsa.Dispatch, among MultiGrid, buffer Span) ([]byte, error) {
	const capacity = PrintfBufferSize - printfHeaderSize
	header := buffer.part(0, printfHeaderSize)
	if err := v.WriteValue(ctx, header, capacity<<32); err != nil {
		return nil, err
	}
	if err := v.launchWaiting(ctx, d, among); err != nil {
		return nil, err
	}
	var used [4]byte
	if err := v.Read(ctx, used[:], header.part(0, 4), nil); err != nil {
		return nil, err
	}
	records := make([]byte, min(binary.LittleEndian.Uint32(used[:]), capacity))
	return records, v.Read(ctx, records, buffer.part(printfHeaderSize, uint64(len(records))), nil)
}

// launchWaiting is for a command that may block.
func (v *VirtualGPU) launchWaiting(ctx context.Context, d *hsa.Dispatch, among MultiGrid) error {
	if !d.Shape().Cooperative {
		return v.Launch(ctx, Dispatch{Dispatch: d})
	}
	if err := v.Drain(ctx); err != nil {
		return err
	}
	return v.launchCooperative(ctx, d, among)
}
