package hipapi

import (
	"slices"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/roc"
)

// A WaitCondition is what [Stream.WaitValue32] asks of a word, after masking it.
// The values are HIP's.
type WaitCondition uint32

// The conditions.
const (
	WaitGreaterOrEqual WaitCondition = iota // word >= value
	WaitEqual                               // word == value
	WaitAnd                                 // a bit is set in both word and value
	WaitNor                                 // a bit of the mask is clear in both
)

// WriteValue32 enqueues one store to an aligned word of device or pinned memory.
// Whoever sees the value also sees the stream's earlier work.
func (s *Stream) WriteValue32(p Pointer, value uint32) error {
	return s.addValues("WriteValue", ValueOp{Ptr: p, Size: 4, Value: uint64(value)})
}

// WriteValue64 is [Stream.WriteValue32] for 8 bytes.
func (s *Stream) WriteValue64(p Pointer, value uint64) error {
	return s.addValues("WriteValue", ValueOp{Ptr: p, Size: 8, Value: value})
}

// WaitValue32 holds the stream's later work until an aligned word of device or
// pinned memory meets a condition. Other streams go on. The host looks at the word,
// at least once a millisecond, so the condition has to last.
func (s *Stream) WaitValue32(p Pointer, value uint32, condition WaitCondition, mask uint32) error {
	return s.addValues("WaitValue", ValueOp{p, 4, uint64(value), true, condition, uint64(mask)})
}

// WaitValue64 is [Stream.WaitValue32] for 8 bytes.
func (s *Stream) WaitValue64(p Pointer, value uint64, condition WaitCondition, mask uint64) error {
	return s.addValues("WaitValue", ValueOp{p, 8, value, true, condition, mask})
}

func (d *Device) resolveWord(p Pointer, size int, access MemAccess) (roc.Span, error) {
	word, err := d.resolveSpan(side{"word", access}, p, size)
	if err != nil {
		return word, err
	}
	return word, word.CheckWord()
}

// A ValueOp is a write of a word or a wait for one, for [Stream.Values] and [ValuesNode].
type ValueOp struct {
	Ptr Pointer
	// Size is 4 or 8 bytes.
	Size  int
	Value uint64
	// Wait makes it as [Stream.WaitValue64], which alone has the rest.
	Wait      bool
	Condition WaitCondition
	Mask      uint64
}

// Values enqueues writes and waits in order. If one is refused, none is enqueued.
func (s *Stream) Values(ops ...ValueOp) error { return s.addValues("Values", ops...) }

func (s *Stream) addValues(op string, ops ...ValueOp) error {
	return s.call(op, func() error {
		c, err := s.device.valuesCommand(ops)
		if err != nil {
			return err
		}
		return s.add(graph.Value, &c, func() NodeSpec { return ValuesSpec{slices.Clone(ops)} })
	})
}

func (d *Device) valuesCommand(ops []ValueOp) (c amd.Command, err error) {
	if len(ops) == 1 {
		return d.valueCommand(ops[0])
	}
	steps := make([]amd.Command, len(ops))
	for i := 0; i < len(ops) && err == nil; i++ {
		steps[i], err = d.valueCommand(ops[i])
	}
	return amd.Sequence(steps), err
}

func (d *Device) valueCommand(op ValueOp) (amd.Command, error) {
	if !op.Wait {
		word, err := d.resolveWord(op.Ptr, op.Size, MemAccessWrite)
		if err == nil {
			err = d.gpu.CheckWritable(word)
		}
		return amd.WriteValue(word, op.Value), err
	}
	word, err := d.resolveWord(op.Ptr, op.Size, MemAccessRead)
	if err == nil && op.Condition > WaitNor {
		err = refuse(ErrInvalidValue, "unknown condition %d", op.Condition)
	}
	value, condition, mask := op.Value, op.Condition, op.Mask
	return amd.AwaitValue(word, func(word uint64) bool {
		word &= mask
		switch condition {
		case WaitGreaterOrEqual:
			return word >= value
		case WaitEqual:
			return word == value
		case WaitAnd:
			return word&value != 0
		}
		return ^(word|value)&mask != 0
	}), err
}
