//go:build linux && (amd64 || arm64)

package kfd_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim"
)

func TestSimulatedProcess(t *testing.T) {
	for _, version := range []string{"1.11", "1.17", "1.18"} {
		t.Run(version, func(t *testing.T) {
			machine, err := sim.Fresh("sim://gfx90a?gpus=2&kfd=" + version)
			must(t, err)
			t.Cleanup(func() { must(t, machine.Close()) })
			p, err := kfd.Open(machine.URI())
			must(t, err)
			if p.Version().String() != version {
				t.Fatalf("the version is %v", p.Version())
			}
			checkProcess(t, p)
			t.Run("memory", func(t *testing.T) { checkMemory(t, p) })
			for _, v := range machine.Violations() {
				t.Error(v)
			}
		})
	}
}

func TestSVMState(t *testing.T) {
	machine, err := sim.Fresh("sim://gfx90a")
	must(t, err)
	t.Cleanup(func() { must(t, machine.Close()) })
	p, err := kfd.Open(machine.URI())
	must(t, err)
	topology, err := p.Topology()
	must(t, err)
	gpu, err := p.AcquireGPU(topology.Node(1))
	must(t, err)
	size, place := uint64(os.Getpagesize()), kfd.SVMLocation(gpu.ID())
	addr, err := p.Reserve(size, 0)
	must(t, err)
	_, err = p.MapAnonymous(addr, size)
	must(t, err)
	for _, access := range []kfd.SVMAccess{kfd.SVMAccessMoving, kfd.SVMAccessInPlace, kfd.SVMNoAccess} {
		must(t, p.SetSVM(addr, size, kfd.SVMGrant(gpu.ID(), access), kfd.SVMPrefer(place), kfd.SVMPrefetch(kfd.SVMHost),
			kfd.SVMSet(kfd.SVMFlags{ReadMostly: true}), kfd.SVMClear(kfd.SVMFlags{Coherent: true})))
		got, err := p.SVM(addr, size, gpu.ID())
		must(t, err)
		want := kfd.SVMState{
			Preferred: place, Prefetched: kfd.SVMHost, Flags: kfd.SVMFlags{HostAccess: true, ReadMostly: true},
			Granularity: 9, Access: []kfd.SVMAccess{access},
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

// checkMemory takes host memory through its life on every GPU.
func checkMemory(t *testing.T, p *kfd.Process) {
	topology, err := p.Topology()
	must(t, err)
	var gpu *kfd.GPU
	var ids []kfd.GPUID
	for _, n := range topology.Nodes {
		if n.IsGPU() {
			gpu, err = p.AcquireGPU(&n)
			must(t, err)
			must(t, gpu.UseEventPage())
			ids = append(ids, gpu.ID())
		}
	}
	size := uint64(os.Getpagesize())
	addr, err := p.Reserve(size, 0)
	must(t, err)
	a, err := gpu.AllocMemory(addr, size, kfd.MemFlags{Kind: kfd.MemGTT, Writable: true})
	must(t, err)
	must(t, p.MapMemory(a.Handle, ids...))
	for _, want := range []uint64{0, 1} {
		m, err := gpu.MapCPU(addr, size, a.MmapOffset)
		must(t, err)
		if got := m.Load64(0); got != want {
			t.Errorf("a new mapping holds %d, want %d", got, want)
		}
		m.Store64(0, want+1)
		must(t, p.UnmapCPU(m))
	}
	if err := p.FreeMemory(a.Handle); !errors.Is(err, syscall.EBUSY) {
		t.Errorf("freeing mapped memory: %v", err)
	}
	must(t, errors.Join(p.UnmapMemory(a.Handle, ids...), p.FreeMemory(a.Handle), p.Unreserve(addr, size)))
}
