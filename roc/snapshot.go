package roc

import "github.com/rocgo/rocgo/hsa"

// maxSnapshotBytes bounds the pinned memory that a device's waiting uploads hold.
const maxSnapshotBytes = 64 << 20

// A Snapshot is a pinned copy of ordinary memory, from which an upload can run later.
type Snapshot struct{ *Buffer }

// NewSnapshot returns nil if the device has too many already, if there is no memory, or if kernels
// reach ordinary memory and so may have yet to write src.
func (v *VirtualGPU) NewSnapshot(src []byte) (s *Snapshot) {
	d, size := v.device, int64(len(src))
	if reaches, err := d.domain.Load().reachesAllHostMemory(); reaches || err != nil {
		return nil
	}
	if d.snapshotBytes.Add(snapshotCost(size)) <= maxSnapshotBytes {
		_ = v.whileMapped(func() error { // a failure of the command is its event's to tell
			buffer, err := d.tryBuffer(hsa.HostControl, uint64(size), 0)
			if err == nil {
				copyInParallel(buffer.Span().Bytes(), src)
				s = &Snapshot{buffer}
			}
			return err
		})
	}
	if s == nil {
		d.snapshotBytes.Add(-snapshotCost(size))
	}
	return s
}

func snapshotCost(size int64) int64 { return max(size, granuleSize) }

// Release is for when no queued work reads the snapshot.
func (s *Snapshot) Release() {
	s.device.snapshotBytes.Add(-snapshotCost(int64(s.size)))
	_ = s.Free() // what resists is freed, or reported, when the platform closes
}
