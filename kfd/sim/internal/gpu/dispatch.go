package gpu

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

const (
	maxGroupItems  = 1024
	entryAlignment = 256

	// maxKernargBytes bounds how much of the arguments is watched for changes.
	maxKernargBytes = 4096

	// runBudget is the number of wave instructions in one step.
	runBudget = 2048
)

// kernelDescriptor is laid out as in LLVM's AMDHSAKernelDescriptor.h.
type kernelDescriptor [64]byte

func (k *kernelDescriptor) ldsBytes() uint32     { return le.Uint32(k[0:]) }
func (k *kernelDescriptor) privateBytes() uint32 { return le.Uint32(k[4:]) }
func (k *kernelDescriptor) kernargBytes() uint32 { return le.Uint32(k[8:]) }
func (k *kernelDescriptor) entryOffset() Address { return Address(le.Uint64(k[16:])) }
func (k *kernelDescriptor) dynamicStack() bool   { return le.Uint16(k[56:])>>11&1 != 0 }

func (k *kernelDescriptor) lanes() uint64 {
	if wave32 := le.Uint16(k[56:])>>10&1 != 0; wave32 {
		return 32
	}
	return 64
}

// knownKernel is a kernel that has run since the last instruction-cache invalidation.
type knownKernel struct {
	descriptor kernelDescriptor
	entry      [lineBytes]byte
	named      bool // in a code object
}

// rememberKernargs copies the arguments of a fetched dispatch. Those in VRAM may
// still be on their way, in an earlier packet.
func (a *aql) rememberKernargs(p *packet) {
	p.kernargs = p.kernargs[:0]
	if m := a.device.space.Find(p.raw.kernarg()); m == nil || m.Value.Place != HostMemory {
		return
	}
	if k := a.device.peek(p.raw.kernelObject(), 64); len(k) == 64 {
		p.kernargs = append(p.kernargs, a.kernargs(p, (*kernelDescriptor)(k).kernargBytes())...)
	}
}

func (a *aql) kernargs(p *packet, n uint32) []byte {
	return a.device.peek(p.raw.kernarg(), uint64(min(n, maxKernargBytes)))
}

func (a *aql) checkKernargs(p *packet) {
	if now := a.kernargs(p, uint32(len(p.kernargs))); !bytes.HasPrefix(p.kernargs, now) {
		a.violate(ruleKernarg, "those at %#x have changed", p.raw.kernarg())
	}
}

func (a *aql) checkDispatch(raw *rawPacket) error {
	dimensions, grid, group := int(raw.setup()), raw.grid(), raw.group()
	if dimensions < 1 || dimensions > 3 {
		return a.reject(errorDimensions, "its setup field is %d", dimensions)
	}
	for axis := range 3 {
		if grid[axis] == 0 || group[axis] == 0 || axis >= dimensions && (grid[axis] != 1 || group[axis] != 1) {
			return a.reject(errorDimensions, "a grid of %d dimensions is %v, in groups of %v", dimensions, grid, group)
		}
	}
	switch {
	case raw.groupItems() > maxGroupItems:
		return a.reject(errorGroup, "a group of %v has more than %d work-items", group, maxGroupItems)
	case raw.ldsBytes() > a.device.model.LDSBytes():
		return a.reject(errorLDS, "a group has %d bytes of LDS, more than %d", raw.ldsBytes(), a.device.model.LDSBytes())
	case raw.kernelObject() == 0 || raw.kernelObject()%64 != 0:
		return a.reject(errorCode, "its kernel object %#x is null or not 64-byte aligned", raw.kernelObject())
	case raw.kernarg()%16 != 0:
		a.violate(ruleKernarg, "they are at %#x", raw.kernarg())
	}
	if m := a.device.space.Find(raw.kernarg()); m != nil && m.Value.Borrowed && a.engine.config.StrictMappings {
		a.violate(ruleBorrowed, "the arguments at %#x are in registered memory", raw.kernarg())
	}
	if a.engine.config.SystemAcquire && raw.acquire() != scopeSystem {
		a.violate(ruleEveryAcquire, "its scope is %s", raw.acquire())
	}
	return nil
}

func (a *aql) startDispatch(p *packet) (bool, error) {
	raw, d := &p.raw, a.device
	if a.lag.hold(a.engine, p.index, a.rung, 0) {
		return false, nil
	}
	if err := a.checkDispatch(raw); err != nil {
		return false, err
	}
	a.engine.dispatches++
	p.serial = a.engine.dispatches
	d.l2.makeRoom()
	a.acquire(raw.acquire())
	p.unfenced = a.fences.serial
	var k knownKernel
	if err := a.readKernel(raw.kernelObject(), &k); err != nil {
		return false, err
	}
	if raw.privateBytes() > 0 {
		if ready, err := a.claimScratch(p, k.descriptor.lanes()); !ready {
			return false, err
		}
	}
	if raw.ldsBytes() < k.descriptor.ldsBytes() || raw.privateBytes() < k.descriptor.privateBytes() {
		a.violate(ruleSegments, "it asks for %d and %d bytes, and the kernel declares %d and %d",
			raw.ldsBytes(), raw.privateBytes(), k.descriptor.ldsBytes(), k.descriptor.privateBytes())
	}
	if k.descriptor.dynamicStack() && raw.privateBytes() == 0 {
		a.violate(ruleSegments, "the kernel has a dynamic stack, and gets no private memory")
	}
	a.checkCode(raw.kernelObject(), &k)
	if now := a.kernargs(p, k.descriptor.kernargBytes()); len(now) != len(p.kernargs) {
		p.kernargs = append(p.kernargs[:0], now...)
	}
	a.checkKernargs(p)
	if a.engine.recorder.Logging() {
		a.logDispatch(p, &k.descriptor)
	}

	a.engine.counters.Dispatches++
	a.countBusReads(raw, &k.descriptor)
	// Shaders with no code object still run: ROCr loads code with them.
	if a.engine.config.SkipKernels && d.kernels[raw.kernelObject()].named {
		return true, a.complete(p)
	}

	if d.core == nil && a.engine.checker != nil {
		d.core = shader.NewWatchedCore(d.target)
	} else if d.core == nil {
		d.core = shader.NewCore(d.target)
	}
	if raw.completion() != 0 {
		p.began = a.engine.Clock()
	}
	a.waves.TrapHandler, a.waves.TrapMemory = d.driver.TrapHandler()
	a.waves.Replays, a.waves.GWS = d.XNACK, nil
	if a.HasGWS {
		a.waves.GWS = &d.gws
	}
	launch := shader.Launch{
		Descriptor: raw.kernelObject(), Grid: raw.grid(), Group: raw.group(), LDSBytes: raw.ldsBytes(),
		PrivateBytes: raw.privateBytes(), Kernarg: raw.kernarg(), Packet: a.slotAddress(p), ID: p.index,
	}
	if a.engine.checker != nil {
		a.beginChecks(p, &k.descriptor, &launch)
	}
	var err error
	p.dispatch, err = d.core.Start(&a.waves, &launch)
	if err != nil {
		return false, a.dispatchFailed(err)
	}
	return true, nil
}

// countBusReads takes each wave to read its arguments and its code once. Where L2 can hold
// those, only the arguments cross the bus, and only for the first wave.
func (a *aql) countBusReads(raw *rawPacket, k *kernelDescriptor) {
	waves := (raw.groupItems() + k.lanes() - 1) / k.lanes()
	for axis, items := range raw.grid() {
		group := uint64(raw.group()[axis])
		waves *= (uint64(items) + group - 1) / group
	}
	count := func(address Address, ifCached uint64) {
		switch m := a.device.space.Find(address); {
		case m == nil || m.Value.Place == LocalVRAM:
		case m.Value.Cached:
			a.engine.counters.BusReads += ifCached
		default:
			a.engine.counters.BusReads += waves
		}
	}
	count(raw.kernelObject(), 0)
	if k.kernargBytes() > 0 {
		count(raw.kernarg(), 1)
	}
}

func (a *aql) slotAddress(p *packet) Address {
	return a.Ring + Address(p.index*packetBytes&(a.RingBytes-1))
}

// readKernel reads a descriptor and the start of its code, through the cache.
func (a *aql) readKernel(object Address, k *knownKernel) error {
	span, err := a.Translate(object, shader.Read)
	if err != nil {
		return err
	}
	copy(k.descriptor[:], span.Bytes[object-span.Base:])
	entry := object + k.descriptor.entryOffset()
	if span, err = a.Translate(entry, shader.Execute); err != nil {
		return err
	}
	copy(k.entry[:], span.Bytes[entry-span.Base:])
	return nil
}

// checkCode objects to code that the instruction cache may hold in an older form,
// or that this GPU cannot run.
func (a *aql) checkCode(object Address, k *knownKernel) {
	d := a.device
	if old, known := d.kernels[object]; known && old.descriptor == k.descriptor && old.entry == k.entry {
		return
	} else if known {
		a.violate(ruleCodeCache, "another kernel has run from %#x since the last one", object)
	}
	// Like ROCr's own shaders, code in fresh host memory may run as it is.
	if m := d.space.Find(object); m != nil && m.Value.Place != HostMemory && m.Value.codeEpoch == d.codeEpoch {
		a.violate(ruleCodeCache, "there has been none since the VRAM at %#x was mapped", m.Start)
	}
	if entry := object + k.descriptor.entryOffset(); entry%entryAlignment != 0 {
		a.violate(ruleEntry, "it begins at %#x", entry)
	}
	k.named = a.checkTarget(object)
	if d.kernels == nil {
		d.kernels = make(map[Address]knownKernel)
	}
	d.kernels[object] = *k
}

// choose returns one of the dispatches in flight, or nil. It prefers the latest,
// so that a missing barrier bit shows, and starves none.
func (a *aql) choose() *packet {
	var runnable [window]*packet
	n := 0
	for i := a.retired; i < a.launched; i++ {
		if p := a.at(i); p.dispatch != nil && !p.halted {
			runnable[n] = p
			n++
		}
	}
	if n <= 1 {
		return runnable[0]
	}
	return runnable[min(a.order.IntN(2*n), n-1)]
}

// runOne advances a dispatch, and reports whether there was one.
func (a *aql) runOne() (bool, error) {
	p := a.choose()
	if p == nil {
		return false, nil
	}
	a.active = p
	state, err := p.dispatch.Run(runBudget)
	a.device.l2.writeThrough()
	if err != nil {
		return true, a.dispatchFailed(err)
	}
	p.halted = state == shader.Halted
	if state != shader.Finished {
		return true, nil
	}
	p.endChecks()
	p.dispatch.Release()
	p.dispatch = nil
	a.checkKernargs(p)
	a.fences = fences{serial: p.serial}
	return true, a.complete(p)
}

func (a *aql) dispatchFailed(err error) error {
	a.noteFault(err)
	if _, ok := errors.AsType[*Fault](err); ok {
		return err
	}
	if e, ok := errors.AsType[*shader.UnimplementedError](err); ok {
		return a.lack(errorInstruction, "%v", e)
	}
	if errors.Is(err, shader.ErrNoGWS) {
		a.violate(ruleGWS, "%v", err)
		return a.stop(errorMemory)
	}
	if e, ok := errors.AsType[*shader.FaultError](err); ok {
		return notPresent(e.Address)
	}
	return a.reject(errorRegisters, "%v", err)
}

// names takes any aligned word of the packet or its arguments for an address.
func (a *aql) names(start, end Address) bool {
	holdsOne := func(words []byte) bool {
		for ; len(words) >= 8; words = words[8:] {
			if word := Address(le.Uint64(words)); start <= word && word < end {
				return true
			}
		}
		return false
	}
	return holdsOne(a.active.raw[:]) || a.active.raw.kind() == typeDispatch && holdsOne(a.active.kernargs)
}

// unmapping objects if running waves lose memory that they need not touch again
// through the page table. Any other use is caught by the access.
func (a *aql) unmapping(start, end Address) {
	for i := a.retired; i < a.launched; i++ {
		p := a.at(i)
		if p.dispatch == nil || p.halted {
			continue
		}
		a.active = p
		if object := p.raw.kernelObject(); start <= object && object < end {
			a.violate(ruleFreed, "the kernel's code at %#x was unmapped while it ran", object)
		}
		if base := a.waves.Scratch.Base; p.raw.privateBytes() > 0 && start < a.scratchEnd() && base < end {
			a.violate(ruleFreed, "the scratch at %#x was unmapped while a kernel used it", base)
		}
	}
	a.active = nil
}

func (a *aql) logDispatch(p *packet, k *kernelDescriptor) {
	a.logDescriptor()
	raw := &p.raw
	grid, group := raw.grid(), raw.group()
	a.log(p, fmt.Sprintf("kernel=%q object=%#x setup=%d grid=%d,%d,%d group=%d,%d,%d private=%d lds=%d kernarg=%#x kernarg_size=%d kernarg_bytes=%x",
		a.device.kernelName(raw.kernelObject()), raw.kernelObject(), raw.setup(), grid[0], grid[1], grid[2], group[0], group[1], group[2],
		raw.privateBytes(), raw.ldsBytes(), raw.kernarg(), k.kernargBytes(), p.kernargs))
}
