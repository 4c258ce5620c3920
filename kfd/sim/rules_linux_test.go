package sim_test

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// A breach breaks one rule, and names words that the violation must have.
type breach struct {
	name, uri string
	words     []string
	commit    func(r *rig)
}

func testBreaches(t *testing.T, breaches []breach) {
	for _, b := range breaches {
		t.Run(b.name, func(t *testing.T) {
			r := newRig(t, b.uri)
			b.commit(r)
			r.wantViolation(b.words...)
		})
	}
}

func words(list ...string) []string { return list }

// created makes a queue after spoil has changed its plan.
func created(spoil func(r *rig, q *aqlQueue)) func(*rig) {
	return func(r *rig) {
		q := r.planAQL()
		spoil(r, q)
		check(r.t, q.create())
	}
}

func withField(offset uint64, value uint32) func(*rig) {
	return created(func(_ *rig, q *aqlQueue) { store32(q.pointers.address+offset, value) })
}

func TestQueueRules(t *testing.T) {
	testBreaches(t, []breach{
		{"ring base", "", words("amd_queue_t", "base_address"), withField(8, 0)},
		{"ring size", "", words("amd_queue_t", "size is 0x1000"), withField(24, 64*aqlSlots)},
		{"caps", "", words("amd_queue_t", "caps"), withField(40, 4)},
		{"aperture", "", words("amd_queue_t", "private_segment_aperture"), withField(68, 0)},
		{"compute units", "", words("amd_queue_t", "max_cu_id"), withField(72, 37)},
		{"read index offset", "", words("amd_queue_t", "read_dispatch_id"), withField(136, 0)},
		{"pointer size", "", words("amd_queue_t", "64-bit"), withField(180, 0)},
		{"zeroed ring", "", words("INVALID", "slot 0"), created(func(_ *rig, q *aqlQueue) { clear(q.ring.bytes()) })},
		{"no end-of-pipe buffer", "gfx1100", words("no end-of-pipe"), created(func(_ *rig, q *aqlQueue) { q.args.EOPBufferAddress = 0 })},
		{"save header", "", words("header", "XCC 7"), created(func(_ *rig, q *aqlQueue) {
			store32(q.saveArea.address+7*uint64(q.args.CtxSaveRestoreSize)+16, 0)
		})},
		{"small save area on an old kernel", "gfx90a?kfd=1.11", words("large enough", "save area have"), created(func(_ *rig, q *aqlQueue) {
			q.args.CtxSaveRestoreSize -= page
		})},
		{"ring unmapped on an old kernel", "gfx90a?kfd=1.11", words("while it lives", "unmapped"), func(r *rig) {
			check(r.t, r.detach(r.newAQL().ring))
		}},
		{"error word in hidden memory", "", words("error word"), func(r *rig) {
			q := r.newAQL()
			store64(q.saveArea.address+24, r.alloc(page, hiddenVRAM).address)
			q.submit(newPacket(4, 0, 0))
		}},
		{"doorbell one too high", "", words("AQL queue 0", "doorbell is 1 and the write index 1"), func(r *rig) {
			q := r.newAQL()
			q.publish(barrier(0, 0))
			store64(q.doorbell, q.written)
		}},
		{"doorbell one too low", "", words("doorbell", "packet 1 was published and never rung"), func(r *rig) {
			q := r.newAQL()
			q.publish(barrier(0, 0))
			q.publish(barrier(0, 0))
			store64(q.doorbell, q.written-2)
		}},
		{"ring overrun", "", words("read index has freed"), func(r *rig) {
			q := r.newAQL()
			store64(q.args.WritePointerAddress, aqlSlots+1)
			store64(q.doorbell, aqlSlots)
		}},
		{"misaligned signal", "", words("64 aligned bytes", "its address"), func(r *rig) { r.newAQL().submit(barrier(0, r.newSignal(1)+8)) }},
		{"signal of no kind", "", words("has kind 0"), func(r *rig) { r.newAQL().submit(barrier(0, signal(r.alloc(page, host).address))) }},
		{"poll on an MI50", "gfx906", words("poll can end early"), func(r *rig) { r.newSDMA().submit(sdmaPoll(r.newSignal(1))) }},
		{"barrier-value on a Radeon", "gfx1100", words("no barrier-value"), func(r *rig) { r.newAQL().submit(packet{2: 2}) }},
		{"cache request of gfx9", "gfx1100", words("ACQUIRE_MEM has 8 words"), func(r *rig) {
			r.newAQL().submit(r.pm4(0xc0055800, 0x28840000, 0xffffffff, 0xff, 0, 0, 0))
		}},
		{"too little LDS", "", words(`"lds_reduce"`, "at least the LDS"), func(r *rig) {
			l := r.load("lds_reduce", host).prepare(ordered, vram)
			le.PutUint32(l.packet[28:], 4)
			r.newAQL().submit(l.packet)
		}},
		{"no room for a dynamic stack", "", words("dynamic stack"), func(r *rig) {
			l := r.saxpy(ordered, vram)
			l.k.code.bytes()[l.k.info.Descriptor+57] |= 1 << 3
			r.newAQL().submit(l.packet)
		}},
		{"misaligned kernargs", "", words("16-byte aligned"), func(r *rig) {
			l := r.saxpy(ordered, vram)
			le.PutUint64(l.packet[40:], l.kernargs.address+2056)
			r.newAQL().submit(l.packet)
		}},
	})
}

// The two stores are nanoseconds apart, as they would be in a runtime, so only
// some packets are caught between them.
func TestHeaderBeforeBody(t *testing.T) {
	if runtime.GOMAXPROCS(0) == 1 {
		t.Skip("the engine needs a processor of its own")
	}
	r := newRig(t, "")
	q, done := r.newAQL(), r.newSignal(0)
	r.eventually("a torn packet", func() bool {
		for range 100 {
			done.set(1)
			p := barrier(0, done)
			slot := q.reserve()
			store32(slot, le.Uint32(p[:]))
			copy(hostmem.Addr(slot+4).Bytes(60), p[4:])
			q.submit()
			r.eventually("the packet", func() bool { return q.readIndex() == q.written })
			clear(hostmem.Addr(slot + 4).Bytes(60))
		}
		return len(r.machine.Violations()) > 0
	})
	t.Logf("caught within %d packets", q.written)
	r.wantViolation("header must be stored after its body")
}

func TestCacheRules(t *testing.T) {
	upload := func(r *rig) {
		q, l := r.newAQL(), r.saxpy(agentScope, vram)
		q.run(barrierBit|releaseSystem, l.packet)
		r.newSDMA().run(sdmaFill(l.buffer("x").address, 0, 4000))
		q.submit(l.packet)
	}
	twice := func(header uint16) func(*rig) {
		return func(r *rig) {
			l := r.saxpy(header, vram)
			r.newAQL().submit(l.packet, l.packet)
		}
	}
	testBreaches(t, []breach{
		{"no acquire between kernels", "", words("packet 1", "whose output it reads"), twice(barrierBit | releaseAgent)},
		{"no release between kernels", "", words("packet 1", "whose output it reads"), twice(barrierBit | acquireAgent)},
		{"no release before a download", "gfx942", words("SDMA queue 1", "copy", "system-scope release"), func(r *rig) {
			l := r.saxpy(agentScope, vram)
			r.newAQL().run(agentScope, l.packet)
			r.newSDMA().submit(sdmaCopy(r.alloc(page, host).address, l.buffer("y").address, page))
		}},
		{"no release before a peer's download", "gfx1100?gpus=2", words("on GPU 1", "L2 of GPU 0"), func(r *rig) {
			l, peer := r.saxpy(agentScope, vram), r.gpus[1]
			r.newAQL().run(agentScope, l.packet)
			check(r.t, peer.attach(l.buffer("y")))
			peer.newSDMA().run(sdmaCopy(peer.alloc(page, vram).address, l.buffer("y").address, page))
		}},
		{"no acquire after an upload on gfx942", "gfx942", words(`"saxpy"`, "system-scope acquire", "SDMA"), upload},
		{"no acquire after an upload on gfx90a", "gfx90a", words(`"saxpy"`, "system-scope acquire", "SDMA"), upload},
		{"no acquire after a CPU write", "gfx90a", words("packet 2", "system-scope acquire", "from L2"), func(r *rig) {
			q, l := r.newAQL(), r.saxpy(agentScope, vram)
			q.run(barrierBit|releaseSystem, l.packet)
			copy(l.buffer("x").bytes(), noise(4000))
			q.submit(l.packet)
		}},
		{"agent-scope acquire on gfx12", "gfx1201?acquire=system", words("every dispatch"), func(r *rig) {
			r.newAQL().submit(r.saxpy(agentScope, vram).packet)
		}},
		{"coherent signal on gfx12", "gfx1201", words("bypasses", "signal"), func(r *rig) {
			r.newAQL().submit(barrier(0, r.newSignalIn(cachedHost|coherent, 1)))
		}},
		{"cached signal for SDMA", "gfx90a", words("SDMA queue", "bypasses"), func(r *rig) {
			r.newSDMA().submit(sdmaDecrement(r.newSignalIn(cachedHost, 1)))
		}},
		{"cached ring", "gfx1100", words("bypasses", "ring"), func(r *rig) {
			q := r.planQueue(uapi.KFD_IOC_QUEUE_TYPE_SDMA)
			q.args.RingBaseAddress = r.alloc(page, cachedHost).address
			check(r.t, q.create())
		}},
		{"new code in VRAM", "", words("instruction-cache", "was mapped"), func(r *rig) {
			r.newAQL().submit(r.load("saxpy", vram).prepare(ordered, vram).packet)
		}},
		{"code replaced", "", words("instruction-cache", "another kernel"), func(r *rig) {
			q, l := r.newAQL(), r.saxpy(ordered, vram)
			q.run(ordered, l.packet)
			object := le.Uint64(l.packet[32:])
			store32(object+load64(object+16), 0xbf810000) // s_endpgm
			q.submit(l.packet)
		}},
		{"no cache request before a transfer", "gfx1100", words("cache request", "no L2 invalidation"), func(r *rig) {
			q, b := r.newSDMA(), r.alloc(page, vram)
			q.run(sdmaFill(b.address, 0, 4))
			q.submit(sdmaFill(b.address, 0, 4), gcrAfter)
		}},
		{"cache request before the poll", "gfx1100", words("cache request", "no L2 invalidation"), func(r *rig) {
			r.newSDMA().submit(gcrBefore, sdmaPoll(r.newSignal(0)), sdmaFill(r.alloc(page, vram).address, 0, 4), gcrAfter)
		}},
		{"no cache request after a transfer", "gfx1030", words("atomic", "no L2 write-back"), func(r *rig) {
			r.newSDMA().submit(gcrBefore, sdmaFill(r.alloc(page, vram).address, 0, 4), sdmaDecrement(r.newSignal(1)))
		}},
		{"cache request on gfx9", "gfx90a", words("gfx90a has no such packet"), func(r *rig) { r.newSDMA().submit(gcrBefore) }},
		{"SDMA atomic without PCIe atomics", "gfx1100?atomics=off", words("PCIe atomics", "the engine"), func(r *rig) {
			r.newSDMA().submit(sdmaDecrement(r.newSignal(1)))
		}},
		{"kernel atomic without PCIe atomics", "gfx1100?atomics=off", words("PCIe atomics", "a kernel"), func(r *rig) {
			r.newAQL().submit(r.load("atomic_cas", host).prepare(ordered, host).packet)
		}},
	})
}

// The CPU's reads are not seen, so they get stale data in place of a violation.
func TestWhatNeedsARelease(t *testing.T) {
	const extCoherent = uapi.KFD_IOC_ALLOC_MEM_FLAGS_EXT_COHERENT
	for _, c := range []struct {
		uri    string
		flags  uint32
		cached bool
	}{
		{"gfx90a", vram, true}, {"gfx90a", cachedHost, true}, {"gfx90a", cachedHost | coherent, false},
		{"gfx942", vram | coherent, true}, {"gfx942", vram | extCoherent, false}, {"gfx942", cachedHost, false},
		{"gfx1030", cachedHost, true}, {"gfx1100", vram | coherent, false},
		{"gfx1201", cachedHost | coherent, true}, {"gfx1201", host, false}, {"gfx1201?cache=off", vram, false},
	} {
		r := newRig(t, c.uri)
		q, l := r.newAQL(), r.saxpy(agentScope, c.flags)
		q.run(barrierBit|acquireSystem|releaseAgent, l.packet)
		if stale := l.wrong() != nil; stale != c.cached {
			t.Errorf("%s, flags %#x: stale is %v", c.uri, c.flags, stale)
		}
		q.run(releaseSystem)
		check(t, l.wrong())
	}
}

func TestFencesMayStandInABarrier(t *testing.T) {
	r := newRig(t, "")
	q, l, independent := r.newAQL(), r.saxpy(barrierBit, vram), r.saxpy(barrierBit, vram)
	q.run(ordered, l.packet, independent.packet, barrier(barrierBit|releaseAgent, 0), barrier(acquireAgent, 0), l.packet)
	check(t, independent.wrong())
}

// AMD's runtime does so after a copy of a rectangle.
func TestAnAcquireBeforeAnUploadWillDo(t *testing.T) {
	onEachTarget(t, "", func(t *testing.T, r *rig) {
		q, l := r.newAQL(), r.saxpy(agentScope, vram)
		x, y := l.buffer("x"), l.buffer("y")
		initial := r.upload(y.bytes()[:4000], host)
		q.run(ordered, l.packet)
		r.newSDMA().run(sdmaCopy(y.address, initial.address, 4000), sdmaCopy(x.address, r.upload(x.bytes()[:4000], host).address, 4000))
		q.run(ordered, l.packet)
		check(t, l.wrong())
	})
}

// Most of a large grid runs in parallel, and its data is far more than the simulated L2 holds.
func TestCacheRulesHoldForLargeGrids(t *testing.T) {
	const items, middle = 1 << 20, 2 << 20
	large := func(r *rig) (q *aqlQueue, l *launch, x, y block) {
		l, x, y = r.largeSaxpy(agentScope, items)
		return r.newAQL(), l, x, y
	}
	testBreaches(t, []breach{
		{"no acquire", "", words("system-scope acquire", "SDMA"), func(r *rig) {
			q, l, x, _ := large(r)
			q.run(barrierBit|releaseSystem, l.packet)
			r.newSDMA().run(sdmaFill(x.address+middle, 0, 8192))
			q.submit(l.packet)
		}},
		{"no release", "", words("system-scope release"), func(r *rig) {
			q, l, x, y := large(r)
			q.run(agentScope, l.packet)
			r.newSDMA().run(sdmaCopy(x.address, y.address+middle/16, middle))
		}},
	})
}

func TestWriteBackSparesNeighbours(t *testing.T) {
	r := newRig(t, "gfx90a")
	q, l := r.newAQL(), r.saxpy(agentScope, vram)
	y := l.buffer("y")
	q.run(agentScope, l.packet)
	le.PutUint32(y.bytes()[4000:], 0x40e00000) // in the kernel's last line
	q.run(ordered)
	if got := float(y, 1000); got != 7 {
		t.Errorf("the CPU's store became %v", got)
	}
}

func TestDataLargerThanTheCache(t *testing.T) {
	const items = 1 << 19
	r := newRig(t, "gfx1100")
	q, l := r.newAQL(), r.saxpy(agentScope, vram)
	x, y := r.upload(bytes.Repeat(wordBytes([]uint32{0x3f800000}), items), vram), r.alloc(4*items, vram)
	copy(l.kernargs.bytes(), wordBytes([]uint32{items, 0x3f800000, lo(x.address), hi(x.address), lo(y.address), hi(y.address)}))
	le.PutUint32(l.packet[12:], items)
	q.run(ordered, l.packet, l.packet, l.packet)
	if !bytes.Equal(y.bytes(), bytes.Repeat(wordBytes([]uint32{0x40400000}), items)) {
		t.Error("three additions of 1 did not give 3 everywhere")
	}
}

func TestLifetimeRules(t *testing.T) {
	// queued lets spoil act on a dispatch that has been fetched and waits.
	queued := func(spoil func(r *rig, l *launch, done signal)) func(*rig) {
		return func(r *rig) {
			q, l, done := r.newAQL(), r.saxpy(ordered, vram), r.newSignal(1)
			gate := q.block()
			q.submit(l.signalling(done))
			r.eventually("the read index", func() bool { return q.readIndex() == q.written })
			spoil(r, l, done)
			gate.set(0)
		}
	}
	freed := words("packet 1", "must stay mapped")
	testBreaches(t, []breach{
		{"kernargs recycled on the read index", "", words(`"saxpy"`, "have changed"), queued(func(_ *rig, l *launch, _ signal) {
			store32(l.kernargs.address, 10)
		})},
		{"kernargs freed", "", freed, queued(func(r *rig, l *launch, _ signal) { check(r.t, r.detach(l.kernargs)) })},
		{"code freed", "", freed, queued(func(r *rig, l *launch, _ signal) { check(r.t, r.detach(l.k.code)) })},
		{"buffer's address reused", "", freed, queued(func(r *rig, l *launch, _ signal) {
			y := l.buffer("y")
			check(r.t, r.detach(y))
			next, err := r.create(y.address, y.size, vram, 0)
			check(r.t, err)
			check(r.t, r.attach(next))
		})},
		{"signal freed", "", freed, func(r *rig) {
			q, b := r.newAQL(), r.upload([]byte{1}, host)
			gate := q.block()
			q.submit(barrier(0, signal(b.address)))
			check(r.t, r.detach(b))
			gate.set(0)
		}},
		{"copy's source freed", "?lag=0", words("SDMA queue", "must stay mapped"), func(r *rig) {
			q, gate, from := r.newSDMA(), r.newSignal(1), r.alloc(page, host)
			q.submit(sdmaPoll(gate), sdmaCopy(r.alloc(page, vram).address, from.address, 4))
			check(r.t, r.detach(from))
			gate.set(0)
		}},
		{"staging buffer reused", "?lag=200ms", words("source of a copy"), func(r *rig) {
			q, from := r.newSDMA(), r.alloc(page, host)
			q.submit(sdmaCopy(r.alloc(page, vram).address, from.address, page))
			r.eventually("the fetch", func() bool { return r.machine.Stats().SDMAPackets == 1 })
			store32(from.address, 1)
		}},
		{"signal rearmed under a barrier", "", words("barrier-and", "rearmed"), func(r *rig) {
			q, s := r.newAQL(), r.newSignal(1)
			gate := q.block()
			q.submit(barrier(0, 0, s))
			r.newAQL().run(0, barrier(0, s))
			s.set(1)
			gate.set(0)
		}},
		{"signal rearmed under a poll", "", words("poll", "rearmed"), func(r *rig) {
			q, gate, s := r.newSDMA(), r.newSignal(1), r.newSignal(1)
			q.submit(sdmaPoll(gate), sdmaPoll(s))
			r.newAQL().run(0, barrier(0, s))
			s.set(1)
			gate.set(0)
		}},
	})
}

// The host is quick enough to queue the next poll while the engine completes the signal.
func TestSignalMayBeReusedAtOnce(t *testing.T) {
	r := newRig(t, "?lag=0")
	q, s, passed := r.newAQL(), r.newSignal(1), r.newSignal(0)
	// The engine searches these stalled queues first, which gives the host time.
	for range 8 {
		r.newSDMA().submit(sdmaPoll(r.newSignal(1)), make([]uint32, 64))
	}
	polls := r.newSDMA()
	wait := slices.Concat(sdmaPoll(s), sdmaDecrement(passed), []uint32{0, 0})
	for range 500 {
		q.submit(barrier(0, s))
		r.wait(s)
		s.set(1)
		passed.set(1)
		polls.write(wait)
		polls.announce()
		q.submit(barrier(0, s))
		r.wait(passed)
		r.wait(s)
		s.set(1)
	}
}

func TestScratchRules(t *testing.T) {
	answered := func(answer func(q *aqlQueue, waveBytes uint32)) func(*rig) {
		return func(r *rig) {
			q, l := r.newAQL(), r.load("scratch_sort", host).prepare(ordered, vram)
			q.submit(l.packet)
			answer(q, l.k.info.PrivateSize*q.awaitStall())
			q.inactive.set(0)
		}
	}
	spoiled := func(offset uint64, value uint32) func(*rig) {
		return answered(func(q *aqlQueue, waveBytes uint32) {
			q.giveScratch(waveBytes, 8, 1)
			store32(q.pointers.address+offset, value)
		})
	}
	testBreaches(t, []breach{
		{"half the memory", "gfx942", words("scratch", "overrun the allocation"), answered(func(q *aqlQueue, n uint32) { q.giveScratch(n, 8, 2) })},
		{"half a wave", "gfx1201", words("scratch", "the answer to the stall"), answered(func(q *aqlQueue, n uint32) { q.giveScratch(n/2, 8, 1) })},
		{"less than a group", "gfx1030", words("scratch", "1 slots"), answered(func(q *aqlQueue, n uint32) { q.giveScratch(n, 1, 1) })},
		{"waves not divided by engines", "gfx1100", words("scratch", "overrun"), answered(func(q *aqlQueue, n uint32) {
			q.giveScratch(n, 8, 1)
			store32(q.pointers.address+140, load32(q.pointers.address+140)+40)
		})},
		{"small descriptor", "gfx90a", words("scratch", "for each XCC"), spoiled(152, 1024)},
		{"descriptor of gfx9", "gfx1030", words("does not describe scratch"), spoiled(156, 0x00ea4fac)},
		{"no inactive signal", "", words("no inactive signal"), func(r *rig) {
			q := r.newAQL()
			store64(q.pointers.address+192, 0)
			q.submit(r.load("scratch_sort", host).prepare(ordered, vram).packet)
		}},
		{"changed under a running queue", "", words("may change only"), func(r *rig) {
			q := r.newAQL()
			q.giveScratch(1<<17, 8, 1)
			q.submit(r.load("scratch_sort", host).prepare(ordered, vram).packet)
		}},
		{"freed under a queued kernel", "", words("must stay mapped"), func(r *rig) {
			q := r.planAQL()
			scratch := q.giveScratch(1<<17, 8, 1)
			check(r.t, q.create())
			gate := q.block()
			q.submit(r.load("scratch_sort", host).prepare(ordered, vram).packet)
			check(r.t, r.detach(scratch))
			gate.set(0)
		}},
	})
}

func TestSDMARules(t *testing.T) {
	sending := func(packet func(r *rig, address uint64) []uint32) func(*rig) {
		return func(r *rig) { r.newSDMA().submit(packet(r, r.alloc(page, host).address)) }
	}
	nearTheEnd := func(r *rig) *sdmaQueue {
		q := r.newSDMA()
		q.submit(make([]uint32, page/4-2))
		r.eventually("the NOPs", func() bool { return q.readIndex() == q.written })
		return q
	}
	testBreaches(t, []breach{
		{"a download on engine 0", "gfx90a?kfd=1.16", words("first SDMA engine"), func(r *rig) {
			q := sdmaQueue{r.planQueue(uapi.KFD_IOC_QUEUE_TYPE_SDMA)}
			check(r.t, q.create())
			q.run(sdmaCopy(r.alloc(page, host).address, r.alloc(page, vram).address, 4))
		}},
		{"no padding", "", words("NOPs up to its end", "byte 4088", "not written"), func(r *rig) {
			q := nearTheEnd(r)
			q.written += 8
			q.submit(sdmaDecrement(r.newSignal(1)))
			if r.wantEvent(r.resetEvent).Hardware().MemoryLost != 1 {
				r.t.Error("the reset lost no memory")
			}
		}},
		{"a packet that wraps", "", words("wraps around"), func(r *rig) {
			q := nearTheEnd(r)
			q.write(sdmaDecrement(r.newSignal(1)))
			q.announce()
		}},
		{"a full ring", "", words("read index has freed"), func(r *rig) {
			q := r.newSDMA()
			q.written = page
			q.announce()
		}},
		{"doorbell in words", "", words("write pointer in bytes", "inside the packet"), func(r *rig) {
			q := r.newSDMA()
			q.write(sdmaDecrement(r.newSignal(1)))
			q.written /= 4
			q.announce()
		}},
		{"stale write pointer", "gfx1100", words("the write pointer 0"), func(r *rig) {
			q := r.newSDMA()
			q.write([]uint32{0})
			store64(q.doorbell, q.written)
		}},
		{"count too wide", "gfx942", words("22 bits"), sending(func(_ *rig, a uint64) []uint32 { return sdmaCopy(a, a+8, 1<<22+1) })},
		{"misaligned fill", "", words("fill", "4-byte aligned"), sending(func(_ *rig, a uint64) []uint32 { return sdmaFill(a+1, 0, 4) })},
		{"misaligned timestamp", "", words("32-byte aligned"), sending(func(_ *rig, a uint64) []uint32 { return []uint32{0x20d, lo(a + 40), hi(a)} })},
		{"fence of gfx9", "gfx1100", words("uncached store"), sending(func(_ *rig, a uint64) []uint32 { return []uint32{5, lo(a), hi(a), 1} })},
		{"write packet", "", words("opcode"), sending(func(_ *rig, a uint64) []uint32 { return []uint32{2, lo(a), hi(a), 0, 1} })},
		{"poll that gives up", "", words("gives up after 10"), sending(func(r *rig, _ uint64) []uint32 {
			return slices.Concat(sdmaPoll(r.newSignal(1))[:5], []uint32{10 << 16})
		})},
		{"sub-window of gfx11 on gfx12", "gfx1201", words("copy-rect", "overlap"), sending(func(_ *rig, a uint64) []uint32 {
			return []uint32{2<<29 | 0x401, lo(a), hi(a), 0, 15 << 13, 0, lo(a + 2048), hi(a), 0, 15 << 13, 0, 15 | 3<<16, 0}
		})},
	})
}

func TestMemoryRules(t *testing.T) {
	registered := func(r *rig) kfd.Addr {
		address := r.anonymous(page, readWrite)
		_, err := r.create(address, page, userptr, address)
		check(r.t, err)
		return kfd.Addr(address)
	}
	testBreaches(t, []breach{
		{"VRAM mapped through a small BAR", "?bar=small", words("small BAR"), func(r *rig) { check(r.t, r.mapOnCPU(r.alloc(page, hiddenVRAM))) }},
		{"part of a page registered", "", words("whole pages"), func(r *rig) {
			address := r.anonymous(2*page, readWrite)
			_, err := r.create(address, page, userptr, address+8)
			check(r.t, err)
		}},
		{"registered memory unmapped", "", words("keep its pages", "unmapped"), func(r *rig) {
			check(r.t, r.driver.Munmap(registered(r), page))
		}},
		{"registered memory discarded", "", words("keep its pages", "discarded"), func(r *rig) {
			check(r.t, r.driver.Madvise(registered(r), page, uapi.MADV_DONTNEED))
		}},
		{"queue memory", "", words("AQL_QUEUE_MEM"), func(r *rig) {
			_, err := r.create(r.anonymous(2*page, uapi.PROT_NONE), 2*page, host|uapi.KFD_IOC_ALLOC_MEM_FLAGS_AQL_QUEUE_MEM, 0)
			check(r.t, err)
		}},
	})
}
