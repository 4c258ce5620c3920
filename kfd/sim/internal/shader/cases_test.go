package shader

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/kernelcase"
	"github.com/rocgo/rocgo/internal/testenv"
)

func runCase(t *testing.T, m *machine, c *kernelcase.Case, file []byte) {
	p := m.load(file)
	addresses := map[*kernelcase.Memory]uint64{}
	for _, buffer := range c.Buffers() {
		addresses[buffer] = uint64(m.alloc(buffer.Initial))
		for offset := 0; m.queue.Replays && offset < len(buffer.Initial); offset += m.spanLimit {
			m.late[Address(addresses[buffer])+Address(offset)] = true
		}
	}
	for _, global := range c.Globals {
		i := slices.IndexFunc(p.Globals, func(g codeobj.Global) bool { return g.Name == global.Name })
		addresses[global] = uint64(p.base) + p.Globals[i].Offset
		copy(m.bytes(Address(addresses[global]), global.Size), global.Initial)
	}
	// The handler reports its entry and halts.
	trapped := false
	m.queue.TrapHandler = m.alloc(m.encode("s_sendmsg", messageInterrupt).then(m.encode("s_sethalt", 5)))
	m.queue.Interrupt = func(uint32, bool) { trapped = true }

	state, err := m.finish(m.start(m.prepare(p, c.Name, shape{c.Grid, c.Block, c.DynamicLDS, c.DynamicStack}, c.Packed(addresses))))
	switch c.Outcome {
	case kernelcase.MemoryFault:
		if fault, ok := errors.AsType[*FaultError](err); !ok || fault.Access&Write == 0 || !errors.Is(err, errUnmapped) {
			t.Errorf("got %v, want a fault on a write", err)
		}
	case kernelcase.Trap:
		if state != Halted || err != nil || !trapped {
			t.Errorf("state %d, error %v, trapped %v; want a halt in the trap handler", state, err, trapped)
		}
	default:
		if state != Finished || err != nil {
			t.Fatalf("state %d, error %v", state, err)
		}
		for memory, addr := range addresses {
			if err := memory.Check(m.bytes(Address(addr), memory.Size)); err != nil {
				t.Error(err)
			}
		}
	}
}

// Every span of the buffers comes late, so instructions are replayed with some of their
// lanes' memory at hand.
func TestReplayedAccessesHappenOnce(t *testing.T) {
	forEachTarget(t, func(t *testing.T, m *machine) {
		for _, name := range []string{"saxpy", "atomic_cas", "struct_args", "wave_ops"} {
			c, m := kernelcase.Get(t, name), newMachine(t, m.core.target)
			m.queue.Replays, m.spanLimit, m.late = true, 24, map[Address]bool{}
			runCase(t, m, c, kernelcase.Precompiled(c))
		}
	})
}

func TestPrecompiledCases(t *testing.T) {
	forEachTarget(t, func(t *testing.T, m *machine) {
		for _, c := range kernelcase.All(t) {
			if file := kernelcase.Precompiled(c); file != nil {
				t.Run(c.Name, func(t *testing.T) {
					// Spans of 24 bytes put a boundary within every kind of wide access.
					for _, spanLimit := range []int{0, 24} {
						m := newMachine(t, m.core.target)
						m.spanLimit = spanLimit
						runCase(t, m, c, file)
					}
				})
			}
		}
	})
}

// TestLongCases also holds the decoder to LLVM's on every instruction compiled.
func TestLongCases(t *testing.T) {
	gpucc.Require(t)
	forEachTarget(t, func(t *testing.T, m *machine) {
		target := m.core.target
		for i, c := range kernelcase.All(t) {
			levels := []kernelcase.Level{kernelcase.O0, kernelcase.O2, kernelcase.O3}
			if !testenv.Exhaustive() { // the integration tests run every level
				levels = levels[i%len(levels):][:1]
			}
			for _, level := range levels {
				t.Run(c.Name+string(level), func(t *testing.T) {
					file := kernelcase.Compile(t, c, target.Name(), level)
					checkAgainstObjdump(t, target, file)
					runCase(t, newMachine(t, target), c, file)
				})
			}
		}
	})
}

// saxpy prepares y = 2x + y over n elements.
func (m *machine) saxpy(n uint32) *Launch {
	p := m.load(kernelcase.Precompiled(kernelcase.Get(m.t, "saxpy")))
	ones := slices.Repeat(le32(math.Float32bits(1)), int(n))
	args := slices.Concat(le32(n, math.Float32bits(2)), pointers(m.alloc(ones), m.alloc(ones)))
	return m.prepare(p, "saxpy", line(n/256, 256), args)
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	for i := range targets {
		m := newMachine(t, &targets[i])
		l := m.saxpy(1024)
		if n := testing.AllocsPerRun(10, func() { m.mustRun(l) }); n != 0 {
			t.Errorf("%s: %v allocations for each dispatch", targets[i].Name(), n)
		}
	}
}

func BenchmarkSaxpy(b *testing.B) {
	const n = 1 << 20
	for i := range targets {
		b.Run(targets[i].Name(), func(b *testing.B) {
			m := newMachine(b, &targets[i])
			l := m.saxpy(n)
			for b.Loop() {
				m.mustRun(l)
			}
			b.ReportMetric(n*float64(b.N)/b.Elapsed().Seconds()/1e6, "Mitems/s")
		})
	}
}

func BenchmarkEmptyDispatch(b *testing.B) {
	m := newMachine(b, targetNamed("gfx90a"))
	l := m.rawKernel(m.encode("s_endpgm", 0), 1)
	for b.Loop() {
		d, err := m.core.Start(&m.queue, l)
		if err != nil {
			b.Fatal(err)
		}
		if state, err := d.Run(100); state != Finished {
			b.Fatal(state, err)
		}
		d.Release()
	}
}
