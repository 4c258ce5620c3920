package hipapi

import (
	"context"
	"math"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hsa"
)

// Dim3 is an extent along three axes. In a grid or a block, a Y or Z of 0 stands for 1, so
// Dim3{X: 64} is 64×1×1. An X of 0 is an error.
type Dim3 struct{ X, Y, Z int }

func (d *Dim3) axes() [3]uint32 {
	return [3]uint32{uint32(d.X), uint32(max(d.Y, 1)), uint32(max(d.Z, 1))}
}

func (d *Dim3) volume() uint64 { return uint64(d.X) * uint64(max(d.Y, 1)) * uint64(max(d.Z, 1)) }

// A LaunchConfig is the shape of a launch.
type LaunchConfig struct {
	// Grid counts blocks, and Block threads. A block has at most 1024 threads,
	// and an axis fewer than 2³².
	Grid, Block Dim3
	// SharedMem is the bytes of dynamic shared memory per block.
	SharedMem int
	// LastBlock is the threads of the last block along each axis where that has fewer than Block, and
	// else 0. The kernel must be built for it, as OpenCL's are, and HIP's with -fno-offload-uniform-block.
	LastBlock Dim3
	// Cooperative lets the blocks wait for each other, as at grid.sync(). All must fit on the device at
	// once, or the error is [ErrCooperativeLaunchTooLarge]: see [Kernel.MaxActiveBlocks]. A device runs
	// one such kernel at a time, on all its compute units.
	Cooperative bool
}

// Cover returns the one-dimensional launch with the fewest blocks of blockSize
// threads that has at least n threads. For n = 0 that has no block, and as in HIP
// launching it is [ErrInvalidConfiguration].
func Cover(n, blockSize int) LaunchConfig {
	blocks := 0
	if n > 0 && blockSize > 0 {
		blocks = (n-1)/blockSize + 1
	}
	return LaunchConfig{Grid: Dim3{blocks, 1, 1}, Block: Dim3{blockSize, 1, 1}}
}

func (c *LaunchConfig) shape(stack uint32) (hsa.Shape, error) {
	g, b, last := &c.Grid, &c.Block, &c.LastBlock
	// A negative number has high bits too.
	if uint64(g.X|g.Y|g.Z|b.X|b.Y|b.Z|c.SharedMem) > math.MaxUint32 {
		return hsa.Shape{}, refuse(ErrInvalidValue, "the launch %+v has a number that is negative or needs more than 32 bits", *c)
	}
	if uint64(last.X|last.Y|last.Z) > math.MaxUint16 {
		return hsa.Shape{}, refuse(ErrInvalidValue, "the last block %+v is negative, or larger than any block", *last)
	}
	return hsa.Shape{
		Groups:      g.axes(),
		GroupSize:   b.axes(),
		LastGroup:   [3]uint16{uint16(last.X), uint16(last.Y), uint16(last.Z)},
		DynamicLDS:  uint32(c.SharedMem),
		Stack:       stack,
		Cooperative: c.Cooperative,
	}, nil
}

// Launch enqueues a kernel. The arguments are checked against its metadata and
// copied before Launch returns.
//
// For a pointer pass a [DevicePtr], a [*Buffer], a [HostPtr] to pinned memory, or
// nil, and for an image an [*Array] or a [*Texture]. For anything else pass a number, array
// or struct of exactly the parameter's size, without Go pointers: a C int takes an
// int32. [Bytes] fits any parameter of its length, and one [Packed] stands for all.
func (s *Stream) Launch(k *Kernel, config LaunchConfig, args ...any) error {
	return s.call("Launch", func() error {
		var c amd.Command
		err := s.device.prepare(&c, k, &config, args)
		switch {
		case err != nil:
		case s.capture.InCapture():
			err = s.captureWork(k.work(&c, config))
		default:
			err = s.launched(s.enqueue(&c))
		}
		c.Recycle()
		return err
	})
}

// launched ends a launch, given its result. With HIP_LAUNCH_BLOCKING it waits for
// the work, so that a fault is the error of the launch that caused it.
func (s *Stream) launched(err error) error {
	if err != nil || !s.device.runtime.launchBlocking {
		return err
	}
	return s.queue.Finish(context.Background())
}

func (d *Device) prepare(c *amd.Command, k *Kernel, config *LaunchConfig, args []any) error {
	switch {
	case k == nil || k.device == nil:
		return refuse(ErrInvalidHandle, "the kernel is nil")
	case k.device != d:
		return refuse(ErrInvalidDevice, "kernel %q was loaded on another device or runtime; load its module on this one", k.kernel.Info().Name)
	}
	shape, err := config.shape(d.stackSize.Load())
	if err != nil {
		return err
	}
	if err := k.kernel.Prepare(c, shape); err != nil {
		return err
	}
	return k.putArgs(c.Args(), args)
}
