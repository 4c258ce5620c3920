package hsa

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/kfd"
)

// An Agent is one GPU. Its methods are safe for concurrent use.
type Agent struct {
	system   *System
	node     *kfd.Node
	code     Version // of the code that it takes
	traits   traits
	xgmiCPU  bool // the CPU is a coherent peer, with no HDP between them
	numaNode int  // the nearest, or -1

	signals signalPool
	clock   clock

	description struct {
		sync.Mutex
		known bool
		info  kfd.DeviceInfo
	}

	startMu  sync.Mutex
	started  atomic.Bool
	gpu      *sharedGPU // set once started
	monitor  *monitor
	holdsGPU bool   // from start to release
	forget   func() // ends Anticipate; may be nil

	allocator Allocator

	owner    Owner
	domain   atomic.Pointer[Domain] // replaced under startMu and the monitor's lock
	visitors atomic.Int32           // goroutines between Enter and Leave
}

func newAgent(s *System, topology *kfd.Topology, node *kfd.Node) (*Agent, error) {
	t, known := traitsOf(node.Target())
	switch {
	case node.GFXVersion == 0:
		return nil, errors.New("the kernel does not name its processor; Linux 5.15 or later is needed")
	case !known:
		return nil, fmt.Errorf("the runtime does not know the processor %s", node.Target())
	}
	if err := checkSizes(node); err != nil {
		return nil, err
	}
	a := &Agent{system: s, node: node, code: versionOf(node), traits: t, numaNode: -1, owner: noOwner{}}
	for _, link := range node.Links {
		if cpus := topology.Node(link.To); cpus == nil || cpus.CPUCores == 0 {
			continue
		}
		a.xgmiCPU = a.xgmiCPU || link.Type == kfd.LinkXGMI
		// The direct link leads to the number of the GPU's NUMA node (kfd_fill_gpu_direct_io_link_to_cpu).
		if !link.Indirect {
			a.numaNode = link.To
		}
	}
	if fault := a.loss(); fault != nil {
		a.domain.Store(newLostDomain(a, fault))
	} else {
		a.domain.Store(newDomain(a))
	}
	return a, nil
}

// System returns the system that the agent belongs to.
func (a *Agent) System() *System { return a.system }

// Node returns the GPU's entry in the topology. The caller must not change it.
func (a *Agent) Node() *kfd.Node { return a.node }

// Target returns the processor and the modes that code must be compiled for.
func (a *Agent) Target() (codeobj.Target, error) {
	xnack, err := a.system.process.driver.XNACK()
	return codeobj.DeviceTarget(a.code.processor(), xnack, a.node.SRAMECC), err
}

// Version returns the processor of [Agent.Target]. It differs from that of the
// node only by an override, which changes nothing but the choice of code.
func (a *Agent) Version() Version { return a.code }

// Describe returns what the render node knows, without starting the agent.
func (a *Agent) Describe() (kfd.DeviceInfo, error) {
	a.description.Lock()
	defer a.description.Unlock()
	d := &a.description
	if !d.known {
		info, err := a.system.process.driver.Describe(a.node)
		if err != nil {
			return info, err
		}
		d.info, d.known = info, true
	}
	return d.info, nil
}

// L2Size returns the bytes of the L2 cache of one XCC, or 0 if the driver does not say.
func (a *Agent) L2Size() (uint64, error) { return a.system.process.driver.L2Size(a.node) }

// DriverVersion returns the version of the driver's interface.
func (a *Agent) DriverVersion() kfd.Version { return a.system.process.driver.Version() }

// Anticipate shortens the start of an agent that is about to be used. It costs
// nothing lasting if the agent is not.
func (a *Agent) Anticipate() {
	a.startMu.Lock()
	defer a.startMu.Unlock()
	if a.forget == nil && a.Err() == nil {
		a.forget = a.system.process.driver.Anticipate(a.node)
	}
}

// AvailableVRAM returns how many more bytes the driver would allocate.
func (a *Agent) AvailableVRAM() (uint64, error) {
	if err := a.start(); err != nil {
		return 0, err
	}
	return a.gpu.AvailableMemory()
}

// Err returns the error of the agent's [Domain].
func (a *Agent) Err() error { return a.Domain().Err() }

// Enter keeps [System.Close] from unmapping memory until the matching Leave. It fails once the
// system is halted, and a caller that blocks in between must then give up.
func (a *Agent) Enter() error {
	a.visitors.Add(1)
	err := a.system.Err()
	if err != nil {
		a.Leave()
	}
	return err
}

// Leave ends a successful [Agent.Enter].
func (a *Agent) Leave() { a.visitors.Add(-1) }

// start makes the agent ready on first use. A fault does not undo that.
func (a *Agent) start() error {
	if a.started.Load() {
		return a.system.Err()
	}
	a.startMu.Lock()
	defer a.startMu.Unlock()
	if a.started.Load() {
		return a.system.Err()
	}
	if err := cmp.Or(a.system.Err(), a.Err()); err != nil {
		return err
	}
	p := a.system.process
	var err error
	if a.gpu, a.monitor, err = p.acquire(a.node); err != nil {
		return err
	}
	if err := a.system.admit(a); err != nil {
		p.release(a.gpu)
		return errors.Join(err, p.freeReleased())
	}
	a.holdsGPU = true
	a.monitor.addAgent(a)
	a.started.Store(true)
	if fault := a.loss(); fault != nil {
		a.Domain().end(fault)
	}
	return a.Err()
}

// lastDomain returns that of an agent whose system is halted, which no Reset replaces.
func (a *Agent) lastDomain() *Domain {
	a.startMu.Lock()
	defer a.startMu.Unlock()
	return a.Domain()
}

// stop ends all activity of an agent whose system is halted.
func (a *Agent) stop() error {
	domain := a.lastDomain()
	<-domain.released
	awaitNoVisitor(&a.visitors)
	a.startMu.Lock()
	defer a.startMu.Unlock()
	if a.forget != nil {
		a.forget()
	}
	if !a.holdsGPU {
		return nil
	}
	a.monitor.removeAgent(a)
	return domain.destroyQueues()
}

// release gives up the GPU of a stopped agent.
func (a *Agent) release() {
	a.startMu.Lock()
	defer a.startMu.Unlock()
	if a.holdsGPU {
		a.holdsGPU = false
		a.system.process.release(a.gpu)
	}
}

// NUMANode returns the nearest, or -1 if the driver names none.
func (a *Agent) NUMANode() int { return a.numaNode }
