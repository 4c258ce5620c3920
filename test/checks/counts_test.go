package checks

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func (b *bench) count(kernel string) sim.Counts {
	b.t.Helper()
	b.launch(b.NullStream(), kernel)
	must(b.t, b.Memset(b.zero, 0, 4*n), b.Synchronize(b.t.Context()))
	counts := b.machine.TakeCounts()
	rig.Equal(b.t, "the number of launches", len(counts), 1)
	rig.Equal(b.t, "the name", counts[0].Kernel, kernel)
	return counts[0]
}

func TestCounts(t *testing.T) {
	for target, waves := range map[string]uint64{"gfx942": 4, "gfx1100": 8} {
		t.Run(target, func(t *testing.T) {
			b := newBench(t, target+"?count=on", sound)
			plain := b.count("copy")
			rig.Equal(t, "a second run", b.count("copy"), plain)
			rig.Equal(t, "the waves", plain.Waves, waves)
			rig.Equal(t, "the loads and stores", plain.VectorMemory, 2*waves)
			rig.Equal(t, "the bytes written", plain.BytesWritten, 4*n)
			rig.Equal(t, "the lines written", plain.LinesWritten, 4*n/64)
			rig.Equal(t, "the divergence", plain.Divergent, 0)
			rig.Equal(t, "the occupancy", plain.OccupancyPercent, 100)

			// Each wave reads 16 lines, in place of its share of 16.
			rig.Equal(t, "the lines that a gather adds", b.count("gather_by_lines").LinesRead-plain.LinesRead, 16*waves-16)
			half := b.count("every_other")
			rig.Equal(t, "the bytes of every other thread", half.BytesWritten, 2*n)
			if half.Divergent == 0 || half.IdleThreads != half.Divergent*n/waves/2 {
				t.Errorf("%d threads sat out %d instructions", half.IdleThreads, half.Divergent)
			}
			// Each 32 threads read a column, which lies in one bank.
			rig.Equal(t, "the conflicts of a transpose", b.count("transpose").BankConflicts, 31*n/32)
			rig.Equal(t, "those with padding", b.count("transpose_padded").BankConflicts, 0)

			blocks := uint64(value(value(b.module.Kernel("much_shared_memory")).MaxActiveBlocks(n/2, 0)))
			places := map[string]uint64{"gfx942": 32, "gfx1100": 64}[target]
			rig.Equal(t, "the occupancy with 32 KiB", b.count("much_shared_memory").OccupancyPercent, 100*blocks*waves/2/places)
		})
	}
}

func TestTheTraceHasTheCounts(t *testing.T) {
	var trace bytes.Buffer
	b := newBench(t, "gfx942?count=on", sound, hipapi.WithTrace(&trace))
	want := b.count("transpose")
	b.count("copy")
	must(t, b.runtime.Close())
	var events []struct {
		Name string
		Args struct {
			Instructions  uint64
			BankConflicts uint64 `json:"bank_conflicts"`
		}
	}
	must(t, json.Unmarshal(trace.Bytes(), &events))
	for _, e := range events {
		if e.Name == "transpose" && e.Args.Instructions == want.Instructions && e.Args.BankConflicts == want.BankConflicts {
			return
		}
	}
	t.Errorf("no event has the counts %+v: %s", want, &trace)
}
