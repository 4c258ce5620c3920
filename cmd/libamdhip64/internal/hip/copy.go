package hip

import "github.com/rocgo/rocgo/hipapi"

// A copyKind is hipMemcpyKind.
type copyKind uint32

const (
	hostToHost     = copyKind(hipapi.MemcpyHostToHost)
	hostToDevice   = copyKind(hipapi.MemcpyHostToDevice)
	deviceToHost   = copyKind(hipapi.MemcpyDeviceToHost)
	deviceToDevice = copyKind(hipapi.MemcpyDeviceToDevice)
	eitherWay      = copyKind(hipapi.MemcpyDefault)
	withoutKernels = copyKind(hipapi.MemcpyDeviceToDeviceNoCU)
)

func (k copyKind) hint() hipapi.MemcpyKind { return hipapi.MemcpyKind(k) }

func (t *thread) hipMemcpy(dst, src address, size int, kind copyKind) error {
	return t.hipMemcpyWithStream(dst, src, size, kind, defaultStream)
}

func (t *thread) hipMemcpyWithStream(dst, src address, size int, kind copyKind, h handle) error {
	return t.on(h, func(s *stream) error {
		to, from := s.device.pointer(dst, size), s.device.pointer(src, size)
		if syncMemops.Load() {
			return s.Memcpy(s.device.waits(), to, from, size, kind.hint())
		}
		return s.MemcpyAsHIP(s.device.waits(), to, from, size, kind.hint())
	})
}

func (t *thread) hipMemcpyAsync(dst, src address, size int, kind copyKind, h handle) error {
	return t.on(h, func(s *stream) error {
		to, from := s.device.pointer(dst, size), s.device.pointer(src, size)
		switch {
		case t.is7():
			return s.MemcpyDetached(to, from, size, kind.hint())
		case s.blocksIn6(from):
			return s.Memcpy(s.device.waits(), to, from, size, kind.hint())
		}
		return s.MemcpyAsync(to, from, size, kind.hint())
	})
}

// blocksIn6 reports whether HIP 6 finishes an asynchronous copy from src before it returns.
func (s *stream) blocksIn6(src hipapi.Pointer) bool {
	if _, ordinary := src.(hipapi.HostPtr); !ordinary {
		return false
	}
	status, _, err := s.CaptureStatus()
	return err == nil && status == hipapi.CaptureNone
}

func (t *thread) hipMemcpyHtoD(dst, src address, size int) error {
	return t.hipMemcpy(dst, src, size, hostToDevice)
}

func (t *thread) hipMemcpyDtoH(dst, src address, size int) error {
	return t.hipMemcpy(dst, src, size, deviceToHost)
}

func (t *thread) hipMemcpyDtoD(dst, src address, size int) error {
	return t.hipMemcpy(dst, src, size, deviceToDevice)
}

func (t *thread) hipMemcpyHtoDAsync(dst, src address, size int, h handle) error {
	return t.hipMemcpyAsync(dst, src, size, hostToDevice, h)
}

func (t *thread) hipMemcpyDtoHAsync(dst, src address, size int, h handle) error {
	return t.hipMemcpyAsync(dst, src, size, deviceToHost, h)
}

func (t *thread) hipMemcpyDtoDAsync(dst, src address, size int, h handle) error {
	return t.hipMemcpyAsync(dst, src, size, deviceToDevice, h)
}

func checkDevices(indexes ...ordinal) error {
	for _, index := range indexes {
		if _, err := index.device(); err != nil {
			return err
		}
	}
	return nil
}

func (t *thread) hipMemcpyPeer(dst address, dstDevice ordinal, src address, srcDevice ordinal, size int) error {
	if err := checkDevices(dstDevice, srcDevice); err != nil {
		return err
	}
	return t.hipMemcpyDtoD(dst, src, size)
}

func (t *thread) hipMemcpyPeerAsync(dst address, dstDevice ordinal, src address, srcDevice ordinal, size int, h handle) error {
	if err := checkDevices(dstDevice, srcDevice); err != nil {
		return err
	}
	return t.hipMemcpyDtoDAsync(dst, src, size, h)
}

// inSymbol returns the place of a copy in a device variable. away is the kind of copy,
// between host and device, that goes the right way.
func (d *device) inSymbol(symbol address, size, offset int, kind, away copyKind) (address, error) {
	p, whole, err := d.variable(symbol)
	switch {
	case err != nil:
		return 0, err
	case kind != away && kind != eitherWay && kind != deviceToDevice && kind != withoutKernels:
		return 0, hipapi.ErrInvalidMemcpyDirection
	}
	return p + address(offset), require(size >= 0 && offset >= 0 && size <= whole-offset)
}

func (t *thread) hipMemcpyToSymbol(symbol, src address, size, offset int, kind copyKind) error {
	dst, err := t.device().inSymbol(symbol, size, offset, kind, hostToDevice)
	if err != nil {
		return err
	}
	return t.hipMemcpy(dst, src, size, kind)
}

func (t *thread) hipMemcpyFromSymbol(dst, symbol address, size, offset int, kind copyKind) error {
	src, err := t.device().inSymbol(symbol, size, offset, kind, deviceToHost)
	if err != nil {
		return err
	}
	return t.hipMemcpy(dst, src, size, kind)
}

func (t *thread) hipMemcpyToSymbolAsync(symbol, src address, size, offset int, kind copyKind, h handle) error {
	dst, err := t.device().inSymbol(symbol, size, offset, kind, hostToDevice)
	if err != nil {
		return err
	}
	return t.hipMemcpyAsync(dst, src, size, kind, h)
}

func (t *thread) hipMemcpyFromSymbolAsync(dst, symbol address, size, offset int, kind copyKind, h handle) error {
	src, err := t.device().inSymbol(symbol, size, offset, kind, deviceToHost)
	if err != nil {
		return err
	}
	return t.hipMemcpyAsync(dst, src, size, kind, h)
}
