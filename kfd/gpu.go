package kfd

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// GPUID names a GPU in ioctls. It is not the node's index, and never 0.
type GPUID uint32

// A GPU is a device on which the process has an address space. The kernel keeps
// that until the program exits.
type GPU struct {
	p  *Process
	id GPUID

	// Fixed once AcquireGPU has returned the GPU.
	render    FD // the only file through which the GPU's memory can be mapped
	apertures Apertures

	mu           sync.Mutex
	early        *renderFile // opened by Anticipate
	hasVM, ready bool
	hasEventPage bool
	doorbells    Mapped
	hdpFlush     Mapped
	hdpProbe     *MemHandle // until it is freed

	gemMu    sync.Mutex
	gemUsers map[GEMHandle]int
}

// Apertures are the ranges of a GPU's addresses. Each limit is the last byte.
type Apertures struct {
	LDS, LDSLimit         Addr // flat addresses of a work-group's shared memory
	Scratch, ScratchLimit Addr // flat addresses of a work-item's private memory
	VM, VMLimit           Addr // where memory can be mapped
}

func (p *Process) gpu(id GPUID) *GPU {
	p.gpusMu.Lock()
	defer p.gpusMu.Unlock()
	if p.gpus[id] == nil {
		p.gpus[id] = &GPU{p: p, id: id}
	}
	return p.gpus[id]
}

func (g *GPU) isAcquired() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.hasVM
}

// AcquireGPU gives the process an address space on a node's GPU, and touches no
// other GPU. Later calls return the same value.
func (p *Process) AcquireGPU(n *Node) (*GPU, error) {
	if err := n.usable(); err != nil {
		return nil, err
	}
	g := p.gpu(n.GPUID)
	g.mu.Lock()
	defer g.mu.Unlock()
	// The order is that of ROCr's hsakmt_fmm_init_process_apertures. A second
	// attempt must not reopen the render node: the kernel accepts only the first.
	if !g.hasVM {
		if err := g.acquireVM(n); err != nil {
			return nil, err
		}
		g.hasVM = true
	}
	if !g.ready {
		if err := g.setMemoryPolicy(); err != nil {
			return nil, err
		}
		g.ready = true
	}
	return g, nil
}

func (g *GPU) acquireVM(n *Node) (err error) {
	render, err := g.takeRender(n)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, g.p.CloseFD(render.fd))
		}
	}()
	if g.apertures, err = g.p.apertures(g.id); err != nil {
		return err
	}
	time.Sleep(g.p.settleTime(n) - time.Since(render.opened))
	args := uapi.AcquireVMArgs{DRMFD: uint32(render.fd), GPUID: uint32(g.id)}
	if err := g.p.ioctl("ACQUIRE_VM", uapi.AMDKFD_IOC_ACQUIRE_VM, uapi.Bytes(&args)); err != nil {
		return detailed(err, "with %s", n.RenderPath())
	}
	g.render = render.fd
	return nil
}

// setMemoryPolicy leaves coherence to the flags of each allocation. The
// alternate aperture, which only gfx7 and gfx8 have, stays empty.
func (g *GPU) setMemoryPolicy() error {
	args := uapi.SetMemoryPolicyArgs{
		GPUID:           uint32(g.id),
		DefaultPolicy:   uapi.KFD_IOC_CACHE_POLICY_NONCOHERENT,
		AlternatePolicy: uapi.KFD_IOC_CACHE_POLICY_COHERENT,
	}
	return g.p.ioctl("SET_MEMORY_POLICY", uapi.AMDKFD_IOC_SET_MEMORY_POLICY, uapi.Bytes(&args))
}

// queryApertures fills list and returns how many entries that took. With an
// empty list it returns the number of GPUs that the process can see.
func (p *Process) queryApertures(list []uapi.ProcessDeviceApertures) (int, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	args := uapi.GetProcessAperturesNewArgs{AperturesPtr: pin(&pinner, list), NumOfNodes: uint32(len(list))}
	err := p.ioctl("GET_PROCESS_APERTURES_NEW", uapi.AMDKFD_IOC_GET_PROCESS_APERTURES_NEW, uapi.Bytes(&args))
	return int(args.NumOfNodes), err
}

// offeredGPUs lists the GPUs that the kernel has given the process, which never change.
func (p *Process) offeredGPUs() ([]uapi.ProcessDeviceApertures, error) {
	p.offeredMu.Lock()
	defer p.offeredMu.Unlock()
	if p.offered != nil {
		return p.offered, nil
	}
	// The kernel refuses a list that is longer than the topology, so ask first.
	count, err := p.queryApertures(nil)
	if err != nil {
		return nil, err
	}
	list := make([]uapi.ProcessDeviceApertures, count)
	if count > 0 {
		if _, err := p.queryApertures(list); err != nil {
			return nil, err
		}
	}
	p.offered = list
	return list, nil
}

func (p *Process) apertures(id GPUID) (Apertures, error) {
	list, err := p.offeredGPUs()
	if err != nil {
		return Apertures{}, err
	}
	for _, a := range list {
		if GPUID(a.GPUID) == id {
			return Apertures{
				LDS: Addr(a.LDSBase), LDSLimit: Addr(a.LDSLimit),
				Scratch: Addr(a.ScratchBase), ScratchLimit: Addr(a.ScratchLimit),
				VM: Addr(a.GPUVMBase), VMLimit: Addr(a.GPUVMLimit),
			}, nil
		}
	}
	return Apertures{}, fmt.Errorf("kfd: the driver does not offer GPU %d to this process", id)
}

// ID returns the GPU's name in ioctls.
func (g *GPU) ID() GPUID { return g.id }

// Apertures returns the GPU's address ranges.
func (g *GPU) Apertures() Apertures { return g.apertures }

// ClockCounters reads the GPU's clock together with the host's.
func (g *GPU) ClockCounters() (ClockCounters, error) { return g.p.clockCounters(g.id) }

// SetTrapHandler installs the code to which the kernel's own handler passes
// traps, and the data that it finds. Two zeros remove it.
func (g *GPU) SetTrapHandler(code, data Addr) error {
	args := uapi.SetTrapHandlerArgs{TBAAddr: uint64(code), TMAAddr: uint64(data), GPUID: uint32(g.id)}
	return g.p.ioctl("SET_TRAP_HANDLER", uapi.AMDKFD_IOC_SET_TRAP_HANDLER, uapi.Bytes(&args))
}

// TileConfig holds the registers that decide the layout of tiled images.
type TileConfig struct {
	AddrConfig        uint32 // GB_ADDR_CONFIG
	Banks, Ranks      uint32
	Tiles, MacroTiles []uint32 // the GB_TILE_MODE and GB_MACROTILE_MODE tables
}

// TileConfig reads the GPU's tiling registers.
func (g *GPU) TileConfig() (TileConfig, error) {
	// The sizes of the tables in the kernel's struct amdgpu_gfx_config.
	tiles, macroTiles := make([]uint32, 32), make([]uint32, 16)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	args := uapi.GetTileConfigArgs{
		TileConfigPtr: pin(&pinner, tiles), NumTileConfigs: uint32(len(tiles)),
		MacroTileConfigPtr: pin(&pinner, macroTiles), NumMacroTileConfigs: uint32(len(macroTiles)),
		GPUID: uint32(g.id),
	}
	if err := g.p.ioctl("GET_TILE_CONFIG", uapi.AMDKFD_IOC_GET_TILE_CONFIG, uapi.Bytes(&args)); err != nil {
		return TileConfig{}, err
	}
	return TileConfig{
		AddrConfig: args.GBAddrConfig, Banks: args.NumBanks, Ranks: args.NumRanks,
		Tiles: tiles[:args.NumTileConfigs], MacroTiles: macroTiles[:args.NumMacroTileConfigs],
	}, nil
}
