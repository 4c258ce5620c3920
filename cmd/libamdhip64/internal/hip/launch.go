package hip

import (
	"math"
	"slices"
	"structs"
	"sync"

	"github.com/rocgo/rocgo/hipapi"
)

type dim3 struct {
	_       structs.HostLayout
	x, y, z uint32
}

// axes keeps an empty extent empty, which in Go only X can say.
func (d dim3) axes() hipapi.Dim3 {
	if d.y == 0 || d.z == 0 {
		d.x = 0
	}
	return hipapi.Dim3{X: int(d.x), Y: int(d.y), Z: int(d.z)}
}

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
	packed := slices.Grow((*space)[:0], k.packedSize)[:k.packedSize]
	*space = packed
	clear(packed)
	for i := range k.params {
		param := &k.params[i]
		from := arguments[i].bytes(param.Size)
		switch {
		case len(from) != param.Size:
			return nil, errInvalidValue
		case param.Size == 8: // too short to be worth a call
			*(*[8]byte)(packed[param.Offset:]) = [8]byte(from)
		case param.Size == 4:
			*(*[4]byte)(packed[param.Offset:]) = [4]byte(from)
		default:
			copy(packed[param.Offset:], from)
		}
	}
	return packed, nil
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

// A launch is a kernel's parameters, with what only some calls can say.
type launch struct {
	kernelParams
	stream      handle
	start, stop handle // events, or null
	lastBlock   dim3
	cooperative bool
}

// prepare may put the arguments in space.
func (t *thread) prepare(l *launch, space *[]byte) (s *stream, k *kernel, config hipapi.LaunchConfig, packed hipapi.Packed, err error) {
	if s, err = t.stream(l.stream); err != nil {
		return nil, nil, config, nil, t.byVersion(errInvalidValue, err)
	}
	if k, err = s.device.kernel(l.function); err != nil {
		return nil, nil, config, nil, err
	}
	if config, err = l.config(); err != nil {
		return nil, nil, config, nil, err
	}
	if t.is7() && uint64(l.block.x)*uint64(l.block.y)*uint64(l.block.z) > maxThreadsPerBlock {
		return nil, nil, config, nil, hipapi.ErrInvalidConfiguration
	}
	config.LastBlock = hipapi.Dim3{X: int(l.lastBlock.x), Y: int(l.lastBlock.y), Z: int(l.lastBlock.z)}
	config.Cooperative = l.cooperative
	packed, err = k.pack(&l.kernelParams, space)
	return s, k, config, packed, err
}

const maxThreadsPerBlock = 1024

func (t *thread) launch(l *launch) error {
	space := argumentSpaces.Get().(*[]byte)
	defer argumentSpaces.Put(space)
	s, k, config, packed, err := t.prepare(l, space)
	if err == nil && l.start != 0 {
		err = t.hipEventRecord(l.start, l.stream)
	}
	if err == nil {
		err = s.Launch(k.Kernel, config, packed)
	}
	if err == nil && l.stop != 0 {
		err = t.hipEventRecord(l.stop, l.stream)
	}
	return err
}

// launchFunction is launch for the calls that take a module's function.
func (t *thread) launchFunction(l *launch) error {
	if l.function == 0 {
		return errInvalidHandle
	}
	if g, b := l.grid, l.block; t.is7() && min(g.x, g.y, g.z, b.x, b.y, b.z) == 0 {
		return errInvalidValue
	}
	return t.launch(l)
}

// sharedBytesOf keeps an absurd size so.
func sharedBytesOf(size int) uint32 { return uint32(min(uint64(size), math.MaxUint32)) }

func (t *thread) hipLaunchKernel(function handle, grid, block dim3, arguments list[address], sharedBytes int, h handle) error {
	return t.hipExtLaunchKernel(function, grid, block, arguments, sharedBytes, h, 0, 0, 0)
}

// anyOrder allows a kernel to overtake others, and does not make it.
const anyOrder = 1

func (t *thread) hipExtLaunchKernel(function handle, grid, block dim3, arguments list[address], sharedBytes int, h, start, stop handle, flags uint32) error {
	if flags&^anyOrder != 0 {
		return errInvalidValue
	}
	p := kernelParams{function: function, grid: grid, block: block, arguments: arguments, sharedBytes: sharedBytesOf(sharedBytes)}
	return t.launch(&launch{kernelParams: p, stream: h, start: start, stop: stop})
}

func (t *thread) hipModuleLaunchKernel(function handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
	h handle, arguments, extra list[address]) error {
	const maxRows = 1 << 16
	if function != 0 && t.is7() && (max(gridY, gridZ) > maxRows || uint64(blockX)*uint64(blockY)*uint64(blockZ) > maxThreadsPerBlock) {
		return errInvalidValue
	}
	return t.launchFunction(&launch{stream: h, kernelParams: kernelParams{
		function: function, grid: dim3{x: gridX, y: gridY, z: gridZ}, block: dim3{x: blockX, y: blockY, z: blockZ},
		arguments: arguments, extra: extra, sharedBytes: sharedBytes,
	}})
}

// Here the grid counts threads.
func (t *thread) hipExtModuleLaunchKernel(function handle, threadsX, threadsY, threadsZ, blockX, blockY, blockZ uint32, sharedBytes int,
	h handle, arguments, extra list[address], start, stop handle, flags uint32) error {
	if flags&^anyOrder != 0 || max(blockX, blockY, blockZ) > math.MaxInt32 {
		return errInvalidValue
	}
	l := launch{stream: h, start: start, stop: stop, kernelParams: kernelParams{
		function: function, block: dim3{x: min(blockX, threadsX), y: min(blockY, threadsY), z: min(blockZ, threadsZ)},
		arguments: arguments, extra: extra, sharedBytes: sharedBytesOf(sharedBytes),
	}}
	if b := l.block; min(b.x, b.y, b.z) > 0 {
		l.grid = dim3{x: (threadsX-1)/b.x + 1, y: (threadsY-1)/b.y + 1, z: (threadsZ-1)/b.z + 1}
		l.lastBlock = dim3{x: threadsX % b.x, y: threadsY % b.y, z: threadsZ % b.z}
	}
	return t.launchFunction(&l)
}

func (t *thread) hipHccModuleLaunchKernel(function handle, threadsX, threadsY, threadsZ, blockX, blockY, blockZ uint32, sharedBytes int,
	h handle, arguments, extra list[address], start, stop handle) error {
	return t.hipExtModuleLaunchKernel(function, threadsX, threadsY, threadsZ, blockX, blockY, blockZ, sharedBytes, h, arguments, extra, start, stop, 0)
}

func (t *thread) hipLaunchCooperativeKernel(function handle, grid, block dim3, arguments list[address], sharedBytes uint32, h handle) error {
	if _, err := t.stream(h); err != nil {
		return t.byVersion(err, errInvalidHandle)
	}
	if uint64(block.x)*uint64(block.y)*uint64(block.z) > maxThreadsPerBlock {
		return hipapi.ErrInvalidConfiguration
	}
	p := kernelParams{function: function, grid: grid, block: block, arguments: arguments, sharedBytes: sharedBytes}
	return t.launch(&launch{kernelParams: p, stream: h, cooperative: true})
}

func (t *thread) hipModuleLaunchCooperativeKernel(function handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
	h handle, arguments list[address]) error {
	return t.launchFunction(&launch{stream: h, cooperative: true, kernelParams: kernelParams{
		function: function, grid: dim3{x: gridX, y: gridY, z: gridZ}, block: dim3{x: blockX, y: blockY, z: blockZ},
		arguments: arguments, sharedBytes: sharedBytes,
	}})
}
