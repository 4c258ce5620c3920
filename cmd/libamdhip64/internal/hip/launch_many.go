package hip

import (
	"cmp"
	"slices"
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// launchParams is hipLaunchParams.
type launchParams struct {
	_           structs.HostLayout
	function    handle
	grid, block dim3
	arguments   list[address]
	sharedBytes int
	stream      handle
}

func (p launchParams) launch() launch {
	return launch{stream: p.stream, kernelParams: kernelParams{
		function: p.function, grid: p.grid, block: p.block, arguments: p.arguments, sharedBytes: sharedBytesOf(p.sharedBytes),
	}}
}

// functionLaunchParams is hipFunctionLaunchParams.
type functionLaunchParams struct {
	_           structs.HostLayout
	function    handle
	grid, block dim3
	sharedBytes uint32
	stream      handle
	arguments   list[address]
}

func (p functionLaunchParams) launch() launch {
	return launchParams{function: p.function, grid: p.grid, block: p.block, arguments: p.arguments, sharedBytes: int(p.sharedBytes), stream: p.stream}.launch()
}

// The flags of the launches on several devices.
const noWaitBefore, noWaitAfter = 1, 2

// launchOnEach checks all launches, and has start enqueue them. As in HIP, the host waits for all
// of the streams before and after that.
func launchOnEach[P interface{ launch() launch }](t *thread, params list[P], count int32, flags uint32, start func(...hipapi.GridLaunch) error) error {
	all, err := params.of(int(count))
	if err != nil || count == 0 || len(all) > len(devices) || flags&^(noWaitBefore|noWaitAfter) != 0 {
		return errInvalidValue
	}
	var grids []hipapi.GridLaunch
	for _, p := range all {
		g, err := t.prepareGrid(p.launch(), grids)
		if err != nil {
			return err
		}
		grids = append(grids, g)
	}
	wait := func(unless uint32) (err error) {
		for _, g := range grids {
			if flags&unless == 0 {
				err = cmp.Or(err, g.Stream.Synchronize(forever))
			}
		}
		return err
	}
	if err := wait(noWaitBefore); err != nil {
		return err
	}
	if err := start(grids...); err != nil {
		return err
	}
	return wait(noWaitAfter)
}

// prepareGrid requires a stream of a device that no earlier launch uses.
func (t *thread) prepareGrid(l launch, earlier []hipapi.GridLaunch) (hipapi.GridLaunch, error) {
	s, err := t.stream(l.stream)
	switch {
	case err != nil:
		err = errInvalidValue
	case min(l.block.x, l.block.y, l.block.z) == 0:
		err = hipapi.ErrInvalidConfiguration
	case l.stream == defaultStream || l.stream == legacyStream && t.is7():
		err = errInvalidHandle
	case slices.ContainsFunc(earlier, func(g hipapi.GridLaunch) bool { return g.Stream.Device() == s.device.Device }):
		err = errInvalidDevice
	}
	if err != nil {
		return hipapi.GridLaunch{}, err
	}
	_, k, config, packed, err := t.prepare(&l, new([]byte))
	if err != nil {
		return hipapi.GridLaunch{}, err
	}
	return hipapi.GridLaunch{Stream: s.Stream, Kernel: k.Kernel, Config: config, Args: []any{packed}}, nil
}

func (t *thread) hipExtLaunchMultiKernelMultiDevice(params list[launchParams], count int32, flags uint32) error {
	return launchOnEach(t, params, count, flags, func(grids ...hipapi.GridLaunch) error {
		for _, g := range grids {
			if err := g.Stream.Launch(g.Kernel, g.Config, g.Args...); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *thread) hipLaunchCooperativeKernelMultiDevice(params list[launchParams], count int32, flags uint32) error {
	return launchOnEach(t, params, count, flags, machine.LaunchGrids)
}

func (t *thread) hipModuleLaunchCooperativeKernelMultiDevice(params list[functionLaunchParams], count int32, flags uint32) error {
	return launchOnEach(t, params, count, flags, machine.LaunchGrids)
}
