//go:build linux && (amd64 || arm64)

package sim

import (
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/kernel"
	"github.com/rocgo/rocgo/kfd/sim/internal/report"
)

type linuxProcess struct{ *kernel.Process }

func newProcess(c config.Config, r *report.Recorder) (process, error) {
	p, err := kernel.NewProcess(c, r)
	if err != nil {
		return nil, err
	}
	return linuxProcess{p}, nil
}

func (p linuxProcess) stats() Stats {
	s := p.Stats()
	return Stats{
		Ioctls: s.Ioctls, Doorbells: s.Doorbells, AQLPackets: s.AQLPackets, SDMAPackets: s.SDMAPackets,
		Dispatches: s.Dispatches, QueuesCreated: s.QueuesCreated,
		Barriers: s.Barriers, SystemFences: s.SystemFences, Interrupts: s.Interrupts, BusReads: s.BusReads,
		Queues: s.Queues, Allocations: s.Allocations, AllocatedBytes: s.AllocatedBytes, Events: s.Events,
		MappedBytes: s.MappedBytes, Descriptors: s.Descriptors,
	}
}
