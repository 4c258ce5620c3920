package roc

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc/internal/blit"
)

// builtinGroupsPerCU keeps enough loads in flight to saturate memory. Larger
// transfers loop within the kernel.
const builtinGroupsPerCU = 4

type builtinKernel int

const (
	copyKernel builtinKernel = iota
	fillKernel
	storeKernel
	loadKernel
	copyRectKernel
	fillRectKernel
	startGridKernel
)

var builtinNames = [...]string{
	copyKernel: "copy", fillKernel: "fill", storeKernel: "store", loadKernel: "load",
	copyRectKernel: "copy_rect", fillRectKernel: "fill_rect", startGridKernel: "start_grid",
}

// builtins holds a device's built-in kernels, loaded on first use.
type builtins struct {
	mu      sync.Mutex
	kernels atomic.Pointer[[len(builtinNames)]*hsa.Kernel]
}

func (v *VirtualGPU) builtinKernel(ctx context.Context, which builtinKernel) (*hsa.Kernel, error) {
	b := &v.device.builtins
	if b.kernels.Load() == nil {
		if err := v.retry(ctx, v.device.loadBuiltins); err != nil {
			return nil, fmt.Errorf("built-in kernels: %w", err)
		}
	}
	return b.kernels.Load()[which], nil
}

// loadBuiltins has the CPU store the code, since an engine's copy could be the very one that it provides.
func (d *Device) loadBuiltins() error {
	b := &d.builtins
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.kernels.Load() != nil {
		return nil
	}
	// They run in any mode, and are for the real processor even under an override.
	objects, err := selectCode(blit.Bundle, codeobj.DeviceTarget(d.agent.Node().Target(), false, false))
	if err != nil {
		return err
	}
	object := objects[0]
	var executable *hsa.Executable
	// The instruction prefetcher runs past the last instruction.
	buffer, err := d.newConstants(object.Size()+granuleSize, func(addr kfd.Addr) (image []byte, err error) {
		executable, image, err = d.agent.Link(object, addr)
		return image, err
	})
	if err != nil {
		return err
	}
	var kernels [len(builtinNames)]*hsa.Kernel
	for which, name := range builtinNames {
		for i := range object.Kernels {
			if object.Kernels[i].Name == name {
				if kernels[which], err = executable.Kernel(i); err != nil {
					return errors.Join(err, buffer.Free())
				}
			}
		}
	}
	d.codeLoads.Add(1)
	b.kernels.Store(&kernels)
	return nil
}

func (v *VirtualGPU) launchBuiltin(ctx context.Context, which builtinKernel, groups [3]uint32, groupSize uint32, args ...uint64) error {
	kernel, err := v.builtinKernel(ctx, which)
	if err != nil {
		return err
	}
	if v.builtin == nil {
		v.builtin = new(hsa.Dispatch)
	}
	if err := setBuiltin(v.builtin, kernel, groups, groupSize, args...); err != nil {
		return err
	}
	return v.Launch(ctx, Dispatch{Dispatch: v.builtin})
}

// setBuiltin is for a kernel whose arguments are all 32 or 64 bits wide.
func setBuiltin(d *hsa.Dispatch, kernel *hsa.Kernel, groups [3]uint32, groupSize uint32, args ...uint64) error {
	if err := d.Set(kernel, hsa.Shape{Groups: groups, GroupSize: [3]uint32{groupSize, 1, 1}}); err != nil {
		return err
	}
	for i, arg := range kernel.Info().Args {
		var value [8]byte
		binary.LittleEndian.PutUint64(value[:], args[i])
		copy(d.Args()[arg.Offset:], value[:arg.Size])
	}
	return nil
}

func ceilDiv(n, unit uint64) uint64 { return (n + unit - 1) / unit }

func (v *VirtualGPU) launchTransfer(ctx context.Context, t transfer) error {
	maxGroups := uint64(v.device.agent.Node().ComputeUnits()) * builtinGroupsPerCU
	if !t.isLinear() {
		return v.launchRect(ctx, t, maxGroups)
	}
	dst, size := uint64(t.dst.addr), t.rect.Width
	groups := min(ceilDiv(size, blit.GroupSize*blit.ChunkSize), maxGroups)
	grid, items := [3]uint32{uint32(groups), 1, 1}, groups*blit.GroupSize
	if t.isFill() {
		return v.launchBuiltin(ctx, fillKernel, grid, blit.GroupSize, dst, size, uint64(t.wordPattern()), items)
	}
	return v.launchBuiltin(ctx, copyKernel, grid, blit.GroupSize, dst, uint64(t.src.addr), size, items)
}

// launchRect gives each group as many whole rows as fit, so that narrow rects
// keep all work-items busy too.
func (v *VirtualGPU) launchRect(ctx context.Context, t transfer, maxGroups uint64) error {
	r := t.rect
	chunks := ceilDiv(r.Width, blit.ChunkSize)
	shift := uint64(bits.Len64(min(chunks, blit.GroupSize) - 1))
	x := min(ceilDiv(chunks, 1<<shift), maxGroups)
	y := min(ceilDiv(r.Height, blit.GroupSize>>shift), maxGroups/x)
	z := min(r.Depth, maxGroups/(x*y))
	args := [...]uint64{
		uint64(t.dst.addr), r.Dst.Row, r.Dst.Slice, r.Width, r.Height, r.Depth, shift, x, y, z,
		uint64(t.src.addr), r.Src.Row, r.Src.Slice,
	}
	which := copyRectKernel
	if t.isFill() {
		which, args[10], args[11] = fillRectKernel, t.pattern[0], t.pattern[1]
	}
	return v.launchBuiltin(ctx, which, [3]uint32{uint32(x), uint32(y), uint32(z)}, blit.GroupSize, args[:]...)
}
