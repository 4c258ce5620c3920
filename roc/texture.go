package roc

import (
	"fmt"

	"github.com/rocgo/rocgo/hsa"
)

// NewTexture returns the descriptor through which the device's kernels sample texels that lie in
// memory, from its start. A pitch of 0 is the tightest. The memory must outlive the descriptor.
func (d *Device) NewTexture(memory Span, shape hsa.ImageShape, layout hsa.Pitch, sampler hsa.Sampler) (*Buffer, error) {
	layout, size, err := shape.Lay(layout)
	if err != nil {
		return nil, err
	}
	if _, err := memory.Slice(0, size); err != nil {
		return nil, fmt.Errorf("the texture does not fit in its memory: %w", err)
	}
	if !d.reach(memory.memory) {
		return nil, fmt.Errorf("memory at %#x: %w", uint64(memory.addr), ErrOtherDevice)
	}
	descriptor, err := d.agent.TextureDescriptor(shape, layout, memory.addr, sampler)
	if err != nil {
		return nil, err
	}
	if err := d.agent.Enter(); err != nil {
		return nil, err
	}
	defer d.agent.Leave()
	b, err := d.NewBuffer(hsa.HostControl, uint64(len(descriptor)))
	if err == nil {
		copy(b.Span().Bytes(), descriptor)
	}
	return b, err
}

// Layout returns the pitches of [Image.Span].
func (i *Image) Layout() hsa.Pitch { return i.layout }
