package roc

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/hsa/codeobj"
)

// DefaultStackSize is the private memory of a work-item whose need the compiler
// could not bound, unless the program says otherwise.
const DefaultStackSize = 1024

// A Program is the code of one file, loaded in a device's VRAM. A host binary
// may hold several code objects; where two define a name, the first counts. Its
// methods are safe for concurrent use, and its owner ends it with [Program.Free].
type Program struct {
	units   []unit
	kernels map[string]kernelPlace
	globals map[string]Span
}

// unit is one loaded code object.
type unit struct {
	buffer     *Buffer
	executable *hsa.Executable
}

type kernelPlace struct{ unit, index int }

func selectCode(file []byte, target codeobj.Target) ([]*codeobj.Object, error) {
	parsed, err := codeobj.Parse(file)
	if err != nil {
		return nil, err
	}
	return parsed.Select(target)
}

// Load picks the device's code from anything that [codeobj.Parse] reads, and
// blocks until it is in place. It keeps no reference to file.
func (d *Device) Load(ctx context.Context, file []byte) (*Program, error) {
	target, err := d.agent.Target()
	if err != nil {
		return nil, err
	}
	objects, err := selectCode(file, target)
	if err != nil {
		return nil, err
	}
	p := &Program{kernels: make(map[string]kernelPlace), globals: make(map[string]Span)}
	for _, object := range objects {
		image, err := p.link(ctx, d, object)
		if err != nil {
			return nil, errors.Join(err, p.Free())
		}
		install := func(v *VirtualGPU) error { return v.install(ctx, p.units[len(p.units)-1], object, image) }
		if err := d.onUtilityQueue(ctx, install, func() { _ = p.Free() }); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// link adds a unit, and returns the start of its image.
func (p *Program) link(ctx context.Context, d *Device, object *codeobj.Object) ([]byte, error) {
	// The instruction prefetcher runs past the last instruction, so the page
	// after it has to be mapped.
	buffer, err := d.newBuffer(ctx, hsa.VRAM, object.Size()+granuleSize, 0)
	if err != nil {
		return nil, err
	}
	executable, image, err := d.agent.Link(object, buffer.addr)
	if err != nil {
		return nil, errors.Join(err, buffer.Free())
	}
	p.units = append(p.units, unit{buffer, executable})
	if t := d.platform.tracker; t != nil {
		t.LoadCode(buffer.Span().Range(), executable.DebugFile())
	}
	if slices.ContainsFunc(object.Kernels, func(k codeobj.Kernel) bool { return k.Takes(codeobj.HiddenHeap) }) {
		heap, err := d.kernelHeap.start(ctx)
		if err != nil {
			return nil, err
		}
		executable.SetHeap(heap)
	}
	for i := range object.Kernels {
		if _, known := p.kernels[object.Kernels[i].Name]; !known {
			p.kernels[object.Kernels[i].Name] = kernelPlace{len(p.units) - 1, i}
		}
	}
	for _, global := range object.Globals {
		if _, known := p.globals[global.Name]; !known {
			if p.globals[global.Name], err = buffer.Span().Slice(global.Offset, global.Size); err != nil {
				return nil, err
			}
		}
	}
	return image, nil
}

// install stores a unit's image and runs its constructors.
func (v *VirtualGPU) install(ctx context.Context, u unit, object *codeobj.Object, image []byte) error {
	memory, stored := u.buffer.Span(), uint64(len(image))
	if err := v.Write(ctx, memory.part(0, stored), image, nil); err != nil {
		return err
	}
	if err := v.Fill(ctx, memory.part(stored, object.Size()-stored), Pattern{}, nil); err != nil {
		return err
	}
	v.device.codeLoads.Add(1)
	if i := slices.IndexFunc(object.Kernels, isInitializer); i >= 0 {
		return v.initialize(ctx, u.executable, i)
	}
	return nil
}

// isInitializer finds the kernel in which LLVM gathers the constructors of globals.
func isInitializer(k codeobj.Kernel) bool { return k.Name == "amdgcn.device.init" }

func (v *VirtualGPU) initialize(ctx context.Context, executable *hsa.Executable, index int) error {
	kernel, err := executable.Kernel(index)
	if err != nil {
		return err
	}
	one := [3]uint32{1, 1, 1}
	var dispatch hsa.Dispatch
	if err := dispatch.Set(kernel, hsa.Shape{Groups: one, GroupSize: one, Stack: DefaultStackSize}); err != nil {
		return err
	}
	if IsSpecial(&dispatch) {
		return v.LaunchSpecial(ctx, &dispatch, MultiGrid{})
	}
	return v.Launch(ctx, Dispatch{Dispatch: &dispatch})
}

// KernelNames returns the names of the program's kernels, in no order.
func (p *Program) KernelNames() []string {
	names := make([]string, 0, len(p.kernels))
	for name := range p.kernels {
		names = append(names, name)
	}
	return names
}

// HasKernel reports whether there is one of that name.
func (p *Program) HasKernel(name string) bool {
	_, ok := p.kernels[name]
	return ok
}

// Kernel prepares a kernel for launching. It returns nil if there is none of
// that name.
func (p *Program) Kernel(name string) (*hsa.Kernel, error) {
	place, ok := p.kernels[name]
	if !ok {
		return nil, nil
	}
	return p.units[place.unit].executable.Kernel(place.index)
}

// GlobalNames yields the names of the variables.
func (p *Program) GlobalNames() iter.Seq[string] { return maps.Keys(p.globals) }

// Global returns the memory of a variable.
func (p *Program) Global(name string) (Span, bool) {
	span, ok := p.globals[name]
	return span, ok
}

// Invalidate makes later launches of the program's kernels fail.
func (p *Program) Invalidate() {
	for _, u := range p.units {
		u.executable.Invalidate()
	}
}

// Free unloads the program. No queued work may use it any more.
func (p *Program) Free() (err error) {
	p.Invalidate()
	for _, u := range p.units {
		err = errors.Join(err, u.buffer.Free())
	}
	return err
}
