package hipapi

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/roc"
)

// Clang makes two variables of a __managed__ one. That with its name is a pointer, which the loader
// sets, and the one with this suffix has the initial value.
const initialValueSuffix = ".managed"

// bindManaged points each managed variable at its memory. It has a stream of its own, so as not to
// wait for the program's work or disturb a capture.
func (m *Module) bindManaged(given map[string]DevicePtr) (err error) {
	var names []string
	for global := range m.program.GlobalNames() {
		name, isInitialValue := strings.CutSuffix(global, initialValueSuffix)
		if _, hasPointer := m.program.Global(name); isInitialValue && hasPointer {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	s, err := m.device.NewStream(NonBlocking())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Destroy()) }()
	m.managed = make(map[string]*roc.Buffer)
	slices.Sort(names)
	for _, name := range names {
		memory := given[name]
		if memory == 0 {
			if memory, err = m.newManaged(name, s); err != nil {
				return err
			}
		}
		pointer, _ := m.program.Global(name)
		if err := s.Memcpy(context.Background(), m.enter(pointer), Host([]DevicePtr{memory}), int(pointer.Size()), MemcpyHostToDevice); err != nil {
			return err
		}
	}
	return nil
}

func (m *Module) newManaged(name string, s *Stream) (DevicePtr, error) {
	initial, _ := m.program.Global(name + initialValueSuffix)
	buffer, err := m.device.gpu.NewManagedBuffer(max(initial.Size(), 1))
	if err != nil {
		return 0, err
	}
	m.managed[name] = buffer
	memory := m.enter(buffer.Span())
	return memory, s.Memcpy(context.Background(), memory, m.enter(initial), int(initial.Size()), MemcpyDefault)
}
