//go:build linux && (amd64 || arm64)

package roc

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd/sim"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func openDevice(t *testing.T, config Config) (*Device, *sim.Machine) {
	machine, err := sim.Fresh("sim://gfx1100?vram=256MiB")
	must(t, err)
	config.Driver = machine.URI()
	platform, err := Open(config)
	must(t, err)
	t.Cleanup(func() { must(t, platform.Close(), machine.Close()) })
	return platform.Devices()[0], machine
}

func TestHeapKeepsBuffersApartAndGivesAllBack(t *testing.T) {
	d, _ := openDevice(t, Config{})
	free, _, err := d.MemoryInfo()
	must(t, err)
	var live []*Buffer
	for random := rand.New(rand.NewPCG(1, 2)); len(live) < 100; {
		b, err := d.NewBuffer(hsa.VRAM, 1+random.Uint64N(1<<random.IntN(21)))
		must(t, err)
		for _, other := range live {
			if rangesOverlap(b.addr, other.addr, b.size, other.size) {
				t.Fatalf("%#x overlaps %#x", b.addr, other.addr)
			}
		}
		live = append(live, b)
		if i := random.IntN(3 * len(live)); i < len(live) {
			must(t, live[i].Free())
			live = append(live[:i], live[i+1:]...)
		}
	}
	for _, b := range live {
		must(t, b.Free())
	}
	if now, _, err := d.MemoryInfo(); now != free || err != nil {
		t.Errorf("%d bytes are free (%v), and %d were", now, err, free)
	}
}

func TestReclaimWaitsOnlyForWhatHelps(t *testing.T) {
	var pending *Buffer
	calls := 0
	d, _ := openDevice(t, Config{Reclaim: func(*Device, bool) (freed, later uint64) {
		if calls++; calls == 5 {
			must(t, pending.Free())
			return pending.size, 0
		}
		return 0, pending.size
	}})
	_, err := d.NewBuffer(hsa.VRAM, 100<<20)
	must(t, err)
	pending, err = d.NewBuffer(hsa.VRAM, 100<<20)
	must(t, err)
	if _, err := d.NewBuffer(hsa.VRAM, 200<<20); !errors.Is(err, hsa.ErrOutOfMemory) || calls != 1 {
		t.Errorf("a request that cannot fit gave %v after %d calls", err, calls)
	}
	_, err = d.NewBuffer(hsa.VRAM, 120<<20)
	must(t, err)
}

func TestLostDeviceKeepsHostMemory(t *testing.T) {
	d, machine := openDevice(t, Config{})
	vram, err := d.NewBuffer(hsa.VRAM, 4)
	must(t, err)
	never, err := d.agent.NewSignal()
	must(t, err, machine.Reset(0))
	fault := never.Wait(t.Context())
	if err := d.Reset(t.Context()); fault == nil || !errors.Is(err, fault) || vram.Span().check() == nil {
		t.Errorf("after %v, Reset gave %v and the memory %v", fault, err, vram.Span().check())
	}
	host, err := d.NewBuffer(hsa.HostCoherent, 4)
	must(t, err, host.Free(), vram.Free())
}

func TestEveryEngineCopiesThroughStaging(t *testing.T) {
	for _, engine := range []Engine{EngineSDMA, EngineKernel} {
		d, _ := openDevice(t, Config{Engine: engine})
		want, got := bytes.Repeat([]byte("0123456"), 1000), make([]byte, 7000)
		b, err := d.NewBuffer(hsa.VRAM, uint64(len(want)))
		must(t, err)
		ctx := context.WithoutCancel(t.Context())
		must(t, d.onUtilityQueue(ctx, func(v *VirtualGPU) error {
			return errors.Join(v.Write(ctx, b.Span(), want, nil), v.Read(ctx, got, b.Span(), nil))
		}, nil))
		if !bytes.Equal(got, want) || len(d.allTimelines()) > 0 {
			t.Errorf("engine %d: the bytes differ, or %d timelines are left", engine, len(d.allTimelines()))
		}
	}
}
