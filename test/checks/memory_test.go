package checks

import (
	"runtime"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
)

func TestBoundsOfEachKindOfAllocation(t *testing.T) {
	for name, allocate := range map[string]func(b *bench, size int) hipapi.DevicePtr{
		"device":  func(b *bench, size int) hipapi.DevicePtr { return value(b.Malloc(size)) },
		"pool":    func(b *bench, size int) hipapi.DevicePtr { return value(b.NullStream().MallocAsync(size)) },
		"managed": func(b *bench, size int) hipapi.DevicePtr { return deviceAddress(b, value(b.MallocManaged(size))) },
		"host":    func(b *bench, size int) hipapi.DevicePtr { return deviceAddress(b, value(b.HostMalloc(size, 0))) },
	} {
		for _, size := range []int{4*n + 3, 4096, 1<<20 + 4, 2 << 20} {
			t.Run(name, func(t *testing.T) {
				b := newBench(t, "gfx942?check=all", sound)
				p, _ := allocate(b, size), allocate(b, size)
				b.launch(b.NullStream(), "copy", p.Add(size-4*n))
				b.expect()
				b.launch(b.NullStream(), "copy", p.Add(size-4*n+1))
				b.expect("writes 4 bytes at offset")
			})
		}
	}
}

func deviceAddress(b *bench, host []byte) hipapi.DevicePtr {
	return value(b.HostGetDevicePointer(hipapi.Host(host)))
}

func TestUseAfterFree(t *testing.T) {
	for name, size := range map[string]int{"cached": 4 * n, "given back to the driver": 300 << 20} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "gfx942?check=all", sound)
			p := value(b.Malloc(size))
			must(t, b.Free(p))
			b.launch(b.NullStream(), "copy", p)
			b.expect("sound.hip:4: use after free", "offset 0 of an allocation", "which has been freed")
		})
	}
}

func TestFreeAsync(t *testing.T) {
	for _, lag := range []string{"0", "5ms"} {
		t.Run("in order, lag="+lag, func(t *testing.T) {
			b := newBench(t, "gfx942?check=all&lag="+lag, sound)
			s, other, done := b.stream(), b.stream(), value(b.NewEvent(0))
			for i := range 20 {
				p := value(s.MallocAsync(4*n + i%3*4))
				b.launch(s, "copy", p)
				must(t, done.Record(s), other.WaitEvent(done))
				b.launch(other, "copy", b.out, p)
				must(t, done.Record(other), s.WaitEvent(done), s.FreeAsync(p))
			}
			b.expect()
		})
		t.Run("too late, lag="+lag, func(t *testing.T) {
			b := newBench(t, "gfx942?check=all&lag="+lag, sound)
			s := b.stream()
			p := value(s.MallocAsync(4 * n))
			b.launch(s, "copy", p)
			must(t, s.FreeAsync(p))
			b.launch(s, "copy", p)
			b.expect("use after free")
		})
		t.Run("with no wait, lag="+lag, func(t *testing.T) {
			b := newBench(t, "gfx942?check=all&lag="+lag, sound)
			s := b.stream()
			p := value(s.MallocAsync(4 * n))
			must(t, s.Synchronize(t.Context()))
			b.launch(b.stream(), "copy", p)
			must(t, s.FreeAsync(p))
			b.expect("use after free")
		})
	}
}

func TestReusedMemoryIsBlankAgain(t *testing.T) {
	b := newBench(t, "gfx942?check=all", sound)
	s := b.NullStream()
	first := value(s.MallocAsync(4 * n))
	b.launch(s, "copy", first)
	must(t, s.FreeAsync(first))
	if second := value(s.MallocAsync(4 * n)); second != first {
		t.Fatalf("the pool gave %v after %v", second, first)
	}
	b.launch(s, "copy", b.out, first)
	b.expect("uninitialised read")
}

func TestEveryWayOfWritingCounts(t *testing.T) {
	b := newBench(t, "gfx942?check=all", sound)
	const size = 2 << 20
	for _, write := range []func(p hipapi.DevicePtr) error{
		func(p hipapi.DevicePtr) error { return b.Memset(p, 0, size) },
		func(p hipapi.DevicePtr) error { return b.Memset(p, 0, 4*n) },
		func(p hipapi.DevicePtr) error { return b.Memcpy(p, b.in, 4*n, hipapi.MemcpyDefault) },
		func(p hipapi.DevicePtr) error {
			return b.Memcpy(p, hipapi.Host(make([]byte, size)), size, hipapi.MemcpyDefault)
		},
	} {
		p := value(b.Malloc(size))
		must(t, write(p))
		b.launch(b.NullStream(), "copy", b.out, p)
	}
	b.expect()
}

func TestLeaksHaveTheirStack(t *testing.T) {
	b := newBench(t, "gfx942?check=leaks", sound)
	must(t, b.in.Free(), b.out.Free(), b.zero.Free())
	for range 3 {
		value(b.Malloc(100))
	}
	must(t, b.NullStream().FreeAsync(value(b.NullStream().MallocAsync(8))))
	b.expect()
	must(t, b.runtime.Close())
	b.expect("leak: an allocation of 100 bytes", "made by checks.TestLeaksHaveTheirStack (memory_test.go:", "(3 times)")
}

func TestShadowMemoryFollowsWhatIsTouched(t *testing.T) {
	b := newBench(t, "gfx942?check=all", sound)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	b.launch(b.NullStream(), "copy")
	b.expect()
	const size, places = 64 << 30, 64
	before, p := heap(), value(b.Malloc(size))
	for i := range places {
		b.launch(b.NullStream(), "copy", p.Add(size/places*i))
	}
	b.expect()
	if grown := heap() - before; grown > places*64<<10 {
		t.Errorf("touching %d pages of 64 GiB has taken %d bytes", places, grown)
	}
}
