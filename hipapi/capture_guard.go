package hipapi

var errImplicit = refuse(ErrStreamCaptureImplicit, "the null stream would wait for a blocking stream that is being captured; capture a NonBlocking one")

// invalidateWhere invalidates a device's captures that match, and returns err if there were any.
func (cs *captures) invalidateWhere(d *Device, err error, match func(*capture) bool) (result error) {
	cs.liftAfterFault(d)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for c := range cs.active[d] {
		if match(c) {
			result = c.invalidate(err)
		}
	}
	return result
}

// liftAfterFault invalidates the captures of a device that has faulted, and lets the rest of the
// program go on: their owners may never end them.
func (cs *captures) liftAfterFault(d *Device) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	fault := d.gpu.Err()
	if fault == nil {
		return
	}
	for c := range cs.active[d] {
		_ = c.invalidate(fault)
		cs.deactivate(c)
	}
}

// invalidateOwn invalidates the capture that a stream is in, and returns err if there is one.
func (cs *captures) invalidateOwn(s *Stream, err error) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if part := s.capture.Load(); part != nil {
		return part.invalidate(err)
	}
	return nil
}

// refuseUnsafe guards the calls that CaptureGlobal forbids.
func (rt *Runtime) refuseUnsafe() (result error) {
	if rt.captures.global.Load() == 0 {
		return nil
	}
	err := refuse(ErrStreamCaptureUnsupported, "a graph could not replay this call, and a capture in CaptureGlobal mode is under way")
	for _, d := range rt.devices {
		if rt.captures.invalidateWhere(d, err, func(c *capture) bool { return c.mode == CaptureGlobal }) != nil {
			result = err
		}
	}
	return result
}

func (cs *captures) refuseSynchronize(d *Device) error {
	if cs.count.Load() == 0 {
		return nil
	}
	err := refuse(ErrStreamCaptureUnsupported, "a stream of the device is being captured")
	return cs.invalidateWhere(d, err, func(*capture) bool { return true })
}

func (cs *captures) refuseNullStream(d *Device) error {
	if d.blockingCaptures.Load() == 0 {
		return nil
	}
	return cs.invalidateWhere(d, errImplicit, func(c *capture) bool { return c.blocking > 0 })
}

// refuseWait guards the calls that wait for, or ask about, a stream's work.
func (cs *captures) refuseWait(s *Stream) error {
	if s.isNull() {
		return cs.refuseNullStream(s.device)
	}
	if s.capture.Load() == nil {
		return nil
	}
	return cs.invalidateOwn(s, refuse(ErrStreamCaptureUnsupported, "the stream is being captured, so its work does not run"))
}
