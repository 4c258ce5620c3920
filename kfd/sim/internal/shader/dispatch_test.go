package shader

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

func (m *machine) groupID(axis isa.Operand) isa.Operand {
	if m.core.target.groupIDsInTTMPs {
		return isa.TTMP0 + 9
	}
	return 2 + axis
}

// patchDescriptor sets bits in a 32-bit field of a launch's kernel descriptor.
func (m *machine) patchDescriptor(l *Launch, offset Address, bits uint32) {
	copy(m.bytes(l.Descriptor+offset, 4), le32(m.word(l.Descriptor+offset)|bits))
}

func TestSpinningKernelYieldsToTheHost(t *testing.T) {
	forEachTarget(t, func(t *testing.T, m *machine) {
		l := m.rawKernel(m.spin().then(m.end()), 200)
		l.Kernarg = m.alloc(le32(0))
		d := m.start(l)
		for range 3 {
			// With nothing to do but wait, Run does not use up its budget.
			if state, err := d.Run(1 << 40); state != Running || err != nil {
				t.Fatalf("state %d, error %v before the flag is set", state, err)
			}
		}
		m.bytes(l.Kernarg, 1)[0] = 1
		if state, err := m.finish(d); state != Finished {
			t.Errorf("state %d, error %v after the flag is set", state, err)
		}
	})
}

func TestEveryGroupCanWaitForTheLast(t *testing.T) {
	const groups = 2000
	forEachTarget(t, func(_ *testing.T, m *machine) {
		l := m.rawKernel(m.report(m.groupID(0)).then(m.spin(), m.end()), 128)
		l.Kernarg, l.Grid[0] = m.alloc(le32(0)), 128*groups
		m.queue.Interrupt = func(group uint32, _ bool) {
			if group == groups-1 {
				m.bytes(l.Kernarg, 1)[0] = 1
			}
		}
		m.mustRun(l)
	})
}

func TestBudgetBoundsAnEndlessLoop(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	reports := m.reports()
	d := m.start(m.rawKernel(m.report(0).then(m.encode("s_branch", 0xfffd)), 1))
	defer d.Release()
	if state, err := d.Run(300); state != Running || err != nil || len(*reports) != 100 {
		t.Errorf("state %d, error %v and %d times round a loop of 3, want 100", state, err, len(*reports))
	}
}

func TestPartialGroups(t *testing.T) {
	forEachTarget(t, func(t *testing.T, m *machine) {
		count := m.encode("s_bcnt1_i32_b64", 8<<16|uint32(isa.Exec))
		l := m.rawKernel(count.then(m.report(8), m.end()), 0)
		l.Grid, l.Group = [3]uint32{13, 10, 1}, [3]uint16{10, 7, 1}
		lanes := m.reports()
		m.mustRun(l)
		if want := []uint32{64, 6, 3 * 7, 10 * 3, 3 * 3}; !slices.Equal(*lanes, want) {
			t.Errorf("the waves have %v lanes, want %v", *lanes, want)
		}
	})
}

func TestEndedWavesLeaveTheBarrier(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	// The last wave, which is partial, skips the barrier.
	text := m.encode("s_cmp_eq_u32", uint32(isa.Zero)<<8|uint32(isa.Exec+1)).
		then(m.encode("s_cbranch_scc1", 1), m.encode("s_barrier", 0), m.report(isa.Exec), m.end())
	order := m.reports()
	m.mustRun(m.rawKernel(text, 129))
	if want := []uint32{1, 0xffffff, 0xffffff}; !slices.Equal(*order, want) {
		t.Errorf("the waves ended as %#x, want %#x", *order, want)
	}
}

func TestCodeStaysStaleUntilInvalidated(t *testing.T) {
	forEachTarget(t, func(t *testing.T, m *machine) {
		l, reports := m.rawKernel(m.report(isa.Zero+1).then(m.end()), 1), m.reports()
		m.mustRun(l)
		copy(m.bytes(l.Descriptor+256, 8), m.report(isa.Zero+2))
		m.mustRun(l)
		m.core.InvalidateCode()
		m.mustRun(l)
		if want := []uint32{1, 1, 2}; !slices.Equal(*reports, want) {
			t.Errorf("the runs reported %v, want %v", *reports, want)
		}
	})
}

func TestKernargPreload(t *testing.T) {
	m := newMachine(t, targetNamed("gfx942"))
	prologue := slices.Repeat(m.end(), preloadPrologue/4)
	l, reports := m.rawKernel(prologue.then(m.report(2), m.report(3), m.report(4), m.end()), 1), m.reports()
	l.Kernarg, l.Grid[0] = m.alloc(le32(10, 11, 12, 13)), 2
	binary.LittleEndian.PutUint16(m.bytes(l.Descriptor+descriptorPreload, 2), 1<<7|2)
	copy(m.bytes(l.Descriptor+descriptorResources2, 4), le32(4<<1|wantsGroupIDX))
	m.mustRun(l)
	if want := []uint32{11, 12, 0, 11, 12, 1}; !slices.Equal(*reports, want) {
		t.Errorf("s2 to s4 of two groups are %v, want %v", *reports, want)
	}
}

func TestOverlappingDispatchesShareScratch(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	m.provideScratch(1024, 3)
	l, offsets := m.rawKernel(m.report(3).then(m.spin(), m.end()), 128), m.reports()
	l.Kernarg, l.PrivateBytes = m.alloc(le32(0)), 16
	m.patchDescriptor(l, descriptorResources2, wantsScratch)

	first, second := m.start(l), m.start(l)
	defer second.Release()
	run := func(d *Dispatch, want ...uint32) {
		t.Helper()
		*offsets = nil
		if state, err := d.Run(10_000); state != Running || !slices.Equal(*offsets, want) {
			t.Errorf("state %d, error %v, waves at offsets %v; want them running at %v", state, err, *offsets, want)
		}
	}
	run(first, 2048, 1024)
	run(second)
	first.Release()
	run(second, 2048, 1024)
}

func TestStartRefuses(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	if _, err := m.core.Start(&m.queue, &Launch{Descriptor: 0x1000}); !errors.Is(err, errUnmapped) {
		t.Errorf("an unmapped descriptor gives %v", err)
	}
	for name, patch := range map[string][2]uint32{
		"wave32 on gfx9":       {descriptorProperties, wantsWave32},
		"too many preloads":    {descriptorProperties, 40 << 16},
		"a queue with no room": {descriptorResources2, wantsScratch},
	} {
		l := m.rawKernel(m.end(), 1)
		l.PrivateBytes = 4
		m.patchDescriptor(l, Address(patch[0]), patch[1])
		if _, err := m.core.Start(&m.queue, l); !errors.As(err, new(*DescriptorError)) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestFaultsNameAddressAndInstruction(t *testing.T) {
	forEachTarget(t, func(t *testing.T, m *machine) {
		const unmapped = 0x1234_5670
		jump := m.encode("s_setpc_b64", 0)
		for access, text := range map[Access]code{Read | System: m.loadFlag(), Execute: jump} {
			l := m.rawKernel(m.encode("s_nop", 0).then(text), 1)
			l.Kernarg = unmapped
			want := FaultError{Address: unmapped, Access: access, PC: l.Descriptor + 256 + 4, Err: errUnmapped}
			if access == Execute {
				want.PC = unmapped
			}
			_, err := m.finish(m.start(l))
			if got, ok := errors.AsType[*FaultError](err); !ok || *got != want {
				t.Errorf("got %#v, want %#v", err, want)
			}
		}
	})
}

func TestUnimplementedInstructionIsNamed(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	roundUp := m.encode("s_setreg_imm32_b32", uint32(modeRegister)|1<<11, 1)
	for want, text := range map[string]code{
		"v_mqsad_u32_u8":                   m.encode("v_mqsad_u32_u8", 0, 0),
		"v_rcp_f32 with directed rounding": m.encode("v_rcp_f32", 0),
	} {
		l := m.rawKernel(roundUp.then(text), 1)
		want := (&UnimplementedError{Mnemonic: want, PC: l.Descriptor + 256 + 8, Entry: l.Descriptor + 256}).Error()
		if _, err := m.finish(m.start(l)); !errors.As(err, new(*UnimplementedError)) || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
