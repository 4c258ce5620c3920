package machines

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

var errWrongBytes = errors.New("wrong bytes")

// A workload uses every kind of call of the driver, on two GPUs.
type workload struct {
	ctx context.Context
	uri string

	rt                  *hipapi.Runtime
	d, peer             *hipapi.Device
	module              *hipapi.Module
	mix, scratch        *hipapi.Kernel
	s                   *hipapi.Stream
	first, last         *hipapi.Event
	graph               *hipapi.GraphExec
	kept, work, far     hipapi.DevicePtr
	pooled              hipapi.DevicePtr
	pinned              []byte
	imported, reserved  hipapi.DevicePtr
	registered, managed []byte
	exported            hipapi.DMABuf
	array               *hipapi.Array
	physical            *hipapi.PhysicalMemory
}

// A stage can be run again after it has failed.
type stage struct {
	name string
	run  func() error
}

const workSize = 32 * kib

var keptData, workData = rig.Noise(1, workSize), rig.Noise(2, workSize)

// inTurn stops at the first error.
func inTurn(calls ...func() error) error {
	for _, call := range calls {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}

// into makes a stage of a call that has a result.
func into[T any](name string, place *T, call func() (T, error)) stage {
	return stage{name, func() (err error) {
		*place, err = call()
		return err
	}}
}

func (w *workload) upload(p hipapi.DevicePtr, data []byte) error {
	return w.s.Memcpy(w.ctx, p, hipapi.Host(data), len(data), anyWay)
}

func (w *workload) expect(p hipapi.DevicePtr, want []byte) error {
	got := make([]byte, len(want))
	if err := w.s.Memcpy(w.ctx, hipapi.Host(got), p, len(got), anyWay); err != nil || bytes.Equal(got, want) {
		return err
	}
	return errWrongBytes
}

// mixAt checks that enqueue does to memory what mix does with the salt 5.
func (w *workload) mixAt(p hipapi.DevicePtr, enqueue func() error) error {
	want := slices.Clone(workData)
	mixOnHost(want, 5)
	return inTurn(func() error { return w.upload(p, workData) }, enqueue, func() error { return w.expect(p, want) })
}

func (w *workload) mixIn(p hipapi.DevicePtr) error {
	return w.mixAt(p, func() error { return launchMix(w.s, w.mix, p, workSize, 5) })
}

func (w *workload) mixInHost(b []byte) error {
	p, err := w.d.HostGetDevicePointer(hipapi.Host(b))
	if err != nil {
		return err
	}
	return w.mixIn(p)
}

// copyThrough moves the work to another place and back.
func (w *workload) copyThrough(place hipapi.Pointer) error {
	return inTurn(
		func() error { return w.upload(w.work, workData) },
		func() error { return w.s.MemcpyAsync(place, w.work, workSize, anyWay) },
		func() error { return w.s.MemsetAsync(w.work, 0, workSize) },
		func() error { return w.s.MemcpyAsync(w.work, place, workSize, anyWay) },
		func() error { return w.expect(w.work, workData) })
}

func (w *workload) copyThroughArray() error {
	array, box := hipapi.Pitched{Ptr: w.array}, hipapi.Extent{Width: kib, Height: workSize / kib, Depth: 1}
	return inTurn(
		func() error {
			return w.s.Memcpy3D(w.ctx, array, hipapi.Pitched{Ptr: hipapi.Host(keptData), Pitch: kib}, box, anyWay)
		},
		func() error { return w.s.Memcpy3DAsync(hipapi.Pitched{Ptr: w.work, Pitch: kib}, array, box, anyWay) },
		func() error { return w.expect(w.work, keptData) })
}

func (w *workload) useScratch() error {
	return inTurn(
		func() error { return w.upload(w.work, make([]byte, 4)) },
		func() error { return w.s.Launch(w.scratch, rig.One, w.work, uint32(40), uint32(2)) },
		func() error { return w.expect(w.work, []byte{42, 0, 0, 0}) })
}

func (w *workload) waitAsleep() error {
	return inTurn(
		func() error { return w.first.Record(w.s) },
		func() error { return w.s.LaunchHostFunc(func() {}) },
		func() error { return launchMix(w.s, w.mix, w.work, workSize, 1) },
		func() error { return w.last.Record(w.s) },
		func() error { return w.last.Synchronize(w.ctx) },
		func() error { return errOf(w.last.Since(w.first)) })
}

func (w *workload) open() (err error) {
	// With no cache, each call reaches the driver.
	if w.rt, err = hipapi.Open(hipapi.WithDriver(w.uri), hipapi.WithCacheSize(0)); err == nil {
		w.d, w.peer = w.rt.Devices()[0], w.rt.Devices()[1]
	}
	return err
}

func (w *workload) instantiate() (*hipapi.GraphExec, error) {
	graph, err := w.s.Capture(func() error { return launchMix(w.s, w.mix, w.work, workSize, 5) })
	if err != nil {
		return nil, err
	}
	return graph.Instantiate()
}

// stages end with all freed but the kept buffer, which every stage must leave alone.
func (w *workload) stages() []stage {
	type ptr = hipapi.DevicePtr
	return slices.Concat([]stage{
		{"Open", w.open},
		{"Properties", func() error { return errOf(w.d.Properties()) }},
		{"MemGetInfo", func() error {
			_, _, err := w.d.MemGetInfo()
			return err
		}},
		into("NewStream", &w.s, func() (*hipapi.Stream, error) { return w.d.NewStream(hipapi.WithCUMask([]uint32{0xff})) }),
		into("Malloc", &w.kept, func() (ptr, error) { return w.d.Malloc(workSize) }),
		{"upload", func() error { return w.upload(w.kept, keptData) }},
		into("LoadModule", &w.module, func() (*hipapi.Module, error) { return w.d.LoadModule(rig.Kernels) }),
		into("Kernel", &w.mix, func() (*hipapi.Kernel, error) { return w.module.Kernel("mix") }),
		into("Kernel", &w.scratch, func() (*hipapi.Kernel, error) { return w.module.Kernel("scratch_16") }),
		into("large Malloc", &w.work, func() (ptr, error) { return w.d.Malloc(8 * mib) }),
		{"launch", func() error { return w.mixIn(w.work) }},
		{"scratch", w.useScratch},
		into("HostMalloc", &w.pinned, func() ([]byte, error) { return w.d.HostMalloc(4*mib, 0) }),
		{"pinned copies", func() error { return w.copyThrough(hipapi.Host(w.pinned)) }},
		into("NewEvent", &w.first, func() (*hipapi.Event, error) { return w.d.NewEvent(0) }),
		into("NewEvent", &w.last, func() (*hipapi.Event, error) { return w.d.NewEvent(0) }),
		{"events", w.waitAsleep},
		into("MallocAsync", &w.pooled, func() (ptr, error) { return w.s.MallocAsync(4 * mib) }),
		{"pooled copies", func() error { return w.copyThrough(w.pooled) }},
		into("Instantiate", &w.graph, w.instantiate),
		{"graph", func() error { return w.mixAt(w.work, func() error { return w.graph.Launch(w.s) }) }},
		into("Malloc on the peer", &w.far, func() (ptr, error) { return w.peer.Malloc(4 * mib) }),
		{"peer copies", func() error { return w.copyThrough(w.far) }},
		{"a built-in kernel", func() error { return w.peer.Memset(w.far, 0, 4*mib) }},
	}, w.sharingStages(), []stage{
		{"FreeAsync", func() error { return w.s.FreeAsync(w.pooled) }},
		{"Synchronize", func() error { return w.d.Synchronize(w.ctx) }},
		{"Free on the peer", func() error { return w.peer.Free(w.far) }},
		{"Free", func() error { return w.d.Free(w.work) }},
		{"HostFree", func() error { return w.d.HostFree(hipapi.Host(w.pinned)) }},
		{"Unload", func() error { return w.module.Unload(w.ctx) }},
		{"the kept buffer", func() error { return w.expect(w.kept, keptData) }},
		{"Destroy", func() error { return w.s.Destroy() }},
		{"Trim", func() error { return cmp.Or(w.d.Synchronize(w.ctx), w.d.Trim(), w.peer.Trim()) }},
	})
}

func (w *workload) sharingStages() []stage {
	type ptr = hipapi.DevicePtr
	w.registered = make([]byte, workSize)
	return []stage{
		{"EnablePeerAccess", func() error {
			if can, err := w.d.CanAccessPeer(w.peer); !can {
				return err
			}
			return w.d.EnablePeerAccess(w.peer)
		}},

		into("MallocArray", &w.array, func() (*hipapi.Array, error) {
			return w.d.MallocArray(hipapi.ArrayInfo{Format: hipapi.ChannelFormat{X: 8, Kind: hipapi.ChannelUnsigned}, Width: kib, Height: workSize / kib})
		}),
		{"array copies", w.copyThroughArray},
		{"free the array", func() error { return w.array.Free() }},

		{"HostRegister", func() error { return w.d.HostRegister(hipapi.Host(w.registered), 0) }},
		{"registered memory", func() error { return w.mixInHost(w.registered) }},
		{"HostUnregister", func() error { return w.d.HostUnregister(hipapi.Host(w.registered)) }},

		into("MallocManaged", &w.managed, func() ([]byte, error) { return w.d.MallocManaged(workSize) }),
		{"MemAdvise", func() error {
			return w.d.MemAdvise(hipapi.Host(w.managed), workSize, hipapi.AdviseSetPreferredLocation, hipapi.LocationHost)
		}},
		{"MemPrefetchAsync", func() error {
			return cmp.Or(w.s.MemPrefetchAsync(hipapi.Host(w.managed), workSize, 0), w.s.Synchronize(w.ctx))
		}},
		{"managed memory", func() error { return w.mixInHost(w.managed) }},
		{"free managed memory", func() error { return w.d.HostFree(hipapi.Host(w.managed)) }},

		into("ExportDMABuf", &w.exported, func() (hipapi.DMABuf, error) { return w.d.ExportDMABuf(w.work, 0) }),
		into("ImportDMABuf", &w.imported, func() (ptr, error) { return w.d.ImportDMABuf(w.exported) }),
		{"close the file", func() error { return w.exported.File.Close() }},
		{"imported memory", func() error { return w.mixIn(w.imported) }},
		{"CloseImport", func() error { return w.d.CloseImport(w.imported) }},

		into("MemCreate", &w.physical, func() (*hipapi.PhysicalMemory, error) { return w.d.MemCreate(workSize) }),
		into("MemAddressReserve", &w.reserved, func() (ptr, error) { return w.d.MemAddressReserve(workSize, 0) }),
		{"MemMap", func() error { return w.d.MemMap(w.reserved, workSize, w.physical, 0) }},
		{"MemSetAccess", func() error { return w.d.MemSetAccess(w.reserved, workSize, hipapi.MemAccessReadWrite) }},
		{"virtual memory", func() error { return w.mixIn(w.reserved) }},
		{"MemUnmap", func() error { return w.d.MemUnmap(w.reserved, workSize) }},
		{"Release", func() error { return w.physical.Release() }},
		{"MemAddressFree", func() error { return w.d.MemAddressFree(w.reserved) }},
	}
}
