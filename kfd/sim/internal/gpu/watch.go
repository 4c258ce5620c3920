package gpu

import (
	"errors"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim/internal/check"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// SetChecker shows all work to a checker. It comes before the first queue.
func (e *Engine) SetChecker(c *check.Checker) { e.checker = c }

func (q *Queue) checkedPacket(position, batch uint64) check.Packet {
	if q.name == "" {
		q.name = q.String()
	}
	return check.Packet{Queue: kfd.QueueID(q.ID), Name: q.name, Position: position, Batch: batch}
}

// beginChecks gives a launch its watcher.
func (a *aql) beginChecks(p *packet, k *kernelDescriptor, l *shader.Launch) {
	d := a.device
	kernel := d.checked[l.Descriptor]
	if kernel == nil {
		kernel = &check.Kernel{Entry: l.Descriptor + k.entryOffset()}
		kernel.Symbol, kernel.Image, _ = d.findKernel(l.Descriptor)
		if m := d.space.Find(l.Descriptor); m != nil {
			kernel.InHostMemory = m.Value.Place == HostMemory
		}
		if d.checked == nil {
			d.checked = map[Address]*check.Kernel{}
		}
		d.checked[l.Descriptor] = kernel
	}
	p.work = a.engine.checker.BeginDispatch(a.checkedPacket(p.index, a.batch), kernel, l, int(k.lanes()), d.target)
	p.occupancy, l.Watcher = occupancy(d.model, k, &p.raw), p.work.Watcher()
}

func (p *packet) endChecks() {
	if p.work != nil {
		p.work.Count(p.dispatch.Counts(), p.occupancy)
		p.work.End()
		p.work = nil
	}
}

// noteFault keeps the instruction of a page fault.
func (a *aql) noteFault(err error) {
	if fault, ok := errors.AsType[*shader.FaultError](err); ok {
		a.device.FaultPC = fault.PC
		if work := a.active.work; work != nil {
			work.Faulted(fault.Address, fault.PC)
		}
	}
}

// occupancy returns the percentage of the wave slots that groups of a dispatch can fill, by their
// registers and their LDS. The fields are those of COMPUTE_PGM_RSRC1 in LLVM's AMDGPUUsage.
func occupancy(m *config.Model, k *kernelDescriptor, raw *rawPacket) uint64 {
	const gfx9SGPRs, sgprGranule, blocksOfVGPRs = 800, 16, 64
	resources, lanes := le.Uint32(k[48:]), k.lanes()
	simds, lds := uint64(m.SIMDsPerCU), uint64(m.LDSBytes())
	available, unit := uint64(m.VGPRBytesPerCU)/simds/4/lanes, uint64(4)
	if lanes == 32 || m.Generation == config.GFX9 && available > 256 {
		unit = 8
	}
	waves := min(uint64(m.WavesPerSIMD), available/config.AlignUp((field(resources, 0, 6)+1)*unit, available/blocksOfVGPRs))
	if m.Generation == config.GFX9 {
		waves = min(waves, gfx9SGPRs/config.AlignUp((field(resources, 6, 4)+1)*8, sgprGranule))
	} else if pairsUnits := field(resources, 29, 1) != 0; pairsUnits {
		simds, lds = 2*simds, 2*lds
	}
	groupWaves := (raw.groupItems() + lanes - 1) / lanes
	groups := waves * simds / groupWaves
	if used := uint64(raw.ldsBytes()); used > 0 {
		groups = min(groups, lds/used)
	}
	return 100 * groups * groupWaves / (simds * uint64(m.WavesPerSIMD))
}
