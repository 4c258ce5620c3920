package hip

import (
	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hsa/codeobj"
)

// A configuredLaunch is one that a thread puts together in steps, as old compilers had it.
type configuredLaunch struct {
	launch
	block []byte // of arguments
}

func (t *thread) hipConfigureCall(grid, block dim3, sharedBytes int, h handle) {
	l := t.locals()
	p := kernelParams{grid: grid, block: block, sharedBytes: sharedBytesOf(sharedBytes)}
	l.configured = append(l.configured, configuredLaunch{launch: launch{kernelParams: p, stream: h}})
}

func (t *thread) hipSetupArgument(argument address, size, offset int) error {
	configured := t.locals().configured
	if len(configured) == 0 {
		return errMissingConfiguration
	}
	if uint(size) > codeobj.MaxArgSize || uint(offset) > codeobj.MaxArgSize || len(argument.bytes(size)) != size {
		return errInvalidValue
	}
	c := &configured[len(configured)-1]
	c.block = append(c.block, make([]byte, max(offset+size-len(c.block), 0))...)
	copy(c.block[offset:], argument.bytes(size))
	return nil
}

func (t *thread) hipLaunchByPtr(function handle) error {
	l := t.locals()
	last := len(l.configured) - 1
	if last < 0 {
		return errMissingConfiguration
	}
	c := l.configured[last]
	l.configured = l.configured[:last]
	return t.onValid(c.stream, func(s *stream) error {
		k, err := s.device.kernel(function)
		if err != nil {
			return errInvalidDeviceFunction
		}
		config, err := c.config()
		if err != nil {
			return err
		}
		return s.Launch(k.Kernel, config, hipapi.Packed(c.block))
	})
}
