package sim_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
)

func onEachTarget(t *testing.T, options string, test func(t *testing.T, r *rig)) {
	for _, target := range gpucc.Simulated {
		t.Run(target, func(t *testing.T) { test(t, newRig(t, target+"?"+options)) })
	}
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(b) // It never fails.
	return b
}

func TestKernelsRun(t *testing.T) {
	onEachTarget(t, "", func(t *testing.T, r *rig) {
		q := r.newAQL()
		names := []string{"saxpy", "grid3d", "lds_reduce", "struct_args", "atomic_cas"}
		for _, name := range names {
			l := r.load(name, vram).prepare(agentScope, vram)
			q.run(ordered, r.invalidateCode(), l.packet)
			if err := l.wrong(); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		n := uint64(len(names))
		if s := r.machine.Stats(); s.Dispatches != n || s.AQLPackets != 3*n || s.Doorbells != n || s.QueuesCreated != 1 {
			t.Errorf("stats: %+v", s)
		}
	})
}

func TestRingsWrap(t *testing.T) {
	r := newRig(t, "gfx1100")
	const rounds = 1000
	q, s, counter := r.newAQL(), r.newSDMA(), r.newSignal(2*rounds)
	for range rounds {
		q.submit(barrier(0, counter))
		s.submit(sdmaDecrement(counter), []uint32{0x20000, 0, 0})
	}
	r.wait(counter)
	r.eventually("the read indices", func() bool { return q.readIndex() == q.written && s.readIndex() == s.written })
}

func TestCompletionInterrupts(t *testing.T) {
	r := newRig(t, "")
	q, s := r.newAQL(), r.newSDMA()

	silent, loud := r.newSignal(1), r.newSignal(1)
	event := r.interrupting(loud)
	q.submit(barrier(ordered, silent))
	r.wait(silent)
	if r.waitEvent(event, 0) != nil {
		t.Error("a signal with no mailbox set an event")
	}
	q.submit(barrier(ordered, loud))
	r.wantEvent(event)
	mailbox := r.eventPage.address + 8*uint64(event)
	if loud.value() != 0 || load64(mailbox) != uapi.UNSIGNALED_EVENT_SLOT {
		t.Errorf("value %d, mailbox %#x", loud.value(), load64(mailbox))
	}

	s.run([]uint32{6, event})
	if r.waitEvent(event, 0) != nil {
		t.Error("a trap set an event whose mailbox was not written")
	}
	s.submit(r.sdmaFence(mailbox, event), []uint32{6, event + 1})
	r.wantEvent(event)
}

func TestTimestamps(t *testing.T) {
	r := newRig(t, "")
	q, s := r.newAQL(), r.newSDMA()
	now := func() uint64 {
		args := uapi.GetClockCountersArgs{GPUID: r.id}
		check(t, ioctl(r, uapi.AMDKFD_IOC_GET_CLOCK_COUNTERS, &args))
		return args.GPUClockCounter
	}
	l, plain, profiled, stamp := r.saxpy(ordered, vram), r.newSignal(1), r.newSignal(1), r.alloc(page, host)
	q.submit(l.signalling(plain))
	r.wait(plain)
	if load64(uint64(plain)+40) != 0 {
		t.Error("a queue without the profiling bit wrote a time")
	}
	store32(q.pointers.address+180, 2|8)
	before := now()
	q.submit(l.signalling(profiled))
	r.wait(profiled)
	s.run([]uint32{0x20d, lo(stamp.address), hi(stamp.address)})
	if ticks := []uint64{before, load64(uint64(profiled) + 32), load64(uint64(profiled) + 40), load64(stamp.address), now()}; !slices.IsSorted(ticks) {
		t.Errorf("ticks out of order: %v", ticks)
	}
}

func TestBarriersWait(t *testing.T) {
	r := newRig(t, "gfx90a?lag=0")
	q, other := r.newAQL(), r.newAQL()
	a, b := r.newSignal(0), r.newSignal(0)
	either := barrier(0, 0, a, b)
	either[0] = 5
	below3 := newPacket(0, 0, 0)
	below3[2], below3[16], below3[24], below3[32] = 2, 3, 0xff, 2
	le.PutUint64(below3[8:], uint64(a))
	for _, c := range []struct {
		name           string
		packet         packet
		closed, opened [2]uint64
	}{
		{"and", barrier(0, 0, a, b), [2]uint64{0, 1}, [2]uint64{0, 0}},
		{"or", either, [2]uint64{1, 1}, [2]uint64{1, 0}},
		{"value", below3, [2]uint64{3, 0}, [2]uint64{0x102, 0}},
	} {
		a.set(c.closed[0])
		b.set(c.closed[1])
		done := r.newSignal(1)
		q.submit(c.packet, barrier(0, done))
		for range 10 {
			other.run(0)
		}
		if done.value() != 1 {
			t.Errorf("%s: the barrier let a packet pass", c.name)
		}
		a.set(c.opened[0])
		b.set(c.opened[1])
		r.wait(done)
	}
}

func TestTransfers(t *testing.T) {
	onEachTarget(t, "", func(t *testing.T, r *rig) {
		const size = 3<<20 + 5
		q, data := r.newSDMA(), noise(size)
		from, device, to := r.upload(data, host), r.alloc(size+1, hiddenVRAM), r.alloc(size+3, host)
		q.run(sdmaCopy(device.address+1, from.address, size), sdmaFill(device.address+8, 0x04030201, 8), sdmaCopy(to.address+3, device.address+1, size))
		want := slices.Concat(make([]byte, 3), data[:7], []byte{1, 2, 3, 4, 1, 2, 3, 4}, data[15:], make([]byte, to.size-size-3))
		if !bytes.Equal(to.bytes(), want) {
			t.Error("the linear copies and the fill gave wrong bytes")
		}

		// 3 by 2 by 2 elements of 4 bytes, from (1, 1, 1) of 8 by 4 to (0, 0, 0) of 3 by 2.
		shift := 13
		if r.config.Model.Generation == config.GFX12 {
			shift = 16
		}
		q.run([]uint32{2<<29 | 0x401, lo(from.address), hi(from.address), 1 | 1<<16, 1 | 7<<shift, 31,
			lo(to.address), hi(to.address), 0, 2 << shift, 5, 2 | 1<<16, 1})
		want = slices.Concat(data[164:176], data[196:208], data[292:304], data[324:336], want[48:64])
		if got := to.bytes()[:64]; !bytes.Equal(got, want) {
			t.Errorf("the sub-window copy gave %x, want %x", got, want)
		}
	})
}

// A poll holds up what follows it on its own queue, and nothing on another.
func TestAPollHoldsUpItsQueue(t *testing.T) {
	r := newRig(t, "gfx1100?lag=0")
	waiting, other := r.newSDMA(), r.newSDMA()
	gate, behind, beside := r.newSignal(1), r.newSignal(1), r.newSignal(1)
	waiting.submit(sdmaPoll(gate))
	waiting.submit(sdmaDecrement(behind))
	other.submit(sdmaDecrement(beside))
	r.wait(beside)
	if behind.value() == 0 {
		t.Error("a packet passed the poll before it")
	}
	gate.set(0)
	r.wait(behind)
}

func TestEnginesWaitForEachOther(t *testing.T) {
	onEachTarget(t, "polls=exact", func(t *testing.T, r *rig) {
		q, s, l := r.newAQL(), r.newSDMA(), r.saxpy(ordered, vram)
		x, y := l.buffer("x"), l.buffer("y")
		input, output := r.upload(x.bytes(), host), r.alloc(y.size, host)
		clear(x.bytes())
		uploaded, computed, done := r.newSignal(1), r.newSignal(1), r.newSignal(1)
		q.submit(barrier(barrierBit, 0, uploaded), l.signalling(computed))
		s.submit(r.bracket(sdmaCopy(x.address, input.address, x.size)), sdmaDecrement(uploaded),
			sdmaPoll(computed), r.bracket(sdmaCopy(output.address, y.address, y.size)), sdmaDecrement(done))
		r.wait(done)
		check(t, l.wrong())
		if !bytes.Equal(output.bytes(), y.bytes()) {
			t.Error("the download did not wait for the kernel")
		}
	})
}

func TestScratchHandshake(t *testing.T) {
	onEachTarget(t, "", func(t *testing.T, r *rig) {
		q, done := r.newAQL(), r.newSignal(2)
		event := r.interrupting(q.inactive)
		k := r.load("scratch_sort", host)
		first, second := k.prepare(ordered, vram), k.prepare(ordered, vram)
		q.submit(barrier(0, 0), first.signalling(done), second.signalling(done))
		answer := func(index uint64, properties uint32) {
			r.wantEvent(event)
			lanes := q.awaitStall()
			if lanes != k.info.WaveSize || q.readIndex() != index || load32(q.ring.address+64*index)&0xff != 2 {
				t.Fatalf("stalled for %d lanes at read index %d, want %d at %d", lanes, q.readIndex(), k.info.WaveSize, index)
			}
			q.giveScratch(k.info.PrivateSize*lanes, 8, 1)
			store32(q.pointers.address+180, properties)
			q.inactive.set(0)
		}

		answer(1, 2|16)
		r.wantEvent(event)
		if q.inactive.value() != 512 || done.value() != 1 {
			t.Fatalf("after scratch for one use: inactive signal %#x, completion %d", q.inactive.value(), done.value())
		}
		store32(q.pointers.address+140, 0)
		q.inactive.set(0)
		store32(q.pointers.address+180, 2)

		answer(2, 2)
		r.wait(done)
		check(t, first.wrong())
		check(t, second.wrong())
	})
}

// The runtime's side is that of ROCr's AsyncReclaimMainScratch.
func TestScratchIsReclaimedFromAQueueThatGoesOn(t *testing.T) {
	const caps, tmpring, maxUse, lastUseOfLastXCC = 40, 140, 184, 256 + 7*16
	r := newRig(t, "gfx942")
	q, k := r.newAQL(), r.load("scratch_sort", host)
	d := q.pointers.address
	if load32(d+caps) != 1 {
		t.Fatalf("the firmware's caps are %#x", load32(d+caps))
	}
	store32(d+caps, 3)
	q.update(100)
	for index := range uint64(3) {
		l, done := k.prepare(ordered, vram), r.newSignal(1)
		q.submit(barrier(0, 0), l.signalling(done))
		q.giveScratch(k.info.PrivateSize*q.awaitStall(), 8, 1)
		store64(d+maxUse, ^uint64(0))
		q.inactive.set(0)
		r.wait(done)
		check(t, l.wrong())

		q.update(0)
		if last := load64(d + lastUseOfLastXCC); last != 2*index+1 {
			t.Fatalf("the last use is packet %d, want %d", last, 2*index+1)
		}
		store64(d+maxUse, 2*index+1)
		q.update(100)
		store32(d+tmpring, 0)
	}
}

func TestScratchMayTakeAFreedAddress(t *testing.T) {
	r := newRig(t, "gfx90a")
	q, l, done := r.newAQL(), r.load("scratch_sort", host).prepare(ordered, vram), r.newSignal(1)
	q.submit(l.signalling(done))
	scratch := q.giveScratch(l.k.info.PrivateSize*q.awaitStall(), 8, 1)
	check(t, r.detach(scratch))
	check(t, r.attach(scratch))
	q.inactive.set(0)
	r.wait(done)
	check(t, l.wrong())
}

func TestScratchChangesWhileSwitchedOff(t *testing.T) {
	r := newRig(t, "gfx1100")
	q, l, done := r.newAQL(), r.load("scratch_sort", host).prepare(ordered, vram), r.newSignal(1)
	q.update(0)
	q.submit(l.signalling(done))
	r.newAQL().run(0)
	q.giveScratch(l.k.info.PrivateSize*32, 4, 1)
	if q.readIndex() != 0 || q.inactive.value() != 0 {
		t.Fatal("a queue at 0 percent ran")
	}
	q.update(100)
	r.wait(done)
	check(t, l.wrong())
}
