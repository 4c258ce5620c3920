package amd

import (
	"sync"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/roc"
)

// A Kernel makes the commands that launch one kernel of a program.
type Kernel struct{ loaded *hsa.Kernel }

// FindKernel looks up a kernel that the program has.
func FindKernel(p *roc.Program, name string) (k Kernel, err error) {
	k.loaded, err = p.Kernel(name)
	return k, err
}

// Info returns what the compiler has recorded.
func (k Kernel) Info() *codeobj.Kernel { return k.loaded.Info() }

// Err returns [hsa.ErrUnloaded] once the program is.
func (k Kernel) Err() error { return k.loaded.Err() }

// Occupancy returns how many workgroups of a size run at once.
func (k Kernel) Occupancy(groupSize, dynamicLDS uint32) hsa.Occupancy {
	return k.loaded.Occupancy(groupSize, dynamicLDS)
}

var dispatches = sync.Pool{New: func() any { return new(hsa.Dispatch) }}

// Prepare makes c a launch, whose [Command.Args] the caller then fills in. It allocates
// nothing as long as each is followed by [Command.Recycle].
func (k Kernel) Prepare(c *Command, shape hsa.Shape) error {
	if err := k.loaded.Err(); err != nil {
		return err
	}
	c.dispatch = dispatches.Get().(*hsa.Dispatch)
	if err := c.dispatch.Set(k.loaded, shape); err != nil {
		return err
	}
	c.kind = launchKind(c.dispatch)
	return nil
}

// Args returns a launch's arguments, laid out as its kernel's metadata says.
func (c *Command) Args() []byte { return c.dispatch.Args() }

// Recycle ends a command that was given to [Kernel.Prepare], once it has been enqueued or cloned.
func (c *Command) Recycle() {
	if c.dispatch != nil {
		dispatches.Put(c.dispatch)
	}
}
