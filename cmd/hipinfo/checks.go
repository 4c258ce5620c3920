package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rocgo/rocgo/hipapi"
)

// A step tests one feature, on a runtime of its own.
type step struct {
	name   string
	run    func(*probe)
	option hipapi.Option
}

var saxpyStep = step{name: "saxpy", run: func(p *probe) { p.check(runSaxpy(p.ctx, p.Device)) }}

// fullSteps go from what needs least to what needs most, so that the first to
// fail points at the cause.
var fullSteps = []step{
	{name: "allocation", run: checkAllocation},
	{"copies by SDMA", checkSDMA, hipapi.WithCopyEngine(hipapi.CopyEngineSDMA)},
	{"copies by kernel", checkCopies, hipapi.WithCopyEngine(hipapi.CopyEngineKernel)},
	{name: "copies by either", run: checkCopies},
	saxpyStep,
	{name: "grids", run: checkGrids},
	{name: "shared memory", run: checkLDS},
	{name: "atomics", run: checkAtomics},
	{name: "scratch", run: checkScratch},
	{name: "scratch given back", run: checkScratchReturn},
	{name: "call stack", run: checkStack},
	{name: "variables", run: checkVariables},
	{name: "reloading", run: checkReloading},
	{name: "pinned memory", run: checkPinned},
	{name: "pinned pages", run: checkPinnedPages},
	{name: "cached host memory", run: checkCachedHost},
	{name: "slack", run: checkSlack},
	{name: "interrupts", run: checkInterrupts},
	{name: "full rings", run: checkFullRings},
	{name: "streams and events", run: checkStreams},
	{name: "copies beside held streams", run: checkHeldStreams},
	{name: "unit masks", run: checkUnitMask},
	{name: "timestamps", run: checkTimestamps},
	{name: "host functions and values", run: checkHostOrder},
	{name: "pools", run: checkPools},
	{"graphs as packets", checkGraphs, hipapi.WithGraphMode(hipapi.GraphPackets)},
	{"graphs on streams", checkGraphs, hipapi.WithGraphMode(hipapi.GraphStreams)},
	{name: "registered memory", run: checkRegistered},
	{name: "managed memory", run: checkManaged},
	{name: "coarse-grained memory", run: checkCoarseGrained},
	{name: "properties", run: checkProperties},
	{name: "fine-grained memory", run: checkFineGrained},
	{"pitched memory by SDMA", checkPitchedBySDMA, hipapi.WithCopyEngine(hipapi.CopyEngineSDMA)},
	{"pitched memory by kernel", checkPitched, hipapi.WithCopyEngine(hipapi.CopyEngineKernel)},
	{name: "wrapped memory", run: checkWrapped},
	{name: "dma-bufs", run: checkDMABuf},
	{name: "handles for processes", run: checkIPC},
	{name: "virtual memory", run: checkVirtual},
	{name: "arrays", run: checkArrays},
	{name: "maps", run: checkMaps},
	{name: "peer copies", run: checkPeerCopies},
	{name: "peer access", run: checkPeerAccess},
	{name: "peer order", run: checkPeerOrder},
	{name: "peer dma-bufs", run: checkPeerDMABuf},
	{name: "printf", run: checkPrintf},
	{name: "traps", run: checkTrap},
}

const smallWords = 4 * groupSize

func checkAllocation(p *probe) {
	free, total, err := p.MemGetInfo()
	p.check(err)
	p.expect(0 < free && free <= total, "%d of %d bytes are said to be free", free, total)
	for _, words := range []int{1, 1 << 18, min(free/16, 1<<24)} {
		p.check(p.Free(p.alloc(words)))
	}
	p.check(p.Trim())
}

func checkSDMA(p *probe) {
	if p.hasSDMA() {
		checkCopies(p)
	}
}

func checkCopies(p *probe) {
	for _, words := range []int{1, 1023, 1<<20 + 3} {
		t, other, pinned := p.twin(words), p.alloc(words), p.pinned(words, 0)
		p.verify("an upload", t)
		p.copy(other, t.ptr, words)
		p.copy(hipapi.Host(pinned), other, words)
		p.check(compare("a copy within the GPU and then to pinned memory", pinned, t.want))
		copy(pinned, randomWords(words))
		p.copy(other, hipapi.Host(pinned), words)
		p.verify("a copy from pinned memory", twin{other, pinned})
	}
	const size = 4099
	want, got, ptr := make([]byte, size), make([]byte, size), p.alloc(size)
	copy(want[1:], slices.Repeat([]byte{0xa5}, size-3))
	p.check(p.Memset(ptr, 0, size), p.Memset(ptr.Add(1), 0xa5, size-3))
	p.check(p.Memcpy(hipapi.Host(got), ptr, size, hipapi.MemcpyDeviceToHost), compare("an unaligned fill", got, want))
}

func checkGrids(p *probe) {
	const width, height, depth = 3 * 8, 2 * 4, 5 * 3
	t := p.twin(width * height * depth)
	config := hipapi.LaunchConfig{Grid: hipapi.Dim3{X: 3, Y: 2, Z: 5}, Block: hipapi.Dim3{X: 8, Y: 4, Z: 3}}
	p.check(p.NullStream().Launch(p.kernel("coordinates"), config, t.ptr))
	t.apply(func(i int, _ uint32) uint32 { return uint32(i/width/height<<16 | i/width%height<<8 | i%width) })
	p.verify("the coordinates", t)
}

func checkLDS(p *probe) {
	t, kernel := p.twin(smallWords), p.kernel("through_lds")
	config, before := t.cover(), slices.Clone(t.want)
	config.SharedMem = groupSize * wordSize
	blocks, err := kernel.MaxActiveBlocks(groupSize, config.SharedMem)
	p.check(err, p.NullStream().Launch(kernel, config, t.ptr))
	p.expect(blocks > 0, "the kernel is said not to fit")
	t.apply(func(i int, _ uint32) uint32 { return before[i-i%groupSize+groupSize-1-(i+1)%groupSize] })
	p.verify("the words", t)
}

func checkAtomics(p *probe) {
	const items = 1 << 14
	sum := p.twin(1)
	p.check(p.NullStream().Launch(p.kernel("add_up"), hipapi.Cover(items, groupSize), sum.ptr))
	sum.want[0] += items * (items - 1) / 2
	p.verify("the sum", sum)
}

// checkScratch makes a queue's scratch grow while it has work.
func checkScratch(p *probe) {
	t := p.twin(smallWords)
	for _, size := range []uint32{16, 128, 16} {
		p.check(p.NullStream().Launch(p.kernel(fmt.Sprint("scratch_", size)), t.cover(), t.ptr))
		t.apply(func(_ int, word uint32) uint32 { return word + word%size })
	}
	p.verify("the words", t)
}

// checkScratchReturn switches a queue off and on, after which its firmware must ask anew.
func checkScratchReturn(p *probe) {
	for range 2 {
		checkScratch(p)
		p.check(p.Trim())
	}
}

func checkStack(p *probe) {
	t := p.twin(smallWords)
	p.check(p.SetStackSize(4096), p.NullStream().Launch(p.kernel("recurse"), t.cover(), t.ptr))
	t.apply(func(_ int, word uint32) uint32 { return word % 32 * (word%32 + 1) / 2 })
	p.verify("the sums", t)
}

func checkVariables(p *probe) {
	t, kernel := p.twin(smallWords), p.kernel("look_up")
	ptr, _, err := p.module.Global("table")
	p.check(err)
	p.verify("the table's first value", twin{ptr, []uint32{1, 2, 3, 4}})
	table := p.twinAt(ptr, 4)
	p.check(p.NullStream().Launch(kernel, t.cover(), t.ptr))
	t.apply(func(_ int, word uint32) uint32 { return table.want[word%4] })
	p.verify("the entries", t)
}

// checkReloading puts other code where code has run, which the instruction caches must notice.
func checkReloading(p *probe) {
	t := p.twin(smallWords)
	for range 2 {
		p.mix(p.NullStream(), t)
		p.check(p.module.Unload(p.ctx), runSaxpy(p.ctx, p.Device))
		p.module = nil
	}
	p.verify("the words", t)
}

// mixInPlace has kernels and the CPU take turns on memory that both reach.
func (p *probe) mixInPlace(what string, words []uint32, ptr hipapi.DevicePtr) {
	for range 2 {
		t := twin{ptr, randomWords(len(words))}
		copy(words, t.want)
		p.mix(p.NullStream(), t)
		p.check(p.Synchronize(p.ctx), compare(what, words, t.want))
	}
}

func checkPinned(p *probe) {
	for what, flags := range map[string]hipapi.HostFlags{"coherent memory": hipapi.HostCoherent, "cached memory": hipapi.HostNonCoherent} {
		words := p.pinned(smallWords, flags)
		ptr, err := p.HostGetDevicePointer(hipapi.Host(words))
		p.check(err)
		p.mixInPlace(what, words, ptr)
		p.check(p.HostFree(hipapi.Host(words)))
	}
}

// holdFor runs a kernel that ends no sooner than a while after it has begun. It
// returns at that beginning.
func (p *probe) holdFor(s *hipapi.Stream, while time.Duration) (released <-chan struct{}) {
	words, done := p.pinned(2, hipapi.HostCoherent), make(chan struct{})
	p.check(s.Launch(p.kernel("handshake"), hipapi.Cover(1, 1), hipapi.Host(words)))
	for p.check(p.ctx.Err()) && atomic.LoadUint32(&words[0]) == 0 {
		_, err := s.Query()
		p.check(err)
		time.Sleep(time.Millisecond)
	}
	// The runtime's store, unlike the program's, is safe if it is closed meanwhile.
	other := p.stream(hipapi.NonBlocking(), hipapi.WithPriority(hipapi.PriorityHigh))
	time.AfterFunc(while, func() {
		close(done)
		_ = other.WriteValue32(hipapi.Host(words[1:]), 1) // a failure leaves the kernel to the time limit
	})
	return done
}

// checkInterrupts waits for longer than the runtime spins.
func checkInterrupts(p *probe) {
	if !p.launchesReturnAtOnce() {
		return
	}
	s := p.stream()
	released := p.holdFor(s, 30*time.Millisecond)
	p.check(s.Synchronize(p.ctx))
	select {
	case <-released:
	default:
		p.check(errors.New("a wait ended before the kernel did"))
	}
}

// checkFullRings goes round a compute queue's ring, and the space for arguments.
func checkFullRings(p *probe) {
	t := p.twin(1)
	for range 10_000 {
		p.mix(p.NullStream(), t)
	}
	p.verify("the word", t)
}

// checkStreams hands words round streams of each priority, by way of both kinds of engine.
func checkStreams(p *probe) {
	const words = 1 << 16
	t, host, done := p.twin(words), hipapi.Host(p.pinned(words, 0)), p.event()
	for i := range 9 {
		s := p.stream(hipapi.NonBlocking(), hipapi.WithPriority(hipapi.Priority(i%3-1)))
		p.check(s.WaitEvent(done))
		p.mix(s, t)
		if i%2 == 0 {
			p.check(s.MemcpyAsync(host, t.ptr, words*wordSize, hipapi.MemcpyDefault), s.MemsetAsync(t.ptr, 0, words*wordSize))
			p.check(s.MemcpyAsync(t.ptr, host, words*wordSize, hipapi.MemcpyDefault))
		}
		p.check(done.Record(s), s.Destroy())
	}
	p.check(done.Synchronize(p.ctx))
	p.verify("the words", t)
}

// checkUnitMask enables whole words of the mask, which leaves units in every chiplet.
func checkUnitMask(p *probe) {
	t := p.twin(smallWords)
	p.mix(p.stream(hipapi.WithCUMask([]uint32{^uint32(0)})), t)
	p.verify("the words", t)
}

func checkTimestamps(p *probe) {
	if !p.launchesReturnAtOnce() {
		return
	}
	const while = 50 * time.Millisecond
	s, first, last, start := p.stream(), p.event(), p.event(), time.Now()
	p.check(first.Record(s))
	p.holdFor(s, while)
	p.check(last.Record(s), last.Synchronize(p.ctx))
	most := time.Since(start)
	took, err := last.Since(first)
	p.check(err)
	p.expect(while*9/10 <= took && took <= most*11/10, "the GPU's clock gives %v for what took from %v to %v", took, while, most)
}

func checkHostOrder(p *probe) {
	if !p.launchesReturnAtOnce() {
		return
	}
	t, flag := p.twin(smallWords), hipapi.Host(p.pinned(1, 0))
	first, second := p.stream(hipapi.NonBlocking()), p.stream(hipapi.NonBlocking())
	var called atomic.Bool
	salt := rand.Uint32()
	p.check(second.WaitValue32(flag, 1, hipapi.WaitGreaterOrEqual, ^uint32(0)))
	p.launchMix(second, t, salt)
	p.check(first.LaunchHostFunc(func() { called.Store(true) }))
	p.mix(first, t)
	t.mixOnHost(salt)
	p.check(first.WriteValue32(flag, 1), second.Synchronize(p.ctx))
	p.expect(called.Load(), "the host function was not called")
	p.verify("the words", t)
}

func checkPools(p *probe) {
	s, t := p.stream(), p.twin(smallWords)
	for _, pool := range []*hipapi.Pool{p.DefaultPool(), p.HostPool(), p.DefaultPool()} {
		block, err := s.MallocFromPoolAsync(smallWords*wordSize, pool)
		p.check(err, s.MemcpyAsync(block, t.ptr, smallWords*wordSize, hipapi.MemcpyDefault))
		p.mix(s, twin{block, t.want})
		p.check(s.MemcpyAsync(t.ptr, block, smallWords*wordSize, hipapi.MemcpyDefault), s.FreeAsync(block))
	}
	p.verify("the words", t)
	p.check(p.Synchronize(p.ctx), p.DefaultPool().TrimTo(0))
}

func checkGraphs(p *probe) {
	s, t, other, kernel := p.stream(), p.twin(smallWords), p.alloc(smallWords), p.kernel("mix")
	graph, err := s.Capture(func() error {
		p.launchMix(s, t, 1)
		p.check(s.MemcpyAsync(other, t.ptr, smallWords*wordSize, hipapi.MemcpyDefault))
		p.launchMix(s, t, 2)
		return nil
	})
	p.check(err)
	nodes, err := graph.Nodes()
	p.check(err)
	executable, err := graph.Instantiate()
	if !p.check(err) {
		return
	}
	for salt := uint32(2); salt < 5; salt++ {
		p.check(executable.Launch(s))
		t.mixOnHost(1)
		p.verify("the graph's copy", twin{other, t.want})
		t.mixOnHost(salt)
		p.check(executable.SetNodeParams(nodes[len(nodes)-1], hipapi.KernelNode(kernel, t.cover(), t.ptr, salt+1, uint32(smallWords))))
	}
	p.verify("the words", t)
}

// checkTrap makes no page fault, which would cost the process its GPU.
func checkTrap(p *probe) {
	err := p.NullStream().Launch(p.kernel("trap"), hipapi.Cover(1, 1))
	if err == nil {
		err = p.Synchronize(p.ctx)
	}
	if fault, ok := errors.AsType[*hipapi.FaultError](err); !ok || fault.Kind != hipapi.FaultTrap {
		p.check(err, errors.New("a kernel trapped and no call failed"))
	}
}
