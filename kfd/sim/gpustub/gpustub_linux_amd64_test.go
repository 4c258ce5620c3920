package gpustub

import (
	"testing"

	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
)

// The real driver is the judge of this package, in test/realdriver. These tests hold what
// a run there would not show at once.

func newHive(t testing.TB) *Machine {
	m, err := New(Config{Target: "gfx90a", GPUs: 2, XGMI: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m
}

func TestWalk(t *testing.T) {
	const root, upper, middle, lowest, readWrite = 0x10000, 0x11000, 0x12000, 0x13000, entryValid | entryReadable | entryWritable
	b := newHive(t).boards[0]
	set := func(table, index int, e entry) { le.PutUint64(b.vram[table+8*index:], uint64(e)) }
	set(root, 1, upper|entryValid)
	set(upper, 2, middle|entryValid|9<<59)
	set(middle, 3, lowest|entryValid|entryIsTable)
	set(middle, 4, 2<<20|readWrite)
	set(lowest, 5, vramBytes+0x5000|entryValid|entryReadable)
	set(lowest, 6, entryValid|entrySystem|entryGivenUp)
	p, err := newProcess(b, 1)
	if err != nil {
		t.Fatal(err)
	}
	p.root = root | entryValid

	const base = 1<<39 | 2<<30
	if m := p.Find(base | 4<<21 | 0x12345); m == nil || m.End-m.Start != 2<<20 || m.Value.Place != gpu.LocalVRAM || !m.Value.Writable {
		t.Errorf("the huge page is %+v", m)
	}
	b.boards[1].vram[0x5008] = 7
	if m := p.Find(base | 3<<21 | 5<<12); m == nil || m.Value.Place != gpu.PeerVRAM || m.Value.Writable || m.Value.Host(m.Start + 8).Bytes(1)[0] != 7 {
		t.Errorf("the peer's page is %+v", m)
	}
	for a, want := range map[gpu.Address]bool{base | 3<<21 | 6<<12: false, base | 3<<21 | 7<<12: true, 0: true} {
		if _, replay := p.Retry(&gpu.Fault{Address: a}); p.Find(a) != nil || replay != want {
			t.Errorf("%#x is mapped, or its replay is not %t", a, want)
		}
	}
}

func FuzzPM4(f *testing.F) {
	seed := make([]byte, 28)
	put[uint32](seed, 0, 0xc005a400, 0, 0, 0x1000, frameBufferBase>>32, 1, 0)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, bytes []byte) {
		var words []uint32
		for ; len(bytes) >= 4; bytes = bytes[4:] {
			words = append(words, le.Uint32(bytes))
		}
		packets, err := splitPM4(words)
		total := 0
		for _, p := range packets {
			total += len(p)
		}
		if err == nil && total != len(words) {
			t.Errorf("%d words became %d", len(words), total)
		}
		b := newHive(t).boards[0]
		b.engine.Lock()
		defer b.engine.Unlock()
		if (&pm4Ring{board: b}).execute(words, false) == nil && err != nil {
			t.Errorf("a ring took what cannot be split: %v", err)
		}
	})
}
