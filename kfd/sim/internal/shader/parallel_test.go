package shader

import (
	"bytes"
	"errors"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

const manyGroups = 8192

// These are for gfx90a, where a group's id is in s2.

// scalarAccess loads or stores a register at s[0:1], plus s5.
func (m *machine) scalarAccess(name string, register uint32) code {
	return m.encode(name, register<<6, 5)
}

func (m *machine) scalarOp(name string, dst, a, b uint32) code {
	return m.encode(name, dst<<16|b<<8|a)
}

func inline(n uint32) uint32 { return uint32(isa.Zero) + n }

// runMany runs a kernel in many groups, on a dword for each, and returns those.
func (m *machine) runMany(text code) []byte {
	m.t.Helper()
	l := m.rawKernel(text.then(m.end()), 64)
	l.Kernarg, l.Grid[0] = m.alloc(make([]byte, 4*manyGroups)), 64*manyGroups
	m.mustRun(l)
	if m.peeks == 0 {
		m.t.Error("the grid did not run in parallel")
	}
	return m.bytes(l.Kernarg, 4*manyGroups)
}

func TestLargeGridsRunInParallel(t *testing.T) {
	const n = 1 << 17
	forEachTarget(t, func(t *testing.T, m *machine) {
		for _, m.spanLimit = range []int{0, 1000} {
			l := m.saxpy(n)
			l.Grid[0] -= 100 // which cuts the last group short
			m.mustRun(l)
			y := Address(m.word(l.Kernarg+16)) | Address(m.word(l.Kernarg+20))<<32
			want := slices.Concat(bytes.Repeat(le32(math.Float32bits(3)), n-100), bytes.Repeat(le32(math.Float32bits(1)), 100))
			if !bytes.Equal(m.bytes(y, 4*n), want) || m.peeks == 0 {
				t.Errorf("with spans of %d bytes: wrong sums, or none in parallel (%d peeks)", m.spanLimit, m.peeks)
			}
		}
	})
}

func TestRacingGroupsGiveOneResultOnAnyNumberOfProcessors(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var first []byte
	for _, processors := range []int{1, 2, 2, 7} {
		runtime.GOMAXPROCS(processors)
		m := newMachine(t, targetNamed("gfx90a"))
		// Each adds its id to a dword that many share, with no atomic.
		got := m.runMany(m.scalarOp("s_mul_i32", 5, 2, inline(28)).then(m.encode("s_and_b32", 5<<16|255<<8|5, 0xffc),
			m.scalarAccess("s_load_dword", 4), m.scalarOp("s_add_u32", 4, 4, 2), m.scalarAccess("s_store_dword", 4)))
		if first == nil {
			first = got
		}
		if !bytes.Equal(got, first) {
			t.Errorf("%d processors give another result than one", processors)
		}
	}
}

func TestAGroupReadsItsOwnStores(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	add := m.scalarAccess("s_load_dword", 4).then(m.scalarOp("s_add_u32", 4, 4, inline(1)), m.scalarAccess("s_store_dword", 4))
	if got := m.runMany(m.scalarOp("s_lshl_b32", 5, 2, inline(2)).then(add, add, add)); !bytes.Equal(got, bytes.Repeat(le32(3), manyGroups)) {
		t.Error("a group has lost one of its three additions")
	}
}

// from makes the groups below an id skip some code.
func (m *machine) from(group uint32, text code) code {
	return m.encode("s_cmp_lt_u32", 255<<8|2, group).then(m.encode("s_cbranch_scc1", uint32(len(text)/4)), text)
}

func TestAtomicsOfLateGroupsAreNotLost(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	count := m.scalarOp("s_mul_i32", 4, inline(1), inline(1)).then(m.scalarOp("s_mul_i32", 5, inline(0), inline(0)), m.scalarAccess("s_atomic_add", 4))
	if got := m.runMany(m.from(1000, count))[:4]; !bytes.Equal(got, le32(manyGroups-1000)) {
		t.Errorf("the count is %x", got)
	}
}

func TestLateGroupsCanWaitForEarlierOnes(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	m.queue.ResidentWaves = 80
	// Each waits for the dword of the group before it, and then sets its own.
	wait := m.scalarOp("s_sub_u32", 5, 5, inline(4)).then(m.encode("s_load_dword", 1<<16|4<<6, 5),
		m.encode("s_cmp_eq_u32", inline(0)<<8|4), m.encode("s_cbranch_scc1", 0xfffc), m.scalarOp("s_add_u32", 5, 5, inline(4)))
	got := m.runMany(m.scalarOp("s_lshl_b32", 5, 2, inline(2)).then(m.from(8000, wait), m.scalarOp("s_mul_i32", 4, inline(1), inline(1)), m.scalarAccess("s_store_dword", 4)))
	if !bytes.Equal(got, bytes.Repeat(le32(1), manyGroups)) {
		t.Error("some group has not run")
	}
}

func TestFaultOfALateGroupHasItsInstruction(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	before := m.scalarOp("s_lshl_b32", 5, 2, inline(2)).then(m.encode("s_nop", 0))
	l := m.rawKernel(before.then(m.scalarAccess("s_store_dword", 2), m.end()), 64)
	l.Kernarg, l.Grid[0] = m.alloc(make([]byte, 4*manyGroups-64)), 64*(manyGroups+1)
	_, err := m.finish(m.start(l))
	fault, ok := errors.AsType[*FaultError](err)
	if !ok || fault.Address != l.Kernarg+4*manyGroups || fault.PC != l.Descriptor+256+Address(len(before)) || m.peeks == 0 {
		t.Errorf("got %#v after %d peeks", err, m.peeks)
	}
}
