package hsa

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rocgo/rocgo/hsa/internal/trap"
	"github.com/rocgo/rocgo/kfd"
)

// process is what all systems on one driver have in common, because the kernel
// keeps it per address space and not per descriptor.
type process struct {
	driver *kfd.Process
	losses losses
	pages  userPages

	mu      sync.Mutex
	monitor *monitor // nil while no GPU is in use
	gpus    map[kfd.GPUID]*sharedGPU
	pending pendingReleases
}

// sharedGPU is a GPU that at least one agent uses.
type sharedGPU struct {
	*kfd.GPU
	users              int
	trapCode, trapData *mapping
	silentTraps        bool // the driver passes on none of the trap handler's reports
}

var processes sync.Map // *kfd.Process to *process

func processOf(driver *kfd.Process) *process {
	p, known := processes.Load(driver)
	if !known {
		p, _ = processes.LoadOrStore(driver, &process{driver: driver, gpus: make(map[kfd.GPUID]*sharedGPU), pages: newUserPages()})
	}
	return p.(*process)
}

// acquire makes a GPU ready for queues. Each call needs one release.
func (p *process) acquire(node *kfd.Node) (*sharedGPU, *monitor, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.gpus[node.GPUID]
	if g == nil {
		var err error
		if g, err = p.prepare(node); err != nil {
			return nil, nil, err
		}
		p.gpus[node.GPUID] = g
	}
	g.users++
	return g, p.monitor, nil
}

func (p *process) prepare(node *kfd.Node) (*sharedGPU, error) {
	// The removal of an old trap handler must not come after the new one.
	if err := p.pending.run(); err != nil {
		return nil, err
	}
	gpu, err := p.driver.AcquireGPU(node)
	if err != nil {
		return nil, err
	}
	// Older kernels and firmware report queue errors through the inactive signal alone.
	err = p.driver.EnableRuntime()
	silentTraps := errors.Is(err, errors.ErrUnsupported)
	if err != nil && !silentTraps {
		return nil, err
	}
	if err := gpu.UseEventPage(); err != nil {
		return nil, err
	}
	g := &sharedGPU{GPU: gpu, silentTraps: silentTraps}
	err = p.installTrapHandler(g, node.Target())
	if err == nil && p.monitor == nil {
		p.monitor, err = startMonitor(p.driver, &p.losses)
	}
	if err != nil {
		p.pending = append(p.pending, g.removeTrapHandler)
		return nil, errors.Join(err, p.pending.run())
	}
	return g, nil
}

// release leaves the calls of the driver to freeReleased.
func (p *process) release(g *sharedGPU) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g.users--
	if g.users > 0 {
		return
	}
	delete(p.gpus, g.ID())
	p.pending = append(p.pending, g.removeTrapHandler)
	if len(p.gpus) == 0 {
		p.pending = append(p.pending, p.monitor.stop)
		p.monitor = nil
	}
}

// freeReleased gives back what has been released. After an error it can be called again.
func (p *process) freeReleased() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pending.run()
}

// installTrapHandler makes asserts and illegal instructions visible. Without a
// handler the kernel's own steps over the first and halts on the second in
// silence (cwsr_trap_handler_gfx9.asm, L_NO_NEXT_TRAP).
func (p *process) installTrapHandler(g *sharedGPU, processor string) (err error) {
	code, ok := trap.Code(processor)
	if !ok {
		return fmt.Errorf("no trap handler for %s", processor)
	}
	if g.trapCode, err = newMapping(p.driver, g.GPU, uint64(len(code)), controlFlags); err != nil {
		return err
	}
	if g.trapData, err = newMapping(p.driver, g.GPU, pageSize, uncachedFlags); err != nil {
		return err
	}
	copy(g.trapCode.cpu, code)
	return g.SetTrapHandler(g.trapCode.addr, g.trapData.addr)
}

func (g *sharedGPU) removeTrapHandler() error {
	if err := g.SetTrapHandler(0, 0); err != nil {
		return err
	}
	return errors.Join(g.trapCode.free(), g.trapData.free())
}

func (g *sharedGPU) lastTrap() trap.Record {
	return trap.Record(g.trapData.cpu.Load64(trap.RecordOffset))
}

// takeTrap returns the record of the last wave that failed, and forgets it.
func (g *sharedGPU) takeTrap() trap.Record {
	record := g.lastTrap()
	if record != 0 {
		g.trapData.cpu.Store64(trap.RecordOffset, 0)
	}
	return record
}

// losses remembers the GPUs that this process cannot use again. After a page
// fault the kernel never restores its queues there, new ones included
// (kfd_dqm_evict_pasid), and after a reset its page tables are gone.
type losses struct {
	faults sync.Map // kfd.GPUID to *Fault
}

func (l *losses) add(f *Fault) { l.faults.LoadOrStore(f.GPU, f) }

func (l *losses) of(id kfd.GPUID) *Fault {
	if f, ok := l.faults.Load(id); ok {
		return f.(*Fault)
	}
	return nil
}
