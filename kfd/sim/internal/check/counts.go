package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// keptLaunches bounds the launches whose counts are remembered.
const keptLaunches = 1 << 16

// Counts is sim.Counts, which has the meaning of each field.
type Counts struct {
	Kernel string
	Waves  uint64

	Instructions                                                              uint64
	Scalar, Vector, Matrix, ScalarMemory, VectorMemory, Shared, Branch, Other uint64

	BytesRead, BytesWritten, LinesRead, LinesWritten uint64
	SharedBytes, BankConflicts, PrivateBytes         uint64
	Divergent, IdleThreads                           uint64
	OccupancyPercent                                 uint64
}

func (n *Counts) byName() map[string]uint64 {
	return map[string]uint64{
		"waves": n.Waves, "instructions": n.Instructions, "scalar": n.Scalar, "vector": n.Vector, "matrix": n.Matrix,
		"scalar_memory": n.ScalarMemory, "vector_memory": n.VectorMemory, "shared": n.Shared, "branch": n.Branch, "other": n.Other,
		"bytes_read": n.BytesRead, "bytes_written": n.BytesWritten, "lines_read": n.LinesRead, "lines_written": n.LinesWritten,
		"shared_bytes": n.SharedBytes, "bank_conflicts": n.BankConflicts, "private_bytes": n.PrivateBytes,
		"divergent": n.Divergent, "idle_threads": n.IdleThreads, occupancyName: n.OccupancyPercent,
	}
}

const occupancyName = "occupancy_percent"

type launch struct {
	Counts  // with no name yet
	kernel  *Kernel
	command *command
}

// Count keeps what a complete dispatch has done, unless it is a runtime's own.
func (w *Work) Count(done *shader.Counts, occupancyPercent uint64) {
	c, by := w.checker, &done.Instructions
	if !c.counting || w.grid.builtin {
		return
	}
	n := Counts{
		Waves: done.Waves, Scalar: by[shader.ScalarALU], Vector: by[shader.VectorALU], Matrix: by[shader.Matrix],
		ScalarMemory: by[shader.ScalarMemory], VectorMemory: by[shader.VectorMemory], Shared: by[shader.SharedMemory],
		Branch: by[shader.Branch], Other: by[shader.Other],
		BytesRead: done.Read.Bytes, BytesWritten: done.Written.Bytes, LinesRead: done.Read.Lines, LinesWritten: done.Written.Lines,
		SharedBytes: done.SharedBytes, BankConflicts: done.BankConflicts, PrivateBytes: done.PrivateBytes,
		Divergent: done.Divergent, IdleThreads: done.IdleItems, OccupancyPercent: occupancyPercent,
	}
	for _, count := range by {
		n.Instructions += count
	}
	if len(c.launches) == keptLaunches {
		c.launches[0], c.launches, c.firstKept = launch{}, c.launches[1:], max(c.firstKept-1, 0)
	}
	c.launches = append(c.launches, launch{n, w.grid.kernel, w.command})
	if c.recorder.Logging() {
		var fields strings.Builder
		named := n.byName()
		for _, name := range slices.Sorted(maps.Keys(named)) {
			fmt.Fprintf(&fields, " %s=%d", name, named[name])
		}
		c.recorder.Logf("counts queue=%d index=%d kernel=%q%s", w.packet.Queue, w.packet.Position, w.grid.kernel.Symbol, &fields)
	}
}

// TakeLaunches returns the counts of those that have ended since the last call.
func (c *Checker) TakeLaunches() (taken []Counts) {
	for _, l := range c.launches[c.firstKept:] {
		l.Kernel = l.kernel.name()
		taken = append(taken, l.Counts)
	}
	c.firstKept = len(c.launches)
	return taken
}

// Counts adds up a command's launches, and gives the lowest occupancy.
func (s *stream) Counts(number uint64) (sums map[string]uint64) {
	defer s.checker.lock()()
	for _, l := range slices.Backward(s.checker.launches) {
		switch {
		case l.command == nil || l.command.stream != s || l.command.number > number:
		case l.command.number < number:
			return sums
		case sums == nil:
			sums = l.byName()
		default:
			lowest := min(sums[occupancyName], l.OccupancyPercent)
			for name, n := range l.byName() {
				sums[name] += n
			}
			sums[occupancyName] = lowest
		}
	}
	return sums
}
