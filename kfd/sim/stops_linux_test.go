package sim_test

import (
	"testing"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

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
	store32(entry+4, 0xd1e70008) // v_mqsad_u32_u8 v[8:11], v[0:1], v2, v[4:7]
	store32(entry+8, 0x04120500)
	q.submit(k.prepare(ordered, vram).packet)
	r.wantViolation("gap in the simulator", "v_mqsad_u32_u8", `"saxpy"`, "offset 0x4 ")
	r.wantEvent(q.errorEvent)
	if got := load64(q.errorWord); got != 1<<(uapi.EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION-1) {
		t.Errorf("error word %#x", got)
	}
}
