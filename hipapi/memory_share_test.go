package hipapi

import (
	"errors"
	"testing"
)

func FuzzIpcHandle(f *testing.F) {
	var valid IpcMemHandle
	copy(valid[:], ipcFormat[:])
	valid[32] = 1 // the size
	f.Add(valid[:])
	f.Add([]byte("not a handle"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var handle IpcMemHandle
		copy(handle[:], data)
		h, err := parseHandle(handle)
		switch {
		case err != nil && (handle == valid || !errors.Is(err, ErrInvalidValue)):
			t.Fatalf("%x: %v", handle, err)
		case err == nil && (int(h.Offset) < 0 || int(h.Size) <= 0 || int(h.Pointer) < 0 || h.Pointer >= h.Size):
			t.Fatalf("%x was read as %+v", handle, h)
		}
	})
}
