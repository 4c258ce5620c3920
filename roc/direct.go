package roc

import "github.com/rocgo/rocgo/hsa"

// maxDirectUpload is the most that the CPU stores through the BAR. That takes a few
// reads across the bus, where an engine takes a doorbell, a packet, a signal and a wait.
const maxDirectUpload = 16 << 10

// takesDirectly reports whether an upload is better left to the CPU. A tracker could not see its stores.
func (d *Device) takesDirectly(dst Span, rect hsa.Rect) bool {
	m, p := dst.memory, d.platform
	return rect.Width <= maxDirectUpload && rect.IsLine() && m.device == d && m.kind == KindNormal && m.block != nil &&
		!dst.isHost() && p.config.Engine == EngineAuto && p.tracker == nil && d.agent.WritesThroughBAR()
}

// storeDirectly is for when the timeline has nothing in flight.
func (v *VirtualGPU) storeDirectly(dst Span, src []byte) error {
	return v.whileMapped(func() error { return v.device.store(dst, src) })
}

// store has the CPU write to a buffer of the device. The caller is between [hsa.Agent.Enter] and Leave.
func (d *Device) store(dst Span, src []byte) error {
	defer d.noteWrite()
	if dst.isHost() || len(src) == 0 {
		copy(dst.Bytes(), src)
		return nil
	}
	block := dst.memory.block
	return block.Store(uint64(dst.addr-block.Addr()), src)
}

// noteWrite says that something other than its kernels has written memory that the device caches.
// No packet orders later kernels after that, so each ring notices by the count.
func (d *Device) noteWrite() {
	if d.platform.shared.Load() {
		d.platform.NoteForeignWrites()
	} else {
		d.foreignWrites.Add(1)
	}
}
