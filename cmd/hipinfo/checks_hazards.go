package main

import (
	"encoding/binary"
	"math"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/rocgo/rocgo/hipapi"
)

// These steps try what is right by AMD's source and the kernel's, and could be wrong on a GPU.

// checkHeldStreams copies and loads code while other streams' copies wait for their kernels.
func checkHeldStreams(p *probe) {
	if !p.launchesReturnAtOnce() || !p.hasCopyEngine() {
		return
	}
	const streams, words = 8, 1 << 14
	gate, handshake := p.pinned(2, hipapi.HostCoherent), p.kernel("handshake")
	var held [streams]twin
	var downloads [streams][]uint32
	for i := range held {
		held[i], downloads[i] = p.twin(words), p.pinned(words, 0)
	}
	for i, t := range held {
		s := p.stream(hipapi.NonBlocking())
		p.check(s.Launch(handshake, hipapi.Cover(1, 1), hipapi.Host(gate)))
		p.mix(s, twin{t.ptr, t.want[:smallWords]})
		p.check(s.MemcpyAsync(hipapi.Host(downloads[i]), t.ptr, words*wordSize, hipapi.MemcpyDefault))
	}
	p.verify("the words of a free stream", p.twin(words))
	_, err := p.LoadModule(featureBundle)
	if !p.check(err) {
		return
	}
	atomic.StoreUint32(&gate[1], 1)
	p.check(p.Synchronize(p.ctx))
	for i, t := range held {
		p.check(compare("the download of a held stream", downloads[i], t.want))
	}
}

// hasCopyEngine asks a runtime that is confined to one.
func (p *probe) hasCopyEngine() bool {
	rt, err := hipapi.Open(hipapi.WithDriver(p.driver), hipapi.WithDefaultDevice(p.Index()), hipapi.WithCopyEngine(hipapi.CopyEngineSDMA))
	if !p.check(err) {
		return false
	}
	confined := &probe{Device: rt.DefaultDevice()}
	confined.hasSDMA()
	return p.check(confined.err, rt.Close())
}

// peek returns when a kernel has read a word. No fence follows it.
func (p *probe) peek(word hipapi.DevicePtr) {
	seen := p.pinned(1, hipapi.HostCoherent)
	args, err := binary.Append(nil, binary.LittleEndian, []hipapi.DevicePtr{word, addressOf(seen)})
	p.check(err, p.NullStream().Launch(p.kernel("peek"), hipapi.Cover(1, 1), hipapi.Packed(args)))
	for p.check(p.ctx.Err()) && atomic.LoadUint32(&seen[0]) == 0 {
		_, err := p.HostGetDevicePointer(hipapi.Host(seen)) // any call tells of a fault
		p.check(err)
		time.Sleep(time.Millisecond)
	}
}

// checkCachedHost has the CPU write to a line that is in L2.
func checkCachedHost(p *probe) {
	words, t := p.pinned(8, hipapi.HostNonCoherent), p.twin(7)
	for range 2 {
		p.peek(addressOf(words))
		if !p.check() {
			return
		}
		t.want = randomWords(7)
		copy(words[1:], t.want)
		p.copy(t.ptr, hipapi.Host(words[1:]), 7)
		p.verify("the words", t)
	}
}

// checkSlack reads past the end of an allocation, as rocBLAS does.
func checkSlack(p *probe) {
	if ptr := p.alloc(1000 * 1001); p.check() {
		p.peek(ptr.Add(4<<20 - wordSize))
	}
}

func checkPinnedPages(p *probe) {
	if pinned, err := p.HostMalloc(1<<20, 0); p.check(err) {
		p.check(lendPages(pinned))
	}
}

func checkCoarseGrained(p *probe) {
	managed, err := hipapi.ManagedSlice[uint32](p.Device, smallWords)
	registered := make([]uint32, smallWords)
	if !p.check(err, p.MemAdvise(hipapi.Host(managed), smallWords*wordSize, hipapi.AdviseSetCoarseGrain, 0),
		p.HostRegister(hipapi.Host(registered), hipapi.HostRegisterCoarseGrained)) {
		return
	}
	for what, words := range map[string][]uint32{"managed memory": managed, "registered memory": registered} {
		p.check(p.NullStream().Launch(p.kernel("add_float"), hipapi.Cover(groupSize, groupSize), hipapi.Host(words)), p.Synchronize(p.ctx))
		p.expect(words[0] == math.Float32bits(groupSize), "%d atomic additions to %s gave %v", groupSize, what, math.Float32frombits(words[0]))
		p.mixInPlace(what, words, addressOf(words))
	}
}

// checkProperties tries what the device claims.
func checkProperties(p *probe) {
	properties, err := p.Properties()
	if !p.check(err) {
		return
	}
	if sum := p.pinned(1, 0); properties.HostAtomics {
		p.check(p.NullStream().Launch(p.kernel("add_up"), hipapi.Cover(groupSize, groupSize), hipapi.Host(sum)), p.Synchronize(p.ctx))
		p.check(compare("a sum in host memory", sum, []uint32{groupSize * (groupSize - 1) / 2}))
	}
	if properties.PageableMemoryAccess {
		words := randomWords(smallWords)
		var pinner runtime.Pinner
		pinner.Pin(&words[0])
		p.peek(addressOf(words))
		pinner.Unpin()
	}
	_, err = p.MemCreate(hipapi.MemGranularity())
	p.expect(properties.VirtualMemory == (err == nil), "virtual memory is said to be %t, and MemCreate gives %v", properties.VirtualMemory, err)
}
