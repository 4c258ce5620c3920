package hipapi

import (
	"fmt"

	"github.com/rocgo/rocgo/kfd"
)

// MaxLabelSize is the most bytes in the label of a stream or an allocation.
const MaxLabelSize = 256

func checkLabel(label string) error {
	if len(label) > MaxLabelSize {
		return refuse(ErrInvalidValue, "the label has %d bytes, and the most is %d", len(label), MaxLabelSize)
	}
	return nil
}

// WithLabel gives a stream a label: see [Stream.SetLabel].
func WithLabel(label string) StreamOption { return func(o *streamOptions) { o.label = label } }

// SetLabel names the stream in errors, faults and traces. The empty label leaves it its number alone.
func (s *Stream) SetLabel(label string) error {
	return s.callDespiteFault("Stream.SetLabel", func() error {
		err := checkLabel(label)
		if err == nil {
			s.queue.SetLabel(label)
		}
		return err
	})
}

// Label returns the stream's label, which is empty by default.
func (s *Stream) Label() string {
	if s.Device() == nil {
		return ""
	}
	return s.queue.Name().Label
}

// ID returns the stream's number in errors, faults and traces. No other stream of the runtime has it.
func (s *Stream) ID() uint64 {
	if s.Device() == nil {
		return 0
	}
	return s.queue.Name().ID
}

// SetLabel names the allocation that contains p in errors, faults and traces, until it is freed.
func (d *Device) SetLabel(p Pointer, label string) error {
	return d.callDespiteFault("SetLabel", func() error {
		if err := checkLabel(label); err != nil {
			return err
		}
		if array, ok := p.(*Array); ok {
			if err := array.check(ErrInvalidHandle); err != nil {
				return err
			}
			array.memory.setLabel(label)
			return nil
		}
		a, _, err := d.runtime.known(p)
		if err == nil {
			a.setLabel(label)
		}
		return err
	})
}

func (a *allocation) setLabel(label string) {
	a.labelText.Store(&label)
	if t := a.tracker(); t != nil {
		t.Label(a.Span.Addr(), label)
	}
}

func (a *allocation) label() string {
	if label := a.labelText.Load(); label != nil {
		return *label
	}
	return ""
}

// String gives the address, and the label if there is one.
func (a *allocation) String() string { return a.ptr().String() + labelSuffix(a.label()) }

func labelSuffix(label string) string {
	if label == "" {
		return ""
	}
	return fmt.Sprintf(" (%q)", label)
}

func (rt *Runtime) labelAt(addr kfd.Addr) string {
	if a, _ := rt.allocations.Find(addr); a != nil {
		return a.label()
	}
	return ""
}
