package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/rocgo/rocgo/hipapi"
)

func addressOf(words []uint32) hipapi.DevicePtr {
	return hipapi.DevicePtr(reflect.ValueOf(words).Pointer())
}

// checkRegistered uses a slice that starts and ends inside pages.
func checkRegistered(p *probe) {
	words := make([]uint32, 3+4*smallWords)[3:]
	p.check(p.HostRegister(hipapi.Host(words), 0))
	ptr, err := p.HostGetDevicePointer(hipapi.Host(words))
	p.check(err)
	p.expect(ptr == addressOf(words), "kernels find the slice at %v, and the CPU at %v", ptr, addressOf(words))
	p.mixInPlace("the slice", words, ptr)
	p.check(p.HostUnregister(hipapi.Host(words)))
}

func checkManaged(p *probe) {
	const size = 4 * smallWords * wordSize
	words, err := hipapi.ManagedSlice[uint32](p.Device, size/wordSize)
	p.check(err)
	ptr, err := p.HostGetDevicePointer(hipapi.Host(words))
	if !p.check(err) {
		return
	}
	for _, place := range []hipapi.Location{hipapi.Location(p.Index()), hipapi.LocationHost} {
		p.check(p.MemAdvise(ptr, size, hipapi.AdviseSetPreferredLocation, place), p.NullStream().MemPrefetchAsync(ptr, size, place), p.Synchronize(p.ctx))
		p.mixInPlace("the slice", words, ptr)
	}
	p.check(p.Free(ptr))
}

func checkFineGrained(p *probe) {
	for _, flags := range []hipapi.MallocFlags{hipapi.MallocFineGrained, hipapi.MallocUncached} {
		ptr, err := p.MallocWithFlags(smallWords*wordSize, flags)
		p.check(err)
		t := p.twinAt(ptr, smallWords)
		p.mix(p.NullStream(), t)
		p.verify(fmt.Sprint("the memory with flags ", flags), t)
	}
}

func checkPitchedBySDMA(p *probe) {
	if p.hasSDMA() {
		checkPitched(p)
	}
}

// checkPitched fills a box within a larger one.
func checkPitched(p *probe) {
	const width, height, depth = 37, 5, 3
	whole := hipapi.Extent{Width: width * wordSize, Height: height, Depth: depth}
	box, err := p.Malloc3D(whole)
	words, want := p.pinned(width*height*depth, 0), randomWords(width*height*depth)
	copy(words, want)
	s, host, inner := p.NullStream(), hipapi.Pitched{Ptr: hipapi.Host(words), Pitch: whole.Width, Rows: height}, box
	inner.X, inner.Y, inner.Z = wordSize, 1, 1
	p.check(err, s.Memcpy3D(p.ctx, box, host, whole, hipapi.MemcpyDefault))
	clear(words)
	p.check(s.Memset3DAsync(inner, 0xff, hipapi.Extent{Width: 2 * wordSize, Height: 2, Depth: 2}), s.Memcpy3D(p.ctx, host, box, whole, hipapi.MemcpyDefault))
	for i := range want {
		if x, y, z := i%width, i/width%height, i/width/height; min(x, y, z) >= 1 && max(x, y, z) <= 2 {
			want[i] = ^uint32(0)
		}
	}
	p.check(compare("the box", words, want))
}

func checkWrapped(p *probe) {
	t, released := p.twin(smallWords), false
	buffer, err := hipapi.Wrap[uint32](p.Device, t.ptr, hipapi.WrapOptions{
		Type: hipapi.AllocationDevice, Offset: wordSize, Len: smallWords - 1,
		Access: hipapi.MemAccessReadWrite, Usage: hipapi.UsageAll, Release: func() { released = true },
	})
	p.check(err)
	p.mix(p.NullStream(), twin{buffer.Ptr(), t.want[1:]})
	p.check(buffer.Free())
	p.expect(released, "the memory was not released")
	p.verify("the words", t)
}

// mixThrough works on a twin through another mapping of it, and ends that.
func (p *probe) mixThrough(alias hipapi.DevicePtr, t twin) {
	p.mix(p.NullStream(), twin{alias, t.want})
	p.check(p.CloseImport(alias))
	p.verify("the original", t)
}

func checkDMABuf(p *probe) {
	t := p.twin(smallWords)
	exported, err := p.ExportDMABuf(t.ptr, hipapi.ExportWholeBlock)
	if !p.offered(err) {
		return
	}
	alias, err := p.ImportDMABuf(exported)
	p.check(err, exported.File.Close())
	p.mixThrough(alias, t)
}

// importerVariable makes this program the other process of checkIPC.
const importerVariable = "HIPINFO_IMPORT_ON_DEVICE"

const importerSalt = 7

func checkIPC(p *probe) {
	t := p.twin(smallWords)
	handle, err := p.IpcGetMemHandle(t.ptr, hipapi.ExportWholeBlock)
	if !p.offered(err) {
		return
	}
	self, err := os.Executable()
	importer := exec.CommandContext(p.ctx, self)
	importer.Args[0], importer.Stdin = "hipinfo", bytes.NewReader(handle[:])
	importer.Env = append(os.Environ(), driverVariable+"="+p.driver, fmt.Sprint(importerVariable, "=", p.Index()))
	if p.check(err) {
		out, err := importer.CombinedOutput()
		p.expect(err == nil, "the other process: %v: %s", err, bytes.TrimSpace(out))
	}
	t.mixOnHost(importerSalt)
	p.verify("the words", t)
}

// runImporter mixes the words behind the handle in its input.
func runImporter(ctx context.Context, name string, input io.Reader) error {
	rt, err := hipapi.Open()
	if err != nil {
		return err
	}
	device, err := rt.Device(name)
	p := &probe{Device: device, ctx: ctx, err: err}
	var handle hipapi.IpcMemHandle
	_, err = io.ReadFull(input, handle[:])
	p.check(err)
	ptr, err := p.IpcOpenMemHandle(handle)
	p.check(err)
	p.launchMix(p.NullStream(), twin{ptr, make([]uint32, smallWords)}, importerSalt)
	p.check(p.Synchronize(ctx), p.CloseImport(ptr), rt.Close())
	return p.err
}

func openDMABufs() (count int) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); strings.Contains(target, "dmabuf") {
			count++
		}
	}
	return count
}

// checkVirtual maps one piece of memory twice.
func checkVirtual(p *probe) {
	size := hipapi.MemGranularity()
	physical, err := p.MemCreate(size)
	if !p.offered(err) {
		return
	}
	ptr, err := p.MemAddressReserve(2*size, 0)
	p.check(err, p.MemMap(ptr, size, physical, 0), p.MemMap(ptr.Add(size), size, physical, 0), p.MemSetAccess(ptr, 2*size, hipapi.MemAccessReadWrite))
	if !p.check() {
		return
	}
	t := p.twinAt(ptr, size/wordSize)
	p.mix(p.NullStream(), twin{ptr.Add(size), t.want})
	p.verify("the first mapping", t)
	p.expect(openDMABufs() == 0, "mapped memory holds a descriptor")
	p.check(p.MemUnmap(ptr, 2*size), physical.Release(), p.MemAddressFree(ptr))
}

func checkArrays(p *probe) {
	const width, height = 50, 7
	array, err := p.MallocArray(hipapi.ArrayInfo{Format: hipapi.ChannelFormat{X: 32, Kind: hipapi.ChannelUnsigned}, Width: width, Height: height})
	if !p.offered(err) {
		return
	}
	t, got := twin{want: randomWords(width * height)}, make([]uint32, width*height)
	s, whole := p.NullStream(), hipapi.Extent{Width: width * wordSize, Height: height, Depth: 1}
	p.check(
		s.Memcpy3D(p.ctx, hipapi.Pitched{Ptr: array}, hipapi.Pitched{Ptr: hipapi.Host(t.want), Pitch: whole.Width}, whole, hipapi.MemcpyDefault),
		s.Launch(p.kernel("add_coordinates"), hipapi.Cover(width*height, width), array),
		s.Memcpy3D(p.ctx, hipapi.Pitched{Ptr: hipapi.Host(got), Pitch: whole.Width}, hipapi.Pitched{Ptr: array}, whole, hipapi.MemcpyDefault))
	t.apply(func(i int, word uint32) uint32 { return word + uint32(i/width<<8|i%width) })
	p.check(compare("the texels", got, t.want), array.Free())
}
