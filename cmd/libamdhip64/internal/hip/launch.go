package hip

import (
	"math"
	"structs"
	"sync"

	"github.com/rocgo/rocgo/hipapi"
)

type dim3 struct {
	_       structs.HostLayout
	x, y, z uint32
}

func (d dim3) axes() hipapi.Dim3 { return hipapi.Dim3{X: int(d.x), Y: int(d.y), Z: int(d.z)} }

func dim3Of(d hipapi.Dim3) dim3 { return dim3{x: uint32(d.X), y: uint32(d.Y), z: uint32(d.Z)} }

// kernelParams is hipKernelNodeParams, and describes every launch.
type kernelParams struct {
	_           structs.HostLayout
	block       dim3
	extra       list[address]
	function    handle
	grid        dim3
	arguments   list[address]
	sharedBytes uint32
}

func (p *kernelParams) config() (hipapi.LaunchConfig, error) {
	g, b := p.grid, p.block
	if max(uint64(g.x)*uint64(b.x), uint64(g.y)*uint64(b.y), uint64(g.z)*uint64(b.z)) > math.MaxUint32 {
		return hipapi.LaunchConfig{}, hipapi.ErrInvalidConfiguration
	}
	return hipapi.LaunchConfig{Grid: g.axes(), Block: b.axes(), SharedMem: int(p.sharedBytes)}, nil
}

// pack returns a launch's arguments as one block, which may be in space. C gives
// either a pointer to each or, in extra, the block.
func (k *kernel) pack(p *kernelParams, space *[]byte) (hipapi.Packed, error) {
	if p.extra.first != nil {
		if p.arguments.first != nil {
			return nil, errInvalidValue
		}
		return k.packedIn(p.extra)
	}
	arguments, err := p.arguments.of(len(k.params))
	if err != nil {
		return nil, err
	}
	*space = append((*space)[:0], make([]byte, k.packedSize)...)
	for i, param := range k.params {
		if copy((*space)[param.Offset:], arguments[i].bytes(param.Size)) != param.Size {
			return nil, errInvalidValue
		}
	}
	return *space, nil
}

// Like HIP, packedIn reads as much as the kernel takes, whatever size is stated.
func (k *kernel) packedIn(extra list[address]) (hipapi.Packed, error) {
	const blockFollows, sizeFollows, end = 1, 2, 3
	if *extra.first == end && k.packedSize == 0 {
		return nil, nil
	}
	words, err := extra.of(5)
	if err != nil || words[0] != blockFollows || words[2] != sizeFollows || words[4] != end {
		return nil, errInvalidValue
	}
	block := words[1].bytes(k.packedSize)
	return block, require(len(block) == k.packedSize)
}

var argumentSpaces = sync.Pool{New: func() any { return new([]byte) }}

// launch enqueues a kernel between two events, which may be null.
func (t *thread) launch(p *kernelParams, h, start, stop handle) error {
	return t.launchPartial(p, dim3{}, h, start, stop)
}

// launchPartial is launch for a grid that may end in a partial block.
func (t *thread) launchPartial(p *kernelParams, lastBlock dim3, h, start, stop handle) error {
	s, err := t.stream(h)
	if err != nil {
		return errInvalidValue
	}
	k, err := s.device.kernel(p.function)
	if err != nil {
		return err
	}
	config, err := p.config()
	if err != nil {
		return err
	}
	config.LastBlock = lastBlock.axes()
	space := argumentSpaces.Get().(*[]byte)
	defer argumentSpaces.Put(space)
	packed, err := k.pack(p, space)
	if err == nil && start != 0 {
		err = t.hipEventRecord(start, h)
	}
	if err == nil {
		err = s.Launch(k.Kernel, config, packed)
	}
	if err == nil && stop != 0 {
		err = t.hipEventRecord(stop, h)
	}
	return err
}

func (t *thread) hipLaunchKernel(function handle, grid, block dim3, arguments list[address], sharedBytes int, h handle) error {
	return t.hipExtLaunchKernel(function, grid, block, arguments, sharedBytes, h, 0, 0, 0)
}

// anyOrder allows a kernel to overtake others, and does not make it.
const anyOrder = 1

func (t *thread) hipExtLaunchKernel(function handle, grid, block dim3, arguments list[address], sharedBytes int, h, start, stop handle, flags uint32) error {
	if uint64(sharedBytes) > math.MaxUint32 || flags&^anyOrder != 0 {
		return errInvalidValue
	}
	return t.launch(&kernelParams{function: function, grid: grid, block: block, arguments: arguments, sharedBytes: uint32(sharedBytes)}, h, start, stop)
}

func (t *thread) hipModuleLaunchKernel(function handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
	h handle, arguments, extra list[address]) error {
	if function == 0 {
		return errInvalidHandle
	}
	return t.launch(&kernelParams{
		function: function, grid: dim3{x: gridX, y: gridY, z: gridZ}, block: dim3{x: blockX, y: blockY, z: blockZ},
		arguments: arguments, extra: extra, sharedBytes: sharedBytes,
	}, h, 0, 0)
}

// Here the grid counts threads.
func (t *thread) hipExtModuleLaunchKernel(function handle, threadsX, threadsY, threadsZ, blockX, blockY, blockZ uint32, sharedBytes int,
	h handle, arguments, extra list[address], start, stop handle, flags uint32) error {
	block := dim3{x: min(blockX, threadsX), y: min(blockY, threadsY), z: min(blockZ, threadsZ)}
	switch {
	case function == 0:
		return errInvalidHandle
	case min(block.x, block.y, block.z) == 0:
		return hipapi.ErrInvalidConfiguration
	case uint64(sharedBytes) > math.MaxUint32 || flags&^anyOrder != 0:
		return errInvalidValue
	}
	grid := dim3{x: (threadsX-1)/block.x + 1, y: (threadsY-1)/block.y + 1, z: (threadsZ-1)/block.z + 1}
	return t.launchPartial(
		&kernelParams{function: function, grid: grid, block: block, arguments: arguments, extra: extra, sharedBytes: uint32(sharedBytes)},
		dim3{x: threadsX % block.x, y: threadsY % block.y, z: threadsZ % block.z}, h, start, stop)
}
