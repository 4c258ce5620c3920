package hipapi

import (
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
	return s.writeValue(p, 4, uint64(value))
}

// WriteValue64 is [Stream.WriteValue32] for 8 bytes.
func (s *Stream) WriteValue64(p Pointer, value uint64) error { return s.writeValue(p, 8, value) }

// WaitValue32 holds the stream's later work until an aligned word of device or
// pinned memory meets a condition. Other streams go on. The host looks at the word,
// at least once a millisecond, so the condition has to last.
func (s *Stream) WaitValue32(p Pointer, value uint32, condition WaitCondition, mask uint32) error {
	return s.waitValue(p, 4, uint64(value), condition, uint64(mask))
}

// WaitValue64 is [Stream.WaitValue32] for 8 bytes.
func (s *Stream) WaitValue64(p Pointer, value uint64, condition WaitCondition, mask uint64) error {
	return s.waitValue(p, 8, value, condition, mask)
}

func (d *Device) resolveWord(p Pointer, size int, access MemAccess) (roc.Span, error) {
	word, err := d.resolveSpan(side{"word", access}, p, size)
	if err != nil {
		return word, err
	}
	return word, word.CheckWord()
}

func (s *Stream) writeValue(p Pointer, size int, value uint64) error {
	return s.call("WriteValue", func() error {
		word, err := s.device.resolveWord(p, size, MemAccessWrite)
		if err != nil {
			return err
		}
		if err := s.device.gpu.CheckWritable(word); err != nil {
			return err
		}
		return s.add(graph.Value, new(amd.WriteValue(word, value)), nil)
	})
}

func (s *Stream) waitValue(p Pointer, size int, value uint64, condition WaitCondition, mask uint64) error {
	return s.call("WaitValue", func() error {
		word, err := s.device.resolveWord(p, size, MemAccessRead)
		if err != nil {
			return err
		}
		if condition > WaitNor {
			return refuse(ErrInvalidValue, "unknown condition %d", condition)
		}
		c := amd.AwaitValue(word, func(word uint64) bool {
			switch word &= mask; condition {
			case WaitGreaterOrEqual:
				return word >= value
			case WaitEqual:
				return word == value
			case WaitAnd:
				return word&value != 0
			}
			return ^(word|value)&mask != 0
		})
		return s.add(graph.Value, &c, nil)
	})
}
