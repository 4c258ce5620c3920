package graph

// A Mode says whose unsafe calls a capture forbids: those, such as a plain allocation, that a graph
// could not replay. A thread has a mode too, which says whose captures it heeds. The values are HIP's.
type Mode uint32

// The modes.
const (
	Global Mode = iota
	ThreadLocal
	Relaxed
)

// A Thread tells apart callers that have threads. Zero stands for all goroutines together. It heeds
// only its own captures, because a thread's calls come through goroutines too.
type Thread uint64

var errImplicit = refuse(ErrCaptureImplicit, "the null stream would wait for a blocking stream that is being captured; capture a NonBlocking one")

// invalidateWhere invalidates the captures of a set that match, and returns err if there were any.
// Those of a device that has faulted let the rest of the program go on: their owners may never end them.
func (cs *Captures) invalidateWhere(set *map[*capture]struct{}, err error, match func(*capture) bool) (result error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for c := range *set {
		if fault := c.fault(); fault != nil {
			_ = c.invalidate(fault)
			cs.deactivate(c)
		} else if match(c) {
			result = c.invalidate(err)
		}
	}
	return result
}

// NoteFault invalidates the captures of a device, if it has faulted.
func (cs *Captures) NoteFault(d *Device) {
	_ = cs.invalidateWhere(&d.captures, nil, func(*capture) bool { return false })
}

// Invalidate makes the capture that a stream is in fail, and returns err if there is one.
func (cs *Captures) Invalidate(s *Stream, err error) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if p := s.part.Load(); p != nil {
		return p.invalidate(err)
	}
	return nil
}

// CheckUnsafe guards an unsafe call.
func (cs *Captures) CheckUnsafe(by Thread, mode Mode) error {
	if cs.count.Load() == 0 || mode == Relaxed {
		return nil
	}
	return cs.invalidateWhere(&cs.strict, errUnsafe, func(c *capture) bool {
		return c.thread == by || by != 0 && c.mode == Global && mode == Global
	})
}

var errUnsafe = refuse(ErrCaptureUnsupported, "a graph could not replay this call, and a capture that is not CaptureRelaxed is under way")

// CheckDeviceWait guards a wait for all of a device's work.
func (cs *Captures) CheckDeviceWait(d *Device) error {
	if cs.count.Load() == 0 {
		return nil
	}
	err := refuse(ErrCaptureUnsupported, "a stream of the device is being captured")
	return cs.invalidateWhere(&d.captures, err, func(*capture) bool { return true })
}

// CheckOrder refuses work that the null stream's order would put behind a capture.
func (cs *Captures) CheckOrder(s *Stream) error {
	if !s.Null || s.Device.blocking.Load() == 0 {
		return nil
	}
	return cs.refuseNullStream(s.Device)
}

func (cs *Captures) refuseNullStream(d *Device) error {
	return cs.invalidateWhere(&d.captures, errImplicit, func(c *capture) bool { return c.blocking[d] > 0 })
}

// CheckWait guards the calls that wait for, or ask about, a stream's work.
func (cs *Captures) CheckWait(s *Stream) error {
	if !s.InCapture() {
		return cs.CheckOrder(s)
	}
	return cs.Invalidate(s, refuse(ErrCaptureUnsupported, "the stream is being captured, so its work does not run"))
}

// RefuseOutsideWait is for a captured stream that is to wait for real work.
func (cs *Captures) RefuseOutsideWait(s *Stream) error {
	return cs.Invalidate(s, refuse(ErrCaptureIsolation, "a captured stream cannot wait for work outside the capture"))
}
