package hip

import (
	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hsa/codeobj"
)

// Old compilers put a launch together in steps: hipConfigureCall, hipSetupArgument for each argument,
// and hipLaunchByPtr. The configuration waits in C, and the arguments here. They are all evaluated
// before the first is set up, so two launches never mix theirs.

func (t *thread) hipSetupArgument(argument address, size, offset int) error {
	if uint(size) > codeobj.MaxArgSize || uint(offset) > codeobj.MaxArgSize || len(argument.bytes(size)) != size {
		return errInvalidValue
	}
	l := t.locals()
	l.arguments = append(l.arguments, make([]byte, max(offset+size-len(l.arguments), 0))...)
	copy(l.arguments[offset:], argument.bytes(size))
	return nil
}

func (t *thread) rocgoLaunchConfigured(function handle, grid, block dim3, sharedBytes int, h handle) error {
	l := t.locals()
	arguments := l.arguments
	l.arguments = nil
	return t.onValid(h, func(s *stream) error {
		k, err := s.device.kernel(function)
		if err != nil {
			return errInvalidDeviceFunction
		}
		config, err := (&kernelParams{grid: grid, block: block, sharedBytes: sharedBytesOf(sharedBytes)}).config()
		if err != nil {
			return err
		}
		return s.Launch(k.Kernel, config, hipapi.Packed(arguments))
	})
}
