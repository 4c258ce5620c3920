package kfd

import (
	"errors"
	"time"
)

// vmSettleTime is the least time between opening a render node and ACQUIRE_VM,
// where the two can race.
//
// The open queues SDMA jobs that fill the page tables next to the trap
// handler's (amdgpu_seq64_map), and ACQUIRE_VM may write the same tables with
// the CPU. A late job then unmaps the handler, so that the first preemption hangs
// the queue; such hangs were reported from an MI50 for gaps under 1 ms. Nothing
// fails that could be retried, and no call is sure to wait for the jobs' end. ROCr
// happens to read all of sysfs in between.
const vmSettleTime = 10 * time.Millisecond

// settleTime is how long a node's render device must have been open for ACQUIRE_VM.
//
// amdgpu_vm_make_compute waits for the jobs, except where amdgpu_sync_resv skips
// their bookkeeping fences, which it began to do while KFD was at 1.18. With a small
// BAR the CPU writes no tables (amdgpu_vm_manager_init), and the jobs stay in order.
func (p *Process) settleTime(n *Node) time.Duration {
	const firstRacingMinor = 18
	if bytes, cpuVisible := n.VRAM(); p.version.Minor < firstRacingMinor || bytes > 0 && !cpuVisible {
		return 0
	}
	return vmSettleTime
}

// anticipationTime is how long a render node waits for [Process.AcquireGPU].
const anticipationTime = time.Second

// A renderFile is an open render node. Each open makes page tables of its own, so
// the time that they have had to settle belongs to the file.
type renderFile struct {
	fd     FD
	opened time.Time
}

// accessChecker is a Driver that can tell that a node would open, without
// opening it. An open wakes a sleeping GPU and builds page tables on it.
type accessChecker interface{ accessible(path string) bool }

// CheckGPU reports why a node's render device cannot be opened, or nil if it
// can. It leaves nothing behind.
func (p *Process) CheckGPU(n *Node) error {
	if err := n.usable(); err != nil || p.gpu(n.GPUID).isAcquired() {
		return err
	}
	return checkRender(p.driver, n)
}

func checkRender(d Driver, n *Node) error {
	if checker, ok := d.(accessChecker); ok && checker.accessible(n.RenderPath()) {
		return nil
	}
	fd, err := openNode(d, n.RenderPath())
	if err == nil {
		_ = d.Close(fd) // Linux frees the descriptor whatever it returns
	}
	return err
}

func (p *Process) openRender(n *Node) (*renderFile, error) {
	if err := n.usable(); err != nil {
		return nil, err
	}
	fd, err := openNode(p.driver, n.RenderPath())
	if err != nil {
		return nil, err
	}
	return &renderFile{fd, time.Now()}, nil
}

// withRender lends out a node's render device, and opens it for the length of
// the call unless it is open.
func (p *Process) withRender(n *Node, use func(FD) error) error {
	if err := n.usable(); err != nil {
		return err
	}
	g := p.gpu(n.GPUID)
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.hasVM:
		return use(g.render)
	case g.early != nil:
		return use(g.early.fd)
	}
	render, err := p.openRender(n)
	if err != nil {
		return err
	}
	return errors.Join(use(render.fd), p.CloseFD(render.fd))
}

// Anticipate opens the render node of a GPU that is likely to be acquired soon.
// On some drivers [Process.AcquireGPU] waits until it has been open for a while, and
// other work can fill that time. If the GPU has not been acquired after a second, or
// by the call of cancel, the node is closed again. A failure is left for AcquireGPU.
func (p *Process) Anticipate(n *Node) (cancel func()) {
	g := p.gpu(n.GPUID)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hasVM || g.early != nil {
		return func() {}
	}
	render, err := p.openRender(n)
	if err != nil {
		return func() {}
	}
	g.early = render
	giveUp := func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.early == render {
			g.early = nil
			_ = p.CloseFD(render.fd) // Linux frees the descriptor whatever it returns
		}
	}
	timer := time.AfterFunc(anticipationTime, giveUp)
	return func() {
		timer.Stop()
		giveUp()
	}
}

// takeRender returns the node that was opened in anticipation, or else opens it.
func (g *GPU) takeRender(n *Node) (*renderFile, error) {
	if render := g.early; render != nil {
		g.early = nil
		return render, nil
	}
	return g.p.openRender(n)
}
