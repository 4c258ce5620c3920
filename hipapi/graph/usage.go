package graph

import "sync"

// Usage counts the bytes of a device's graph memory, and the most there have been. Used bytes are
// those that launches have allocated and nobody has freed. Reserved ones are set aside for nodes.
type Usage struct {
	Reserved, ReservedHigh int
	Used, UsedHigh         int
}

type meter struct {
	mu    sync.Mutex
	usage Usage
}

// add also notes bytes that a launch uses and frees again.
func (m *meter) add(reserved, used, passing int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	u := &m.usage
	u.Reserved, u.Used = u.Reserved+reserved, u.Used+used
	u.ReservedHigh, u.UsedHigh = max(u.ReservedHigh, u.Reserved), max(u.UsedHigh, u.Used+passing)
}

// Usage returns the device's counts.
func (d *Device) Usage() Usage {
	d.memory.mu.Lock()
	defer d.memory.mu.Unlock()
	return d.memory.usage
}

// ResetHighMarks lowers the high-water marks to the present counts.
func (d *Device) ResetHighMarks() {
	d.memory.mu.Lock()
	defer d.memory.mu.Unlock()
	u := &d.memory.usage
	u.ReservedHigh, u.UsedHigh = u.Reserved, u.Used
}
