package ops

import (
	"errors"
	"fmt"

	"github.com/rocgo/rocgo/hipapi"
)

// A call is one use of an operation. After its first error it enqueues no more work.
type call struct {
	op        string
	stream    *hipapi.Stream
	workspace []hipapi.DevicePtr
	err       error
}

// A buffer is a [hipapi.Buffer] of any type.
type buffer interface {
	Err() error
	Ptr() hipapi.DevicePtr
	Size() int
}

// An operand is a buffer with the name of its parameter.
type operand struct {
	name string
	buffer
}

// begin checks that the buffers can be used.
func begin(op string, s *hipapi.Stream, operands ...operand) *call {
	c := &call{op: "ops." + op, stream: s}
	if s.Device() == nil {
		c.err = &hipapi.Error{Op: c.op, Code: hipapi.ErrInvalidHandle, Err: errors.New("the stream is nil")}
	}
	for _, o := range operands {
		c.record(o.name+": ", o.Err())
	}
	return c
}

// record keeps the first error, as one of the operation.
func (c *call) record(prefix string, err error) {
	if err == nil || c.err != nil {
		return
	}
	c.err = err
	if cause, ok := errors.AsType[*hipapi.Error](err); ok && cause.Err != nil {
		c.err = &hipapi.Error{Op: c.op, Code: cause.Code, Err: fmt.Errorf("%s%w", prefix, cause.Err)}
	}
}

func (c *call) refuse(format string, args ...any) {
	c.record("", &hipapi.Error{Code: hipapi.ErrInvalidValue, Err: fmt.Errorf(format, args...)})
}

// apart refuses a result that shares memory with another buffer.
func (c *call) apart(result operand, others ...operand) {
	for _, o := range others {
		if max(result.Ptr(), o.Ptr()) < min(result.Ptr().Add(result.Size()), o.Ptr().Add(o.Size())) {
			c.refuse("%s overlaps %s", result.name, o.name)
		}
	}
}

// apartOrSame lets an operation work in place.
func (c *call) apartOrSame(result, input operand) {
	if result.Ptr() != input.Ptr() || result.Size() != input.Size() {
		c.apart(result, input)
	}
}

func (c *call) sameLength(a string, aLen int, b string, bLen int) {
	if aLen != bLen {
		c.refuse("%s has %d elements and %s %d", a, aLen, b, bLen)
	}
}

// rowLength returns that of a buffer's rows, or 0 after an error.
func (c *call) rowLength(name string, length, rows int) int {
	switch {
	case rows > 0 && length%rows == 0:
		return length / rows
	case length > 0:
		c.refuse("the %d elements of %s do not make %d rows of one length", length, name, rows)
	}
	return 0
}

// allocate returns workspace that lasts until the call ends.
func (c *call) allocate(size int) hipapi.DevicePtr {
	if c.err != nil || size == 0 {
		return 0
	}
	p, err := c.stream.MallocAsync(size)
	c.record("workspace: ", err)
	c.workspace = append(c.workspace, p)
	return p
}

// launch does nothing for an empty grid.
func (c *call) launch(f *hipapi.Function, grid hipapi.Dim3, args ...any) {
	if c.err == nil && grid.X > 0 {
		c.record("", f.Launch(c.stream, hipapi.LaunchConfig{Grid: grid, Block: hipapi.Dim3{X: blockSize}}, args...))
	}
}

func (c *call) end() error {
	for _, p := range c.workspace {
		c.record("workspace: ", c.stream.FreeAsync(p))
	}
	return c.err
}
