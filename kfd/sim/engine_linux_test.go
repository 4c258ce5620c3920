package sim_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/kfd"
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

func TestPageFaults(t *testing.T) {
	const readOnly, notExecutable = host &^ uapi.KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE, host &^ uapi.KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE
	absent := uapi.MemoryExceptionFailure{NotPresent: 1}
	for _, c := range []struct {
		name    string
		want    uapi.MemoryExceptionFailure
		provoke func(r *rig, q *aqlQueue) (address uint64)
	}{
		{"ordinary host memory", absent, func(r *rig, q *aqlQueue) uint64 {
			l, address := r.saxpy(ordered, vram), r.anonymous(page, readWrite)
			le.PutUint64(l.kernargs.bytes()[8:], address)
			q.submit(l.packet)
			return address
		}},
		{"read-only", uapi.MemoryExceptionFailure{ReadOnly: 1}, func(r *rig, q *aqlQueue) uint64 {
			l := r.saxpy(ordered, readOnly)
			q.submit(l.packet)
			return l.buffer("y").address
		}},
		{"not executable", uapi.MemoryExceptionFailure{NoExecute: 1}, func(r *rig, q *aqlQueue) uint64 {
			k := r.load("saxpy", notExecutable)
			q.submit(k.prepare(ordered, vram).packet)
			object := k.code.address + k.info.Descriptor
			return (object + load64(object+16)) &^ (page - 1)
		}},
		{"signal of another GPU", absent, func(r *rig, q *aqlQueue) uint64 {
			s := r.gpus[1].newSignal(1)
			q.submit(barrier(0, s))
			return uint64(s)
		}},
		{"SDMA past the end", absent, func(r *rig, _ *aqlQueue) uint64 {
			b := r.alloc(page, vram)
			r.newSDMA().submit(sdmaFill(b.address, 0, page+8))
			return b.address + page
		}},
		{"registered memory that is gone", absent, func(r *rig, q *aqlQueue) uint64 {
			l, user := r.saxpy(ordered, vram), r.anonymous(page, readWrite)
			b, err := r.create(r.anonymous(page, uapi.PROT_NONE), page, userptr, user)
			check(r.t, err)
			check(r.t, r.attach(b))
			_, err = r.driver.Mmap(kfd.Addr(user), page, uapi.PROT_NONE, uapi.MAP_PRIVATE|uapi.MAP_ANONYMOUS|uapi.MAP_FIXED, kfd.NoFD, 0)
			check(r.t, err)
			le.PutUint64(l.kernargs.bytes()[8:], b.address)
			q.submit(l.packet)
			return b.address
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, "gfx90a?gpus=2")
			q, bystander := r.newAQL(), r.newAQL()
			want := uapi.MemoryExceptionData{Failure: c.want, VA: c.provoke(r, q), GPUID: r.id}
			if got := *r.wantEvent(r.faultEvent).Memory(); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
			never := r.newSignal(2)
			bystander.submit(barrier(0, never))
			r.newAQL().submit(barrier(0, never))
			r.gpus[1].newAQL().run(ordered, r.gpus[1].saxpy(ordered, vram).packet)
			if never.value() != 2 {
				t.Error("a queue ran on the GPU that had the fault")
			}
			check(t, q.destroy())
		})
	}
}

func TestDriverSuppliesOrdinaryMemoryWithXNACK(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		r.needsXNACK()
		r.turnOnXNACK()
		address := r.anonymous(2*page, readWrite)
		r.newSDMA().run(sdmaFill(address+8, 7, page))
		if got := load32(address + page + 4); got != 7 {
			t.Errorf("got %d, want 7", got)
		}
	})
}

// The fault ends the process's queues on its GPU, later ones too, and no others.
func TestDriverStopsAGPUAtAPageFault(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		r.listen()
		b, bystander, never := r.alloc(page, host), r.newSDMA(), r.newSignal(2)
		r.newSDMA().submit(sdmaFill(b.address, 0, page+8))
		want := uapi.MemoryExceptionData{Failure: uapi.MemoryExceptionFailure{NotPresent: 1}, VA: b.address + page, GPUID: r.id}
		if got := *r.wantEvent(r.faultEvent).Memory(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		bystander.submit(sdmaDecrement(never))
		r.newSDMA().submit(sdmaDecrement(never))
		r.gpus[1].newSDMA().run(sdmaFill(r.gpus[1].alloc(page, host).address, 0, page))
		if never.value() != 2 {
			t.Error("a queue ran on the GPU that had the fault")
		}
		check(t, bystander.destroy())
	})
}

func TestBadPackets(t *testing.T) {
	for _, c := range []struct {
		name           string
		offset         int
		value          uint32
		code, inactive uint64
	}{
		{"no dimensions", 0, 2, 16, 2},
		{"an empty grid", 16, 0, 16, 2},
		{"too much LDS", 28, 65537, 17, 4},
		{"a misaligned kernel", 32, 8, 18, 8},
		{"an agent dispatch", 0, 4, 20, 32},
		{"too large a group", 4, 1025 | 1<<16, 21, 64},
		{"an unknown vendor format", 0, 9 << 16, 23, 256},
	} {
		for _, version := range []string{"1.11", "1.17"} {
			t.Run(c.name+" on "+version, func(t *testing.T) {
				r := newRig(t, "gfx1030?kfd="+version)
				q, never, l := r.newAQL(), r.newSignal(1), r.saxpy(ordered, vram)
				event := r.interrupting(q.inactive)
				le.PutUint32(l.packet[c.offset:], c.value)
				q.submit(l.packet, barrier(0, never))
				r.wantEvent(event)
				r.wantViolation("AQL queue 0 on GPU 0: packet 0 ", "well formed")
				want := uint64(0)
				if version == "1.17" {
					r.wantEvent(q.errorEvent)
					want = 1 << (c.code - 1)
				}
				r.newAQL().run(0)
				if load64(q.errorWord) != want || q.inactive.value() != c.inactive || never.value() != 1 {
					t.Errorf("error word %#x, inactive signal %d, next completion %d", load64(q.errorWord), q.inactive.value(), never.value())
				}
			})
		}
	}
}

func TestTraps(t *testing.T) {
	// The handler sends the doorbell id with the trap bit, and halts:
	// s_mov_b32 m0, DATA; s_sendmsg sendmsg(MSG_INTERRUPT); s_sethalt 5; s_endpgm.
	setHandler := func(r *rig, q *aqlQueue) {
		data := 2<<10 | uint32(q.args.DoorbellOffset&0x1fff/8)
		code := r.upload(wordBytes([]uint32{0xbefc00ff, data, 0xbf900001, 0xbf8d0005, 0xbf810000}), host)
		check(r.t, ioctl(r, uapi.AMDKFD_IOC_SET_TRAP_HANDLER, &uapi.SetTrapHandlerArgs{GPUID: r.id, TBAAddr: code.address}))
	}
	t.Run("reported", func(t *testing.T) {
		r := newRig(t, "gfx90a")
		q, never := r.newAQL(), r.newSignal(1)
		setHandler(r, q)
		q.submit(r.load("fault_trap", host).prepare(ordered, vram).signalling(never))
		r.wantEvent(q.errorEvent)
		if load64(q.errorWord) != 2 || never.value() != 1 {
			t.Errorf("error word %#x, completion %d", load64(q.errorWord), never.value())
		}
	})
	t.Run("silent without RUNTIME_ENABLE", func(t *testing.T) {
		r := newBareRig(t, "gfx90a?lag=0")
		q, other := r.newAQL(), r.newAQL()
		setHandler(r, q)
		q.submit(r.load("fault_trap", host).prepare(ordered, vram).packet)
		for range 20 {
			other.run(0)
		}
		if r.machine.Stats().Dispatches != 1 || load64(q.errorWord) != 0 {
			t.Errorf("%+v, error word %#x", r.machine.Stats(), load64(q.errorWord))
		}
	})
}

func TestUnimplementedInstructionIsNamed(t *testing.T) {
	r := newRig(t, "gfx90a")
	q, k := r.newAQL(), r.load("saxpy", host)
	object := k.code.address + k.info.Descriptor
	entry := object + load64(object+16)
	store32(entry, 0xbf800000)   // s_nop 0
	store32(entry+4, 0xd3c48000) // v_mfma_f32_32x32x2f32 a[0:15], v0, v1, a[0:15]
	store32(entry+8, 0x04020300)
	q.submit(k.prepare(ordered, vram).packet)
	r.wantViolation("v_mfma_f32_32x32x2", `"saxpy"`, "offset 0x4 ")
	r.wantEvent(q.errorEvent)
	if got := load64(q.errorWord); got != 1<<(uapi.EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION-1) {
		t.Errorf("error word %#x", got)
	}
}

// finishOrder runs dispatches without the barrier bit, and returns the order in which they end.
func finishOrder(t *testing.T, seed int) string {
	r := newRig(t, fmt.Sprint("?lag=0&seed=", seed))
	q, k := r.newAQL(), r.load("saxpy", host)
	store32(q.pointers.address+180, 2|8)
	var signals []signal
	var packets []packet
	for range 6 {
		signals = append(signals, r.newSignal(1))
		packets = append(packets, k.prepare(0, vram).signalling(signals[len(signals)-1]))
	}
	q.update(0)
	q.submit(packets...)
	q.update(100)
	q.run(ordered)
	order := []byte("012345")
	slices.SortFunc(order, func(a, b byte) int { return int(load64(uint64(signals[a-'0'])+40) - load64(uint64(signals[b-'0'])+40)) })
	return string(order)
}

func TestPacketsWithoutBarrierFinishOutOfOrder(t *testing.T) {
	orders := map[string]bool{}
	for seed := range 8 {
		order := finishOrder(t, seed)
		if again := finishOrder(t, seed); again != order {
			t.Errorf("seed %d gave %s and then %s", seed, order, again)
		}
		orders[order] = true
	}
	delete(orders, "012345")
	if len(orders) < 2 {
		t.Errorf("eight seeds gave only the orders %v", orders)
	}
}

func TestReadIndexIsNotCompletion(t *testing.T) {
	r := newRig(t, "")
	q, done := r.newAQL(), r.newSignal(1)
	gate := q.block()
	q.submit(barrier(0, done))
	r.eventually("the read index", func() bool { return q.readIndex() == 2 })
	if done.value() != 1 {
		t.Error("the packet passed its barrier")
	}
	gate.set(0)
	r.wait(done)
}

func TestStatsSeeADoorbellBeforeTheEngineDoes(t *testing.T) {
	r := newRig(t, "")
	q := r.newAQL()
	for want := uint64(1); want <= 20; want++ {
		done := r.newSignal(1)
		q.submit(barrier(0, done))
		if got := r.machine.Stats().Doorbells; got != want {
			t.Fatalf("got %d doorbells, want %d", got, want)
		}
		r.wait(done)
	}
}

func TestPacketCanRunBeforeItsDoorbell(t *testing.T) {
	r := newRig(t, "")
	q := r.newAQL()
	q.run(0)
	for range 100 {
		done := r.newSignal(1)
		q.publish(barrier(0, done))
		time.Sleep(2 * time.Millisecond)
		early := done.value() == 0
		q.submit()
		if r.wait(done); early {
			return
		}
	}
	t.Error("no packet ran before its doorbell")
}

func TestReservedSlotBlocksLaterOnes(t *testing.T) {
	r := newRig(t, "?lag=0")
	q, done := r.newAQL(), r.newSignal(1)
	slot := q.reserve()
	q.submit(barrier(0, done))
	r.newAQL().run(0)
	if done.value() != 1 {
		t.Fatal("a packet overtook an INVALID slot")
	}
	store32(slot, 3)
	r.wait(done)
}

func engines() int {
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "created by github.com/rocgo/rocgo/kfd/sim/internal/gpu")
}

func TestDestroyPreemptsAndEndsTheEngine(t *testing.T) {
	r := newRig(t, "")
	if n := engines(); n != 0 {
		t.Fatalf("%d engines run with no queue", n)
	}
	q, never := r.newAQL(), r.newSignal(1)
	gate := q.block()
	q.submit(barrier(0, never))
	if n := engines(); n != 1 {
		t.Errorf("%d engines run one queue", n)
	}
	check(t, q.destroy())
	gate.set(0)
	r.eventually("the engine's end", func() bool { return engines() == 0 })
	if never.value() != 1 {
		t.Error("a destroyed queue completed its packet")
	}
}

// roundTrip returns a function that runs a dispatch and a copy, and sleeps for them.
func roundTrip(r *rig) func() {
	q, s, l, done := r.newAQL(), r.newSDMA(), r.saxpy(ordered, vram), r.newSignal(0)
	event := &uapi.EventData{EventID: r.interrupting(done)}
	wait := &uapi.WaitEventsArgs{EventsPtr: pinned(r.t, event), NumEvents: 1, Timeout: 1000}
	transfer := slices.Concat(r.bracket(sdmaCopy(r.alloc(page, vram).address, r.alloc(page, host).address, page)), sdmaDecrement(done))
	transfer = append(transfer, make([]uint32, 32-len(transfer))...)
	return func() {
		done.set(2)
		q.submit(l.signalling(done))
		s.write(transfer)
		s.announce()
		check(r.t, ioctl(r, uapi.AMDKFD_IOC_WAIT_EVENTS, wait))
		r.wait(done)
	}
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	onEachTarget(t, "lag=0", func(t *testing.T, r *rig) {
		run := roundTrip(r)
		for range 20 {
			run()
		}
		if n := testing.AllocsPerRun(100, run); n != 0 {
			t.Errorf("%v allocations for a dispatch and a copy", n)
		}
	})
}

func BenchmarkBarrier(b *testing.B) {
	r := newRig(b, "?lag=0")
	q := r.newAQL()
	for b.Loop() {
		q.submit(barrier(ordered, 0))
	}
}

func BenchmarkBarrierRoundTrip(b *testing.B) {
	r := newRig(b, "?lag=0")
	q, done := r.newAQL(), r.newSignal(0)
	for b.Loop() {
		done.set(1)
		q.submit(barrier(ordered, done))
		r.wait(done)
	}
}

// BenchmarkSaxpy runs grids of several sizes through the queue and the cache.
func BenchmarkSaxpy(b *testing.B) {
	for _, items := range []uint32{64, 1 << 16, 1 << 20} {
		b.Run(fmt.Sprint(items), func(b *testing.B) {
			r := newRig(b, "?lag=0")
			q, l, done := r.newAQL(), r.saxpy(ordered, vram), r.newSignal(0)
			args := l.kernargs.bytes()
			le.PutUint32(args, items)
			le.PutUint64(args[8:], r.upload(bytes.Repeat([]byte{1, 2, 3, 0x3f}, int(items)), vram).address)
			le.PutUint64(args[16:], r.alloc(4*uint64(items), vram).address)
			le.PutUint32(l.packet[12:], items)
			for b.Loop() {
				done.set(1)
				q.submit(l.signalling(done))
				r.wait(done)
			}
			b.ReportMetric(float64(items)*float64(b.N)/b.Elapsed().Seconds(), "items/s")
		})
	}
}
