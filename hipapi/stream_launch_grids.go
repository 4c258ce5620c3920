package hipapi

import (
	"context"
	"errors"
	"slices"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/roc/timeline"
)

// A GridLaunch is one device's part in [Runtime.LaunchGrids]. The rest is as for [Stream.Launch].
type GridLaunch struct {
	Stream *Stream
	Kernel *Kernel
	Config LaunchConfig
	Args   []any
}

// LaunchGrids enqueues cooperative kernels on several devices, whose grids can wait for each
// other, as at this_multi_grid().sync(). Each device needs [Properties.HostAtomics]. If one launch
// is refused, none is enqueued.
func (rt *Runtime) LaunchGrids(launches ...GridLaunch) error {
	return rt.DefaultDevice().callDespiteFault("LaunchGrids", func() error {
		commands, items := make([]amd.Command, len(launches)), make([]uint64, len(launches)+1)
		for i, l := range launches {
			defer commands[i].Recycle()
			if err := rt.prepareGrid(&commands[i], l, launches[:i]); err != nil {
				return err
			}
			items[i+1] = items[i] + l.Config.Grid.volume()*l.Config.Block.volume()
		}
		if len(launches) == 0 {
			return nil
		}
		arrivals, err := launches[0].Stream.device.gpu.NewSignalBuffer()
		if err != nil {
			return err
		}
		var ends []amd.Event
		for i, l := range launches {
			commands[i].Among(roc.MultiGrid{
				Arrivals: arrivals.Addr(), Grid: uint32(i), Grids: uint32(len(launches)), EarlierItems: items[i], AllItems: items[len(launches)],
			})
			err = errors.Join(err, l.Stream.enqueue(&commands[i]))
			ends = append(ends, l.Stream.queue.Last())
		}
		go func() {
			_ = timeline.AwaitAll(context.Background(), ends, amd.Event.AwaitCompletion) // only a context ends it
			_ = arrivals.Free()
		}()
		return err
	})
}

func (rt *Runtime) prepareGrid(c *amd.Command, l GridLaunch, earlier []GridLaunch) error {
	s := l.Stream
	if err := s.check(); err != nil {
		return err
	}
	about, err := s.device.gpu.Describe()
	switch {
	case err != nil:
		return err
	case s.device.runtime != rt || slices.ContainsFunc(earlier, func(e GridLaunch) bool { return e.Stream.device == s.device }):
		return refuse(ErrInvalidDevice, "each grid needs a device of its own, of this runtime")
	case !about.Hostcalls:
		return refuse(ErrNotSupported, "the grids meet in host memory, where device %d has no atomics", s.device.index)
	}
	if err := errors.Join(s.device.gpu.Err(), s.captures().CheckWait(&s.capture)); err != nil {
		return err
	}
	l.Config.Cooperative = true
	return s.device.prepare(c, l.Kernel, &l.Config, l.Args)
}
