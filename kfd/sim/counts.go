package sim

// Counts is what one launch of a kernel has done. They are counts, and not times. The same code on
// the same data gives the same ones, unless its waves poll memory.
type Counts struct {
	// Kernel is the name as the source has it, without parameters.
	Kernel string
	Waves  uint64

	// Instructions counts each once for a wave, whatever its number of threads. The others divide them
	// among arithmetic, MFMA and WMMA, accesses to memory, jumps, and waits with all the rest.
	Instructions                                                              uint64
	Scalar, Vector, Matrix, ScalarMemory, VectorMemory, Shared, Branch, Other uint64

	// These are of global memory, arguments included, and an atomic both reads and writes. A line
	// has 64 bytes, and counts once for each instruction that touches it, as if there were no cache.
	BytesRead, BytesWritten, LinesRead, LinesWritten uint64

	// BankConflicts is the extra passes that accesses to shared memory take, with 32 banks of 4 bytes.
	// PrivateBytes includes spilled registers.
	SharedBytes, BankConflicts, PrivateBytes uint64

	// Divergent is the vector instructions that some of a wave's threads sat out, and IdleThreads is
	// the sum of those threads.
	Divergent, IdleThreads uint64

	// OccupancyPercent is the part of a compute unit's places for waves that blocks of the launch
	// can fill, given their registers and shared memory.
	OccupancyPercent uint64
}

// TakeCounts returns those of the launches that have ended since the last call, oldest first and
// at most 65,536. It needs the option count=on, and leaves out a runtime's own copies and fills.
func (m *Machine) TakeCounts() []Counts {
	var all []Counts
	for _, c := range m.process.TakeLaunches() {
		all = append(all, Counts(c))
	}
	return all
}
