package kfd

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
)

// The kernel gives a process every GPU that its device cgroup allows, hidden by a
// variable or not (kfd_init_apertures), and in three places takes it that the process
// has acquired them all, as ROCr does:
//
//   - Before KFD 1.13, restoring a process after an eviction, a suspend or a reset
//     follows a null pointer for a GPU that it has not (restore_process_queues_cpsch).
//   - With XNACK on, so does unmapping shared virtual memory, since a new range is
//     granted to every GPU (svm_range_new, svm_range_unmap_from_gpus).
//   - RUNTIME_ENABLE waits for the scheduler firmware of each gfx11 or later GPU, and
//     times out on one that sleeps (runtime_enable).
//
// This file acquires all GPUs in those cases, and does without what is unsafe where one
// cannot be opened. Otherwise an unused GPU is left alone, and may sleep.

// ErrUnsafeDriver means that the kernel would crash under this process, because its
// driver is too old to bear a GPU that the process is given and cannot open.
var ErrUnsafeDriver = errors.New("a driver before KFD 1.13 (Linux 6.5) crashes the kernel unless the process can use every GPU; " +
	"give it the render node, deny it the GPU with a device cgroup, or use a later kernel")

// refuseUnsafeDriver runs before /dev/kfd is opened, because the kernel keeps its state
// for a process from then on, and a suspend or reset restores even one that does nothing.
func refuseUnsafeDriver(d Driver) error {
	if checker, ok := d.(accessChecker); ok && !checker.accessible(devicePath) || !predatesDebugger(d.Topology()) {
		return nil
	}
	topology, err := ReadTopology(d.Topology())
	if err != nil {
		return err
	}
	var errs []error
	for i := range topology.Nodes {
		if n := &topology.Nodes[i]; n.usable() == nil {
			errs = append(errs, checkRender(d, n))
		}
	}
	return unsafeDriver(errors.Join(errs...))
}

// predatesDebugger tells a driver before KFD 1.13 by its topology: a GPU's property
// debug_prop came with that version.
func predatesDebugger(topology fs.FS) bool {
	indices, _ := readIndices(topology, "nodes") // Without a topology there is no GPU to fear.
	for _, index := range indices {
		if p, err := readProperties(topology, nodeDir(index)); err == nil && p.uint32("simd_count") > 0 {
			return !p.has("debug_prop")
		}
	}
	return false
}

func unsafeDriver(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", cause, ErrUnsafeDriver)
}

// makeSafe acquires what a new process must. After an error it can be called again.
func (p *Process) makeSafe() error {
	p.modeMu.Lock()
	defer p.modeMu.Unlock()
	if p.safe {
		return nil
	}
	if !p.version.Has(FeatureRuntimeEnable) {
		err := p.acquireAll()
		p.safe = err == nil
		return unsafeDriver(err)
	}
	// XNACK starts on where the module's noretry is 0, as it is on some gfx9.
	on, err := p.XNACK()
	if on {
		if unacquired := p.acquireAll(); unacquired != nil && p.setXNACK(false) != nil {
			err = xnackUnsafe(unacquired)
		}
	}
	p.safe = err == nil
	return err
}

func xnackUnsafe(cause error) error {
	return fmt.Errorf("%w: with XNACK the kernel crashes unless the process can use every GPU: %w", cause, errors.ErrUnsupported)
}

// wakeSchedulers readies the GPUs for RUNTIME_ENABLE, and fails if one sleeps on.
func (p *Process) wakeSchedulers() error {
	const firstWithMES = 110000
	hasMES := func(n *Node) bool { return n.GFXVersion >= firstWithMES }
	nodes, err := p.unacquired()
	if err != nil || !slices.ContainsFunc(nodes, hasMES) {
		return err
	}
	cause := p.acquireAll()
	if nodes, err = p.unacquired(); err != nil {
		return err
	}
	if slices.ContainsFunc(nodes, func(n *Node) bool { return hasMES(n) && !p.isAwake(n) }) {
		return fmt.Errorf("%w: reporting queue exceptions needs every gfx11 or later GPU awake: %w", cause, errors.ErrUnsupported)
	}
	return nil
}

// isAwake is false where that cannot be told.
func (p *Process) isAwake(n *Node) bool {
	h, ok := asHosted(p.driver)
	if !ok {
		return false
	}
	status, _ := fs.ReadFile(h.host().root, "sys/bus/pci/devices/"+n.PCIAddress()+"/power/runtime_status")
	return strings.TrimSpace(string(status)) == "active"
}

// acquireAll acquires each GPU that it can, and returns why not the others.
func (p *Process) acquireAll() error {
	nodes, err := p.unacquired()
	if err != nil {
		return err
	}
	// The render nodes settle together.
	for _, n := range nodes {
		defer p.Anticipate(n)()
	}
	var errs []error
	for _, n := range nodes {
		// EBUSY says that another runtime in this process has acquired the GPU.
		if _, err := p.AcquireGPU(n); !errors.Is(err, syscall.EBUSY) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// unacquired returns the process's GPUs on which it has no address space.
func (p *Process) unacquired() ([]*Node, error) {
	offered, err := p.offeredGPUs()
	if err != nil {
		return nil, err
	}
	var nodes []*Node
	for _, a := range offered {
		id := GPUID(a.GPUID)
		if p.gpu(id).isAcquired() {
			continue
		}
		n, err := p.nodeOf(id)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

// nodes spares a machine of many GPUs a second reading of its topology.
func (p *Process) nodes() ([]Node, error) {
	if p.lastNodes.Load() == nil {
		if _, err := p.Topology(); err != nil {
			return nil, err
		}
	}
	return *p.lastNodes.Load(), nil
}

func (p *Process) nodeOf(id GPUID) (*Node, error) {
	nodes, err := p.nodes()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(nodes, func(n Node) bool { return n.GPUID == id }); i >= 0 {
		return &nodes[i], nil
	}
	return &Node{GPUID: id, Err: fmt.Errorf("kfd: GPU %d has no readable node in the topology", id)}, nil
}
