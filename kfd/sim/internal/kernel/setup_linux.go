package kernel

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// firstGPUAddress is AMDGPU_VA_RESERVED_BOTTOM.
const firstGPUAddress = 0x10000

func (c call) getVersion(a *uapi.GetVersionArgs) error {
	a.MajorVersion, a.MinorVersion = uapi.KFD_IOCTL_MAJOR_VERSION, c.config.Minor
	return nil
}

func (c call) getClockCounters(a *uapi.GetClockCountersArgs) error {
	a.GPUClockCounter = 0
	if c.device(a.GPUID) != nil {
		a.GPUClockCounter = c.engine.Clock()
	}
	var raw, boot unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &raw); err != nil {
		return err
	}
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &boot); err != nil {
		return err
	}
	a.CPUClockCounter, a.SystemClockCounter, a.SystemClockFreq = uint64(raw.Nano()), uint64(boot.Nano()), 1e9
	return nil
}

// apertures is kfd_init_apertures_v9.
func (p *Process) apertures(d *device) uapi.ProcessDeviceApertures {
	const window = 1<<32 - 1
	base := uint64(firstGPUAddress)
	if p.config.Minor < minorTrapOnTop {
		base = 4 * pageBytes // SVM_USER_BASE
	}
	return uapi.ProcessDeviceApertures{
		LDSBase: uint64(gpu.SharedAperture), LDSLimit: uint64(gpu.SharedAperture) + window,
		ScratchBase: uint64(gpu.PrivateAperture), ScratchLimit: uint64(gpu.PrivateAperture) + window,
		GPUVMBase: base, GPUVMLimit: hostmem.Limit - 1, GPUID: d.id,
	}
}

func (c call) getApertures(a *uapi.GetProcessAperturesArgs) error {
	a.NumOfNodes = uint32(min(len(c.devices), len(a.ProcessApertures)))
	for i, d := range c.devices[:a.NumOfNodes] {
		a.ProcessApertures[i] = c.apertures(d)
	}
	return nil
}

func (c call) getAperturesNew(a *uapi.GetProcessAperturesNewArgs) error {
	gpus := uint32(len(c.devices))
	switch nodes := gpus + 1; {
	case a.NumOfNodes == 0:
		a.NumOfNodes = gpus
		return nil
	case a.NumOfNodes > nodes:
		return unix.EINVAL
	}
	a.NumOfNodes = min(a.NumOfNodes, gpus)
	var answer []byte
	for _, d := range c.devices[:a.NumOfNodes] {
		answer = append(answer, uapi.Bytes(new(c.apertures(d)))...)
	}
	return hostmem.Write(hostmem.Addr(a.AperturesPtr), answer)
}

func (c call) acquireVM(a *uapi.AcquireVMArgs) error {
	f, _ := c.files.lookUp(int(int32(a.DRMFD)), unix.EINVAL)
	d := c.device(a.GPUID)
	switch {
	case d != nil && d.vm != nil && d.vm != f:
		return unix.EBUSY
	case d == nil || f == nil || f.render != d:
		return unix.EINVAL
	}
	// Hangs have been reported for gaps up to this long.
	const openJobsTime = time.Millisecond
	if gap := time.Since(f.opened); d.vm == nil && c.config.Minor >= minorOpenRaces && !d.board.SmallBAR && gap < openJobsTime {
		c.violate(ruleSettled, nil, "that of GPU %d had been open for %v", d.Index, gap)
	}
	d.vm = f
	return nil
}

// setMemoryPolicy only checks: from gfx9 on, page tables decide what is cached.
func (c call) setMemoryPolicy(a *uapi.SetMemoryPolicyArgs) error {
	if a.DefaultPolicy > uapi.KFD_IOC_CACHE_POLICY_NONCOHERENT || a.AlternatePolicy > uapi.KFD_IOC_CACHE_POLICY_NONCOHERENT {
		return unix.EINVAL
	}
	_, err := c.bound(a.GPUID, unix.ESRCH)
	return err
}

// setScratchBacking only checks: from gfx9 on, a queue has its scratch's full address.
func (c call) setScratchBacking(a *uapi.SetScratchBackingVAArgs) error {
	_, err := c.bound(a.GPUID, unix.ENODEV)
	return err
}

// getTileConfig has no tiling modes to give, as from gfx9 on.
func (c call) getTileConfig(a *uapi.GetTileConfigArgs) error {
	d := c.device(a.GPUID)
	if d == nil {
		return unix.EINVAL
	}
	const tileModes, macroTileModes = 32, 16
	a.GBAddrConfig, a.NumBanks, a.NumRanks = d.board.Model.AddrConfig, 0, 0
	a.NumTileConfigs, a.NumMacroTileConfigs = min(a.NumTileConfigs, tileModes), min(a.NumMacroTileConfigs, macroTileModes)
	if err := hostmem.Write(hostmem.Addr(a.TileConfigPtr), make([]byte, 4*a.NumTileConfigs)); err != nil {
		return err
	}
	return hostmem.Write(hostmem.Addr(a.MacroTileConfigPtr), make([]byte, 4*a.NumMacroTileConfigs))
}

func (c call) setTrapHandler(a *uapi.SetTrapHandlerArgs) error {
	d, err := c.bound(a.GPUID, unix.ESRCH)
	if err == nil {
		d.trapCode, d.trapData = gpu.Address(a.TBAAddr), gpu.Address(a.TMAAddr)
	}
	return err
}

func (c call) setXNACKMode(a *uapi.SetXNACKModeArgs) error {
	switch {
	case !c.config.SVM:
		return unix.EPERM
	case a.XNACKEnabled < 0:
		a.XNACKEnabled = 0
		if c.xnack {
			a.XNACKEnabled = 1
		}
		return nil
	case c.queues.count > 0:
		return unix.EBUSY
	case a.XNACKEnabled > 0 && slices.ContainsFunc(c.devices, func(d *device) bool { return d.board.Model.Generation != config.GFX9 }):
		return unix.EPERM
	}
	c.xnack = a.XNACKEnabled > 0
	for _, d := range c.devices {
		d.XNACK = c.xnack
	}
	return nil
}

func (c call) runtimeEnable(a *uapi.RuntimeEnableArgs) error {
	enable := a.ModeMask&uapi.KFD_RUNTIME_ENABLE_MODE_ENABLE_MASK != 0
	switch {
	case enable && c.runtimeEnabled:
		return unix.EBUSY
	case enable && c.queues.count > 0:
		return unix.EEXIST
	}
	if enable {
		c.checkAcquired(ruleAcquiredForMES, func(d *device) bool { return d.board.Model.Version >= 110000 })
		for _, d := range c.devices {
			if !c.reportsExceptions(d) && !d.board.Model.NoEngines {
				c.violate(ruleExceptions, nil, "GPU %d lacks it", d.Index)
			}
		}
	}
	c.runtimeEnabled, c.debugState = enable, hostmem.Addr(a.RDebug)
	return nil
}
