package hsa

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
)

const maxGroupSize = 1024

// MaxGroupSize returns the most work-items in a workgroup.
func (a *Agent) MaxGroupSize() uint32 { return maxGroupSize }

// MaxStackSize returns the most private memory of a work-item, whatever the size of
// its wave.
func (a *Agent) MaxStackSize() uint32 { return maxWaveScratch / 64 }

// gridDimensions is always stated, as HIP does; unused axes have size 1.
const gridDimensions = 3

// A Shape is the extent of one dispatch.
type Shape struct {
	Groups    [3]uint32 // workgroups per axis
	GroupSize [3]uint32 // work-items of a workgroup per axis
	// LastGroup is the work-items of the last workgroup along each axis where it has fewer, and else 0.
	LastGroup  [3]uint16
	DynamicLDS uint32 // bytes per workgroup, beyond the kernel's own
	// Stack is the private memory per work-item for a kernel whose need the
	// compiler could not bound. Other kernels ignore it.
	Stack uint32
	// Cooperative says that the workgroups wait for each other, so all must be resident at once.
	Cooperative bool
}

// GroupCount returns the workgroups of the grid, or the largest number if there are more.
func (s *Shape) GroupCount() uint64 {
	overflow, count := bits.Mul64(uint64(s.Groups[0])*uint64(s.Groups[1]), uint64(s.Groups[2]))
	if overflow != 0 {
		return math.MaxUint64
	}
	return count
}

// GroupItems returns the work-items in a whole workgroup of a valid shape.
func (s *Shape) GroupItems() uint32 { return s.GroupSize[0] * s.GroupSize[1] * s.GroupSize[2] }

func (s *Shape) wholeGroups(axis int) uint32 {
	return s.Groups[axis] - min(uint32(s.LastGroup[axis]), 1)
}

// A Dispatch is a kernel's packet and arguments, made once and fit for any
// number of runs on any queue of its agent. The zero value is ready for Set. Queues
// may read it concurrently, as long as nobody changes it.
type Dispatch struct {
	kernel      *Kernel
	shape       Shape
	packet      packet
	args        []byte
	waveScratch uint64
}

// Set checks a shape against the kernel and the GPU, whose firmware would stop
// the queue over a bad one, and builds the packet. The caller then fills in all
// explicit arguments through [Dispatch.Args].
func (d *Dispatch) Set(k *Kernel, shape Shape) error {
	if d.kernel == k && d.shape == shape {
		return nil
	}
	private, err := k.check(&shape)
	if err != nil {
		return fmt.Errorf("kernel %q: %w", k.info.Name, err)
	}
	d.kernel, d.shape = k, shape
	d.waveScratch = alignUp(uint64(private)*uint64(k.info.WaveSize), k.Agent().traits.scratchGranule)

	d.args = slices.Grow(d.args[:0], int(k.info.ArgSize))[:k.info.ArgSize]
	clear(d.args)
	k.putHiddenArgs(d.args, &shape)

	p := &d.packet
	p.put16(packetSetup, gridDimensions)
	for axis := range gridDimensions {
		p.put16(dispatchGroupSize+2*axis, uint16(shape.GroupSize[axis]))
		p.put32(dispatchGridSize+4*axis, shape.wholeGroups(axis)*shape.GroupSize[axis]+uint32(shape.LastGroup[axis]))
	}
	p.put32(dispatchPrivateSize, private)
	p.put32(dispatchLDSSize, k.info.LDSSize+shape.DynamicLDS)
	p.put64(dispatchKernel, uint64(k.descriptor))
	return nil
}

// check returns the private bytes per work-item of a valid launch.
func (k *Kernel) check(s *Shape) (private uint32, err error) {
	info := k.info
	items := uint64(1)
	for axis := range gridDimensions {
		groups, size := uint64(s.Groups[axis]), uint64(s.GroupSize[axis])
		if groups == 0 || size == 0 {
			return 0, fmt.Errorf("%w: %d blocks of %d threads along %c", ErrEmptyLaunch, groups, size, "xyz"[axis])
		}
		last := uint64(s.LastGroup[axis])
		switch threads := uint64(s.wholeGroups(axis))*size + last; {
		case threads > math.MaxUint32:
			return 0, fmt.Errorf("%w: %d threads along %c, and the most is %d", ErrDeviceLimit, threads, "xyz"[axis], uint32(math.MaxUint32))
		case last >= size:
			return 0, fmt.Errorf("%w: one of %d threads along %c, in blocks of %d", ErrPartialGroup, last, "xyz"[axis], size)
		case last != 0 && info.UniformGroups:
			return 0, fmt.Errorf("%w: the kernel is compiled for whole blocks; add -fno-offload-uniform-block", ErrPartialGroup)
		}
		items *= min(size, maxGroupSize+1)
	}
	private = info.PrivateSize
	if info.DynamicStack {
		private = max(private, s.Stack)
	}
	lds, maxLDS := uint64(info.LDSSize)+uint64(s.DynamicLDS), uint64(k.Agent().node.LDSBytes)
	switch {
	case items > maxGroupSize:
		err = fmt.Errorf("%w: a block of %v threads, and the most is %d in all", ErrDeviceLimit, s.GroupSize, maxGroupSize)
	case items > uint64(info.MaxGroupSize):
		err = fmt.Errorf("%w: a block of %d threads, and it is compiled for at most %d", ErrKernelLimit, items, info.MaxGroupSize)
	case info.RequiredGroupSize != [3]uint32{} && !s.hasGroupsOf(info.RequiredGroupSize):
		err = fmt.Errorf("%w: a block of %v threads, and it is compiled for %v", ErrKernelLimit, s.GroupSize, info.RequiredGroupSize)
	case s.Cooperative && k.checkResident(s) != nil:
		err = k.checkResident(s)
	case lds > maxLDS:
		err = fmt.Errorf("%w: %d static and %d dynamic bytes of shared memory (LDS), and the most is %d", ErrDeviceLimit, info.LDSSize, s.DynamicLDS, maxLDS)
	case uint64(private)*uint64(info.WaveSize) > maxWaveScratch:
		err = fmt.Errorf("%w: %d bytes of private memory per thread, and the most is %d", ErrDeviceLimit, private, maxWaveScratch/info.WaveSize)
	}
	return private, err
}

// Kernel returns the kernel of the last successful Set.
func (d *Dispatch) Kernel() *Kernel { return d.kernel }

// Shape returns that of the last successful Set.
func (d *Dispatch) Shape() *Shape { return &d.shape }

// Args returns the argument block, laid out as the kernel's metadata says.
func (d *Dispatch) Args() []byte { return d.args }

// DependsOnQueue reports whether the queue has to fill in some of the hidden arguments.
func (d *Dispatch) DependsOnQueue() bool {
	return d.kernel.queuePointer >= 0 || d.kernel.hostcallPointer >= 0
}

// Equal reports whether two dispatches do the same.
func (d *Dispatch) Equal(other *Dispatch) bool {
	return d.kernel == other.kernel && d.shape == other.shape && slices.Equal(d.args, other.args)
}

// Clone returns a copy that later changes to d do not reach.
func (d *Dispatch) Clone() *Dispatch {
	c := *d
	c.args = slices.Clone(d.args)
	return &c
}

// hasGroupsOf also takes a grid that is smaller than one such group, as MIOpen launches.
func (s *Shape) hasGroupsOf(size [3]uint32) bool {
	for axis, own := range s.GroupSize {
		if own > size[axis] || own < size[axis] && s.Groups[axis] > 1 {
			return false
		}
	}
	return true
}
