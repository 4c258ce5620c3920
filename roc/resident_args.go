package roc

import (
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

// StoreArgs writes the arguments of dispatches to memory near the GPU, and sets their Resident, so that
// a launch copies none. It skips nil ones. The caller frees the buffer when no launch uses it any more.
//
// It returns nil if there is nothing to store or no memory for it. Launches then copy as usual.
func (d *Device) StoreArgs(dispatches []Dispatch) *Buffer {
	var image []byte
	offsets := make([]int, len(dispatches))
	for i, dispatch := range dispatches {
		dispatches[i].Resident, offsets[i] = 0, -1
		if dispatch.Dispatch == nil || dispatch.DependsOnQueue() || argAlignOf(dispatch.Dispatch) > granuleSize {
			continue
		}
		image = append(image, make([]byte, -len(image)&int(argAlignOf(dispatch.Dispatch)-1))...)
		offsets[i] = len(image)
		image = append(image, dispatch.Args()...)
	}
	if len(image) == 0 {
		return nil
	}
	buffer, err := d.newConstants(uint64(len(image))+argGap, func(kfd.Addr) ([]byte, error) { return image, nil })
	if err != nil {
		return nil
	}
	for i, offset := range offsets {
		if offset >= 0 {
			dispatches[i].Resident = buffer.addr + kfd.Addr(offset)
		}
	}
	return buffer
}

// newConstants returns a buffer in [hsa.Agent.ConstantRegion], or if VRAM is full in host memory. Its bytes
// can depend on its address. It needs no queue, and reclaims nothing.
func (d *Device) newConstants(size uint64, contents func(kfd.Addr) ([]byte, error)) (*Buffer, error) {
	if err := d.agent.Enter(); err != nil {
		return nil, err
	}
	defer d.agent.Leave()
	buffer, err := d.tryBuffer(d.agent.ConstantRegion(), size, 0)
	if err != nil {
		buffer, err = d.tryBuffer(hsa.HostCached, size, 0)
	}
	if err != nil {
		return nil, err
	}
	bytes, err := contents(buffer.addr)
	if err == nil {
		err = d.store(buffer.Span(), bytes)
	}
	if err != nil {
		_ = buffer.Free() // err is the news
		return nil, err
	}
	return buffer, nil
}
