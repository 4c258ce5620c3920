package test

import (
	"context"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestBuffersArePointers(t *testing.T) {
	r := rig.Open(t)
	s, got := r.Stream(), make([]uint16, 4)
	from, to := value(hipapi.Upload(r.Device, []uint16{1, 2, 3, 4})), value(hipapi.NewBuffer[uint16](r.Device, 4))
	middle := value(hipapi.Wrap[uint16](r.Device, to, hipapi.WrapOptions{Type: hipapi.AllocationDevice, Offset: 2, Len: 2}))
	must(t, s.MemcpyAsync(to, from, from.Size(), hipapi.MemcpyDefault), s.MemsetD16Async(middle, 9, 2),
		s.Memcpy(r.Context(), hipapi.Host(got), to, to.Size(), hipapi.MemcpyDefault))
	if want := []uint16{1, 9, 9, 4}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	// A buffer's own bounds count, and not those of the allocation around it.
	fails(t, s.MemsetD16Async(middle, 0, 3), hipapi.ErrInvalidValue, "6 bytes do not fit in a buffer of 4")
	readOnly := value(hipapi.Wrap[uint16](r.Device, to, hipapi.WrapOptions{Type: hipapi.AllocationDevice, Len: 4, Access: hipapi.MemAccessRead}))
	must(t, s.MemcpyAsync(from, readOnly, 2, hipapi.MemcpyDefault))
	fails(t, s.MemcpyAsync(readOnly, from, 2, hipapi.MemcpyDefault), hipapi.ErrInvalidValue, "destination")
	fails(t, s.WriteValue32(readOnly, 1), hipapi.ErrInvalidValue, "wrapped")

	stranger := value(hipapi.NewBuffer[uint16](rig.Open(t).Device, 4))
	for _, bad := range []hipapi.Pointer{stranger, (*hipapi.Buffer[int])(nil), new(hipapi.Buffer[int]), value(hipapi.NewBuffer[int](r.Device, 0))} {
		fails(t, s.MemsetAsync(bad, 0, 1), hipapi.ErrInvalidValue, "Buffer of this runtime")
	}

	// Its address is reused at once, and the buffer must not reach the new owner.
	p := from.Ptr()
	must(t, from.Free())
	rig.Equal(t, "the next allocation", r.Alloc(8), p)
	fails(t, s.MemsetAsync(from, 0, 1), hipapi.ErrInvalidValue, "freed")
}

func TestFreeContextTakesEveryKind(t *testing.T) {
	r := rig.Open(t)
	owner := value(hipapi.NewBuffer[byte](r.Device, 8))
	wrapped := value(hipapi.Wrap[byte](r.Device, owner, hipapi.WrapOptions{Type: hipapi.AllocationDevice, Len: 8}))
	kinds := []hipapi.Pointer{wrapped, owner, r.Alloc(8), hipapi.Host(value(r.HostMalloc(8, 0)))}

	goOn := make(chan struct{})
	must(t, r.NullStream().LaunchHostFunc(func() { <-goOn }))
	ended, cancel := context.WithCancel(r.Context())
	cancel()
	for _, p := range kinds {
		fails(t, r.FreeContext(ended, p), hipapi.ErrNotReady)
	}
	close(goOn)
	for _, p := range kinds {
		must(t, r.FreeContext(r.Context(), p))
		fails(t, r.FreeContext(r.Context(), p), hipapi.ErrInvalidValue)
	}
}

func TestBuffersOnAStream(t *testing.T) {
	r := rig.Open(t)
	s, got := r.Stream(), make([]int32, 6)
	b := value(hipapi.NewBufferAsync[int32](s, 6))
	must(t, b.FillAsync(s, -7), b.Slice(0, 3).UploadAsync(s, []int32{1, 2, 3}), b.Slice(1, 5).Slice(0, 3).CopyAsync(s, b.Slice(0, 3)),
		b.Slice(6, 6).FillAsync(s, 9), b.DownloadAsync(s, got), s.Synchronize(r.Context()))
	rig.Equal(t, "the elements", [6]int32(got), [6]int32{1, 1, 2, 3, -7, -7})

	part := b.Slice(2, 4)
	fails(t, part.UploadAsync(s, got), hipapi.ErrInvalidValue, "6 elements and the buffer 2")
	fails(t, part.CopyAsync(s, b), hipapi.ErrInvalidValue, "6 elements and the buffer 2")
	fails(t, part.Free(), hipapi.ErrInvalidValue, "slice")
	fails(t, part.FreeAsync(s), hipapi.ErrInvalidValue, "slice")
	for _, bad := range []*hipapi.Buffer[int32]{part.Slice(0, 3), part.Slice(-1, 1), part.Slice(2, 1), b.Slice(0, 7).Slice(0, 0)} {
		fails(t, bad.Fill(0), hipapi.ErrInvalidValue, "has no slice")
		fails(t, bad.Download(nil), hipapi.ErrInvalidValue, "has no slice")
		fails(t, s.Launch(r.Kernel("store"), rig.One, bad, int32(1)), hipapi.ErrInvalidValue, "has no slice")
	}
	must(t, b.FreeAsync(s))
	fails(t, part.FillAsync(s, 0), hipapi.ErrInvalidValue, "freed")
}

func TestFillTakesElementsOfAnySize(t *testing.T) {
	r := rig.Open(t)
	checkFill(t, r, int8(-2))
	checkFill(t, r, [3]byte{1, 2, 3})
	checkFill(t, r, [3]uint16{1, 2, 3})
	checkFill(t, r, 0.1)
	checkFill(t, r, complex(0.1, 0.2))
	checkFill(t, r, [5]int64{1, 2, 3, 4, -5})
	checkFill(t, r, [5]int64{})
}

func checkFill[T comparable](t *testing.T, r *rig.Rig, element T) {
	t.Helper()
	s, got, want := r.Stream(), make([]T, 40), make([]T, 40)
	b := value(hipapi.Upload(r.Device, want))
	captured := value(s.Capture(func() error { return b.Slice(20, 39).FillAsync(s, element) }))
	must(t, b.Slice(1, 18).Fill(element), value(captured.Instantiate()).Launch(s), b.Download(got))
	copy(want[1:18], slices.Repeat([]T{element}, 17))
	copy(want[20:39], slices.Repeat([]T{element}, 19))
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
