package hipapi

import (
	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
)

// LaunchHostFunc calls f on another goroutine once the stream's earlier work is
// complete, and holds its later work until f returns. Other streams go on. f may
// call the runtime, but a call that waits for this stream, such as [Device.Free],
// never returns. If earlier work or the device fails, or the runtime closes first, f is not called.
func (s *Stream) LaunchHostFunc(f func()) error { return s.LaunchCallback(callbackOf(f)) }

// A Callback is a host function as a value, which a graph can give back: see [HostSpec].
type Callback interface{ Call() }

type plainFunc func()

func (f plainFunc) Call() { f() }

func callbackOf(f func()) Callback {
	if f == nil {
		return nil
	}
	return plainFunc(f)
}

// LaunchCallback is [Stream.LaunchHostFunc] for a [Callback].
func (s *Stream) LaunchCallback(callback Callback) error {
	return s.call("LaunchHostFunc", func() error {
		c, err := hostCommand(callback)
		if err != nil {
			return err
		}
		return s.add(graph.Host, &c, func() NodeSpec { return HostSpec{callback} })
	})
}

func hostCommand(callback Callback) (amd.Command, error) {
	if callback == nil {
		return amd.Command{}, refuse(ErrInvalidValue, "the function is nil")
	}
	return amd.HostFunc(func() error {
		callback.Call()
		return nil
	}), nil
}
