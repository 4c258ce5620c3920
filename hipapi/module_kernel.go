package hipapi

import (
	"math"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/hsa/codeobj"
)

// A Kernel is a function of a [Module], which streams of its device can launch.
type Kernel struct {
	device *Device
	kernel amd.Kernel
	params []param
	// packedSize is where the last explicit argument ends.
	packedSize int
}

func newKernel(d *Device, kernel amd.Kernel) (*Kernel, error) {
	info := kernel.Info()
	k := &Kernel{device: d, kernel: kernel, params: make([]param, len(info.Args))}
	for i, arg := range info.Args {
		isPointer := arg.Kind == codeobj.ArgGlobalBuffer || arg.Kind == codeobj.ArgImage
		if arg.Kind != codeobj.ArgByValue && !isPointer {
			return nil, refuse(ErrNotSupported, "argument %d of kernel %q is a %q, and only values, pointers and images can be passed",
				i, info.Name, arg.Kind)
		}
		p := &k.params[i]
		p.offset, p.end, p.isPointer = arg.Offset, arg.Offset+arg.Size, isPointer
		k.packedSize = max(k.packedSize, int(p.end))
	}
	return k, nil
}

func (k *Kernel) call(op string, body func() error) error {
	if k == nil {
		return (*Device)(nil).call(op, nil)
	}
	return k.device.call(op, func() error {
		if err := k.kernel.Err(); err != nil {
			return err
		}
		return body()
	})
}

// KernelAttributes is what the compiler recorded about a kernel.
type KernelAttributes struct {
	Name               string
	MaxThreadsPerBlock int
	WarpSize           int
	// SharedMem is the bytes of static shared memory per block, and
	// MaxDynamicSharedMem what a launch can add.
	SharedMem, MaxDynamicSharedMem int
	// PrivateMem is the bytes of private memory per thread. With DynamicStack a
	// launch gives it at least [Device.StackSize].
	PrivateMem   int
	DynamicStack bool
	// Registers is the vector registers per thread.
	Registers int
}

// Attributes describes the kernel.
func (k *Kernel) Attributes() (a KernelAttributes, err error) {
	err = k.call("Kernel.Attributes", func() error {
		info := k.kernel.Info()
		a = KernelAttributes{
			Name:                info.Name,
			MaxThreadsPerBlock:  int(info.MaxGroupSize),
			WarpSize:            int(info.WaveSize),
			SharedMem:           int(info.LDSSize),
			MaxDynamicSharedMem: max(int(k.device.gpu.Node().LDSBytes)-int(info.LDSSize), 0),
			PrivateMem:          int(info.PrivateSize),
			DynamicStack:        info.DynamicStack,
			Registers:           int(info.VGPRs),
		}
		return nil
	})
	return a, err
}

// A KernelParam is the place of one of a kernel's parameters in [Packed], in bytes.
type KernelParam struct{ Offset, Size int }

// Params returns a new list of the kernel's parameters, in order.
func (k *Kernel) Params() []KernelParam {
	if k == nil {
		return nil
	}
	params := make([]KernelParam, len(k.params))
	for i := range params {
		p := &k.params[i]
		params[i] = KernelParam{int(p.offset), int(p.end - p.offset)}
	}
	return params
}

func (k *Kernel) occupancy(blockSize, sharedMem int) (hsa.Occupancy, error) {
	if blockSize < 1 || sharedMem < 0 {
		return hsa.Occupancy{}, refuse(ErrInvalidValue, "a block of %d threads with %d bytes of shared memory", blockSize, sharedMem)
	}
	if blockSize > int(k.kernel.Info().MaxGroupSize) {
		return hsa.Occupancy{}, nil
	}
	return k.kernel.Occupancy(uint32(blockSize), uint32(min(sharedMem, math.MaxInt32))), nil
}

// MaxActiveBlocks returns how many blocks of that size, with that much dynamic
// shared memory, one multiprocessor runs at once. It is 0 if they cannot run.
func (k *Kernel) MaxActiveBlocks(blockSize, sharedMem int) (blocks int, err error) {
	err = k.call("Kernel.MaxActiveBlocks", func() error {
		o, err := k.occupancy(blockSize, sharedMem)
		blocks = int(o.Groups)
		return err
	})
	return blocks, err
}

// MaxPotentialBlockSize returns the largest block that runs, and the least number
// of such blocks that fills the device. A positive limit caps the block's size.
func (k *Kernel) MaxPotentialBlockSize(sharedMem, limit int) (gridSize, blockSize int, err error) {
	err = k.call("Kernel.MaxPotentialBlockSize", func() error {
		blockSize = int(k.kernel.Info().MaxGroupSize)
		if limit > 0 {
			blockSize = min(blockSize, limit)
		}
		o, err := k.occupancy(blockSize, sharedMem)
		if err == nil && 0 < o.Items && int(o.Items) < blockSize {
			blockSize = int(o.Items)
			o, err = k.occupancy(blockSize, sharedMem)
		}
		gridSize = int(o.Units * o.Groups)
		return err
	})
	return gridSize, blockSize, err
}
