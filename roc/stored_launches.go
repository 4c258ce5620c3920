package roc

import (
	"maps"
	"slices"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc/timeline"
)

// storedLaunches has the packets of a graph's launches, whose arguments lie near the GPU.
type storedLaunches struct {
	packets hsa.Packets
	// plainRun counts the launches from each on that need nothing but their packet.
	plainRun []int
	kernels  []*hsa.Kernel // of each launch
	distinct []*hsa.Kernel
}

// A storedLaunch is one of those.
type storedLaunch struct {
	all   *storedLaunches
	index int
	args  kfd.Addr
}

// IsStored reports whether [Device.StoreLaunches] has taken the dispatch.
func (d *Dispatch) IsStored() bool { return d.stored != nil }

// Unstore is for a stored dispatch that is about to change.
func (d *Dispatch) Unstore() {
	runs, index := d.stored.all.plainRun, d.stored.index
	for i := index; i >= 0 && runs[i] > 0; i-- {
		runs[i] = index - i
	}
	d.stored = nil
}

// StoreLaunches writes the arguments of dispatches to memory near the GPU, and makes their packets, so that
// launching them only copies those. It skips nil ones. The caller frees the buffer when no launch uses it any more.
//
// It returns nil if there is nothing to store or no memory for it. Launches then copy as usual.
func (d *Device) StoreLaunches(dispatches []Dispatch) *Buffer {
	var image []byte
	offsets := make([]int, len(dispatches))
	for i, dispatch := range dispatches {
		dispatches[i].stored, offsets[i] = nil, -1
		if dispatch.Dispatch == nil || dispatch.DependsOnQueue() || dispatch.Kernel().Agent() != d.agent {
			continue
		}
		image = append(image, make([]byte, -len(image)&int(argAlignOf(dispatch.Dispatch)-1))...)
		offsets[i] = len(image)
		image = append(image, dispatch.Args()...)
	}
	if slices.Max(offsets) < 0 {
		return nil
	}
	buffer, err := d.newConstants(uint64(len(image))+argGap, func(kfd.Addr) ([]byte, error) { return image, nil })
	if err != nil {
		return nil
	}

	count := len(dispatches)
	all := &storedLaunches{packets: hsa.MakePackets(count), plainRun: make([]int, count+1), kernels: make([]*hsa.Kernel, count)}
	each, distinct := make([]storedLaunch, count), map[*hsa.Kernel]bool{}
	for i, offset := range slices.Backward(offsets) {
		if offset < 0 {
			continue
		}
		dispatch := &dispatches[i]
		each[i] = storedLaunch{all, i, buffer.addr + kfd.Addr(offset)}
		dispatch.stored, all.kernels[i] = &each[i], dispatch.Kernel()
		distinct[dispatch.Kernel()] = true
		all.packets.Set(i, dispatch.Dispatch, each[i].args)
		if inGroup := dispatch.Beside || i+1 < count && dispatches[i+1].Beside; !inGroup && dispatch.ScratchSize() == 0 {
			all.plainRun[i] = all.plainRun[i+1] + 1
		}
	}
	all.distinct = slices.Collect(maps.Keys(distinct))
	return buffer
}

// dispatchRun adds up to most packets from a stored launch on, and returns their number. With
// 0 the launch must go the usual way, which also finds what is wrong.
func (r *computeRing) dispatchRun(first *storedLaunch, most int, command timeline.Ref) int {
	all := first.all
	count := min(all.plainRun[first.index], most, hsa.ComputeRingPackets/4)
	if count <= len(all.distinct) || !r.queue.HasRoomFor(count) || slices.ContainsFunc(all.distinct, func(k *hsa.Kernel) bool { return k.Err() != nil }) {
		return 0
	}
	r.queue.DispatchAll(all.packets.Slice(first.index, count))
	last := r.queue.Written() - 1
	r.launches[last%hsa.ComputeRingPackets] = launch{index: last, command: command, stored: first, count: count}
	return count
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
