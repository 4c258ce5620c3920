package test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// objectRig is a context of package amd, with a queue and the mix kernel for each device.
type objectRig struct {
	*amd.Context
	t       *testing.T
	ctx     context.Context
	machine *sim.Machine
	devices []*amd.Device
	queues  []*amd.HostQueue
	kernels []*hsa.Kernel
}

// openObjectRig confines copies to SDMA, so that their packets can be counted.
func openObjectRig(t *testing.T, variant string) *objectRig {
	t.Helper()
	f, uri := &objectRig{t: t, ctx: t.Context()}, rig.Driver()
	if rig.Simulated() {
		f.machine = rig.NewMachine(t, variant)
		uri = f.machine.URI()
	}
	f.Context = value(amd.Open(amd.Config{Platform: roc.Config{Driver: uri, Engine: roc.EngineSDMA}}))
	t.Cleanup(func() { must(t, f.Close()) })
	f.devices = f.Devices()[:min(len(f.Devices()), 2)]
	for _, d := range f.devices {
		f.queues = append(f.queues, value(d.NewQueueGroup().NewQueue(roc.QueueConfig{})))
		f.kernels = append(f.kernels, value(value(d.GPU().Load(f.ctx, rig.Kernels)).Kernel("mix")))
	}
	return f
}

// mix runs the kernel over an object on a device, and does the same to model.
func (f *objectRig) mix(device int, m *amd.Memory, salt uint32, model []byte) {
	f.t.Helper()
	n, addr := uint32(m.Size()/4), uint64(value(m.On(f.devices[device])).Addr())
	var d hsa.Dispatch
	must(f.t, d.Set(f.kernels[device], hsa.Shape{Groups: [3]uint32{(n + 255) / 256, 1, 1}, GroupSize: [3]uint32{256, 1, 1}}),
		errOf(binary.Encode(d.Args(), binary.LittleEndian, [3]uint64{addr, addr, uint64(salt) | uint64(n)<<32})),
		errOf(f.queues[device].EnqueueUsing(f.ctx, amd.Launch(&d), []amd.Use{{Memory: m, Access: roc.AccessWrite}})))
	for word := range slices.Chunk(model, 4) {
		binary.LittleEndian.PutUint32(word, binary.LittleEndian.Uint32(word)*32+salt)
	}
}

func (f *objectRig) finish() {
	f.t.Helper()
	for _, d := range f.devices {
		must(f.t, d.Finish(f.ctx))
	}
}

// read downloads a device's copy of an object as it is, current or not.
func (f *objectRig) read(device int, m *amd.Memory) []byte {
	f.t.Helper()
	f.finish()
	got := make([]byte, m.Size())
	must(f.t, errOf(f.queues[device].Enqueue(f.ctx, amd.Read(got, value(m.On(f.devices[device]))))))
	return got
}

// object returns an object with a host copy, and the same bytes again.
func (f *objectRig) object(size int) (*amd.Memory, []byte) {
	host := rig.Noise(1, size+3)[3:]
	return value(f.NewMemory(amd.MemoryConfig{Size: uint64(size), Host: host})), bytes.Clone(host)
}

func TestMapsAreDirectOrShareATarget(t *testing.T) {
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		f := openObjectRig(t, variant)
		_, largeBAR := f.devices[0].GPU().Agent().Node().VRAM()
		m, want := f.object(3 * 4096)
		q := f.queues[0]
		f.mix(0, m, 1, want)

		outer := value(q.Map(f.ctx, m, 100, 8000, roc.AccessWrite))
		rig.Equal(t, "whether the map is direct", outer.Direct(), largeBAR)
		rig.SameBytes(t, "the map", outer.Bytes(), want[100:8100])
		outer.Bytes()[5000], want[5100] = 0xAB, 0xAB
		// It overlaps the first, and must not wipe out the store to that.
		inner, ready, err := q.EnqueueMap(f.ctx, m, 5000, 6000, roc.AccessRead)
		must(t, err, ready.Await(f.ctx))
		rig.SameBytes(t, "the nested map", inner.Bytes(), want[5000:11000])
		rig.Equal(t, "whether the maps share their bytes", &inner.Bytes()[0] == &outer.Bytes()[4900], true)
		rig.Equal(t, "freeing a mapped object", m.Free(f.ctx), amd.ErrMapped)

		first := &outer.Bytes()[0]
		must(t, q.Unmap(f.ctx, outer))
		rig.Equal(t, "a second unmap", q.Unmap(f.ctx, outer), roc.ErrUnmapped)
		rig.SameBytes(t, "the map that outlives the other", inner.Bytes(), want[5000:11000])
		if !largeBAR {
			inner.Bytes()[5999]++ // not mapped for writing, so not written back
		}
		must(t, errOf(q.EnqueueUnmap(f.ctx, inner)))
		f.finish()
		if !largeBAR {
			rig.Equal(t, "whether the target went with the last map", isMapped(t, first), false)
		}

		again := value(q.Map(f.ctx, m, 100, 50, roc.AccessWriteInvalidate))
		rig.Equal(t, "whether a direct map keeps its address", &again.Bytes()[0] == first || !largeBAR, true)
		copy(again.Bytes(), rig.Noise(2, 50))
		copy(want[100:], rig.Noise(2, 50))
		must(t, errOf(q.EnqueueUnmap(f.ctx, again)))
		f.mix(0, m, 2, want)
		rig.SameBytes(t, "the device's copy", f.read(0, m), want)
		must(t, m.Free(f.ctx))
		rig.Equal(t, "a freed object", errOf(m.Sub(0, 1)), roc.ErrFreed)
	})
}

// isMapped reports whether the process can still read a byte.
func isMapped(t *testing.T, b *byte) bool {
	t.Helper()
	memory := value(os.Open("/proc/self/mem"))
	defer memory.Close()
	_, err := memory.ReadAt(make([]byte, 1), int64(reflect.ValueOf(b).Pointer()))
	return err == nil
}

func TestSyncFlags(t *testing.T) {
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		for name, c := range map[string]struct {
			flags amd.SyncFlags
			moved [5]bool // before, the view's start, its own view, its end, after
		}{
			"none":        {0, [5]bool{true, true, true, true, true}},
			"skip parent": {amd.SkipParent, [5]bool{false, true, true, true, false}},
			"skip views":  {amd.SkipViews, [5]bool{true, true, false, true, true}},
			"skip both":   {amd.SkipParent | amd.SkipViews, [5]bool{false, true, false, true, false}},
		} {
			f := openObjectRig(t, variant)
			host := make([]byte, 500)
			m := value(f.NewMemory(amd.MemoryConfig{Size: 500, Host: host}))
			view := value(m.Sub(100, 300))
			must(t, errOf(view.Sub(100, 100)))
			check := func(direction string, got []byte, fresh byte) {
				t.Helper()
				for i, moved := range c.moved {
					rig.Equal(t, name+": "+direction, got[100*i] == fresh && got[100*i+99] == fresh, moved)
				}
			}
			q := f.queues[0]
			f.mix(0, m, 0x01010101, nil)
			must(t, value(q.SyncToHost(f.ctx, view, c.flags)).Await(f.ctx))
			check("to the host", host, 1)

			copy(value(q.HostBytes(f.ctx, m, roc.AccessWriteInvalidate)), bytes.Repeat([]byte{2}, 500))
			must(t, errOf(q.SyncFromHost(f.ctx, view, c.flags)))
			check("from the host", f.read(0, m), 2)
		}
	})
}

func TestVersionAndLastWriter(t *testing.T) {
	f := openObjectRig(t, "")
	m := value(f.NewMemory(amd.MemoryConfig{Size: 800}))
	left, right := value(m.Sub(0, 400)), value(m.Sub(400, 400))
	check := func(m *amd.Memory, wantVersion uint64, wantWriter *amd.Device) {
		t.Helper()
		version, writer, err := m.Version()
		rig.Equal(t, "the version and writer", [3]any{version, writer, err}, [3]any{wantVersion, wantWriter, nil})
	}
	check(m, 0, nil)
	f.mix(0, left, 1, nil)
	check(m, 1, f.devices[0])
	check(right, 0, nil)
	must(t, errOf(f.queues[0].HostBytes(f.ctx, right, roc.AccessWrite)), errOf(f.queues[0].HostBytes(f.ctx, m, roc.AccessRead)))
	check(m, 2, nil)
	check(left, 1, f.devices[0])
	rig.Equal(t, "a view past the end", errors.Is(errOf(left.Sub(1, 400)), roc.ErrOutOfRange), true)
}

func TestEveryKindOfMemory(t *testing.T) {
	rig.NeedsOfDriver(t, kfd.FeatureExportDMABuf)
	t.Setenv("HSA_XNACK", "1")
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		f := openObjectRig(t, strings.Replace(variant, "?", "gfx942?", 1))
		gpu, q := f.devices[0].GPU(), f.queues[0]
		const size = 8192
		exported, pointed := value(gpu.NewSoleBuffer(hsa.VRAM, 2*size, 0)), value(gpu.NewBuffer(hsa.VRAM, size))
		file, offset, err := exported.Export(false)
		must(t, err)
		defer file.Close()
		kinds := map[*roc.Memory]roc.Kind{
			&value(gpu.NewBuffer(hsa.VRAM, size)).Memory:            roc.KindNormal,
			&value(gpu.NewBuffer(hsa.HostNonCoherent, size)).Memory: roc.KindHost,
			&value(gpu.Import(file, offset+400, size)).Memory:       roc.KindInterop,
			&value(gpu.Pin(make([]byte, size+4)[4:], false)).Memory: roc.KindPointerGiven,
			gpu.Given(pointed.Addr(), size, nil, false):             roc.KindPointerGiven,
		}
		if arena, err := gpu.Arena(make([]byte, size)); err == nil {
			kinds[arena] = roc.KindArena
		} else {
			rig.Equal(t, "why there is no arena", errors.Is(err, errors.ErrUnsupported) && !strings.Contains(variant, "svm=on"), true)
		}
		for memory, kind := range kinds {
			rig.Equal(t, "the kind", memory.Kind(), kind)
			m, want := value(f.devices[0].Adopt(memory)), rig.Noise(byte(kind), size)
			mapping := value(q.Map(f.ctx, m, 0, size, roc.AccessWriteInvalidate))
			copy(mapping.Bytes(), want)
			must(t, q.Unmap(f.ctx, mapping))
			f.mix(0, m, 5, want)
			rig.SameBytes(t, "the host copy", value(q.HostBytes(f.ctx, m, roc.AccessRead)), want)
			if kind == roc.KindInterop {
				rig.SameBytes(t, "the exporter's bytes", f.read(0, value(f.devices[0].Adopt(&exported.Memory)))[400:][:size], want)
			}
			must(t, m.Free(f.ctx))
		}
		_, _, err = pointed.Export(false)
		rig.Equal(t, "the export of a carved buffer", err, roc.ErrSharedBlock)
		rig.Equal(t, "the import of no dma-buf", errors.Is(errOf(gpu.Import(nil, 0, 1)), hsa.ErrNotDMABuf), true)
	})
}

func TestHostRegionObjectsNeverMove(t *testing.T) {
	f := openObjectRig(t, "?gpus=2")
	if f.machine == nil {
		t.Skip("this test looks into the simulator")
	}
	m, want := value(f.NewMemory(amd.MemoryConfig{Size: 400, Region: hsa.HostNonCoherent})), rig.Noise(1, 400)
	before := f.machine.Stats().SDMAPackets
	copy(value(f.queues[0].HostBytes(f.ctx, m, roc.AccessWrite)), want)
	for salt := range 4 {
		f.mix(salt%2, m, uint32(salt), want)
	}
	mapping := value(f.queues[0].Map(f.ctx, m, 0, 400, roc.AccessRead))
	rig.SameBytes(t, "the object", mapping.Bytes(), want)
	rig.Equal(t, "direct, and the packets", [2]any{mapping.Direct(), f.machine.Stats().SDMAPackets}, [2]any{true, before})
}

func TestRecreate(t *testing.T) {
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		f := openObjectRig(t, variant)
		data, q := rig.Noise(1, 5000), f.queues[0]
		b := value(f.devices[0].GPU().NewBuffer(hsa.VRAM, 5000))
		must(t, errOf(q.Enqueue(f.ctx, amd.Write(b.Span(), data))))
		rig.Equal(t, "a bad alignment", errors.Is(errOf(b.Recreate(f.ctx, 1, 3, false)), roc.ErrOutOfRange), true)
		rig.Equal(t, "too large a size", errors.Is(errOf(b.Recreate(f.ctx, 1<<44, 0, false)), hsa.ErrOutOfMemory), true)

		grown := value(b.Recreate(f.ctx, 9000, mib, false))
		rig.Equal(t, "the grown buffer", [3]any{grown.Size(), uint64(grown.Addr() % mib), grown.Kind()}, [3]any{uint64(9000), uint64(0), roc.KindNormal})
		rig.Equal(t, "the old one", errors.Is(b.Free(), roc.ErrFreed), true)
		system := value(grown.Recreate(f.ctx, 4000, 0, true))
		rig.Equal(t, "the kind in system memory", system.Kind(), roc.KindHost)
		rig.SameBytes(t, "its bytes", system.Span().Bytes(), data[:4000])
	})
}
