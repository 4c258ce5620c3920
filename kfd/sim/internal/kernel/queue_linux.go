package kernel

import (
	"math/bits"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

const (
	eopBytes = 4096

	// The doorbells of each kind of queue start where no queue id does.
	firstComputeDoorbell = 8
	firstSDMADoorbell    = 512
	sdmaDoorbells        = 128 // for each kind of engine
)

type queue struct {
	hardware *gpu.Queue
	device   *device
	pool     *table[queue] // which gave it its doorbell
	slot     uint32        // in the pool
	engine   int           // of an SDMA queue that chose one, or -1
	saveArea hostmem.Addr
	ring     *attachment
	held     []*attachment // its other buffers
}

// checkRing is the part of set_queue_properties_from_user that UPDATE_QUEUE shares.
func checkRing(percentage, priority uint32, address uint64, size uint32) (uint32, error) {
	switch {
	case percentage&0xff > uapi.KFD_MAX_QUEUE_PERCENTAGE || priority > uapi.KFD_MAX_QUEUE_PRIORITY:
		return size, unix.EINVAL
	case address >= hostmem.Limit:
		return size, unix.EFAULT
	case bits.OnesCount32(size) > 1:
		return size, unix.EINVAL
	}
	return max(size, uapi.KFD_MIN_QUEUE_RING_SIZE), nil
}

// createQueue is kfd_ioctl_create_queue.
func (c call) createQueue(a *uapi.CreateQueueArgs) (err error) {
	if a.RingSize, err = checkRing(a.QueuePercentage, a.QueuePriority, a.RingBaseAddress, a.RingSize); err != nil {
		return err
	}
	if max(a.ReadPointerAddress, a.WritePointerAddress, a.EOPBufferAddress, a.CtxSaveRestoreAddress) >= hostmem.Limit {
		return unix.EFAULT
	}
	kind := gpu.SDMA
	switch a.QueueType {
	case uapi.KFD_IOC_QUEUE_TYPE_COMPUTE_AQL, uapi.KFD_IOC_QUEUE_TYPE_COMPUTE:
		kind = gpu.AQL
	case uapi.KFD_IOC_QUEUE_TYPE_SDMA, uapi.KFD_IOC_QUEUE_TYPE_SDMA_XGMI:
	default:
		if a.QueueType != uapi.KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID || c.config.Minor < minorSDMAByEngine {
			return unix.Errno(uapi.ENOTSUPP)
		}
	}
	d, err := c.bound(a.GPUID, unix.ESRCH)
	if err != nil {
		return err
	}
	if a.QueueType == uapi.KFD_IOC_QUEUE_TYPE_COMPUTE {
		return unix.Errno(uapi.ENOTSUPP) // PM4 queues are not simulated.
	}
	if d.board.Model.NoEngines {
		return unix.EOPNOTSUPP
	}
	q := &queue{device: d, engine: -1}
	if err := c.findBuffers(q, kind, a); err != nil {
		return err
	}
	firstDoorbell, err := c.choosePool(q, kind, a)
	if err != nil {
		return err
	}
	doorbells, err := c.lazily(&d.doorbells, d, doorbellBytes)
	if err != nil {
		return err
	}

	q.slot, a.QueueID = q.pool.add(q), c.queues.add(q)
	q.hold(1)
	c.queuesCreated++
	doorbell := q.doorbell(firstDoorbell)
	a.DoorbellOffset = uapi.KFD_MMAP_TYPE_DOORBELL | uint64(d.id)<<uapi.KFD_MMAP_GPU_ID_SHIFT | uint64(8*doorbell)
	q.hardware = d.NewQueue(gpu.QueueConfig{
		ID: a.QueueID, Kind: kind, Ring: gpu.Address(a.RingBaseAddress &^ 0xff), RingBytes: uint64(a.RingSize),
		ReadPointer: gpu.Address(a.ReadPointerAddress), WritePointer: gpu.Address(a.WritePointerAddress),
		Doorbell: (doorbells.view + hostmem.Addr(8*doorbell)).Word64(), DoorbellID: doorbell, Active: isActive(a.QueuePercentage, a.RingBaseAddress),
		InboundOnly: q.isInboundOnly(),
	})
	q.hardware.Start()
	if kind == gpu.AQL {
		c.inspectSaveArea(q, a)
		c.watchDoorbells()
	}
	return nil
}

// doorbell numbers the queue's doorbell. Where it matters which engine a queue was dealt, the
// number tells, as that of allocate_doorbell does.
func (q *queue) doorbell(first uint32) uint32 {
	d := q.device
	if !d.board.Model.SDMA0Inbound || q.pool != &d.sdmaQueues[0] || q.engine >= 0 {
		return first + q.slot
	}
	const firstEngine, perEngine, mirror = 0x100, 10, 512
	engines, _, _ := d.sdmaEngines()
	engine, n := q.slot%engines, q.slot/engines
	return firstEngine + perEngine*engine + n%2*mirror + n/2
}

// isInboundOnly finds the engine as allocate_sdma_queue deals them out: in turn.
func (q *queue) isInboundOnly() bool {
	d := q.device
	engines, _, _ := d.sdmaEngines()
	if !d.board.Model.SDMA0Inbound || q.pool != &d.sdmaQueues[0] || engines < 2 {
		return false
	}
	return q.engine == 0 || q.engine < 0 && q.slot%engines == 0
}

// isActive is QUEUE_IS_ACTIVE.
func isActive(percentage uint32, ring uint64) bool { return percentage&0xff > 0 && ring != 0 }

func (q *queue) hold(n int) {
	for _, a := range append(q.held, q.ring) {
		if a != nil {
			a.queues += n
		}
	}
}

// queueBuffer is kfd_queue_buffer_get: a queue's buffer is a whole mapping of the
// stated size. Older kernels look at nothing, and leave it to the hardware.
func (p *Process) queueBuffer(d *device, what string, address, size uint64) (*attachment, error) {
	start := gpu.Address(address)
	e := d.mapped.Find(start)
	if p.config.Minor < minorQueueBuffers {
		if !d.table.Covers(start, start+gpu.Address(size)) {
			p.violate(ruleQueueBuffers, nil, "the %s of %d bytes at %#x is not", what, size, address)
		}
		// Part of a larger buffer may outlive the queue or not; only its start is watched.
		if e == nil {
			return nil, nil
		}
		return e.Value, nil
	}
	const pointerBytes = 8
	if size == pointerBytes {
		size = pageBytes
	}
	if e == nil || e.Start != start&^(pageBytes-1) || size >= pageBytes && uint64(e.End-e.Start) != size&^(pageBytes-1) {
		return nil, unix.EINVAL
	}
	return e.Value, nil
}

// findBuffers is kfd_queue_acquire_buffers.
func (p *Process) findBuffers(q *queue, kind gpu.Kind, a *uapi.CreateQueueArgs) (err error) {
	d, m := q.device, q.device.board.Model
	find := func(what string, address, size uint64) *attachment {
		found, findErr := p.queueBuffer(d, what, address, size)
		if findErr != nil {
			err = findErr
		}
		return found
	}
	writePointer := find("write pointer", a.WritePointerAddress, 8)
	q.held = append(q.held, writePointer, find("read pointer", a.ReadPointerAddress, 8))
	q.ring = find("ring", a.RingBaseAddress, uint64(a.RingSize))
	// The scheduler of gfx11 and later pins the write pointer: see init_user_queue.
	if m.Generation >= config.GFX11 {
		if writePointer == nil || writePointer.buffer == nil || !writePointer.buffer.flags.any(flagGTT) ||
			writePointer.buffer.device != d || writePointer.buffer.size != pageBytes {
			return unix.EINVAL
		}
	}
	if err != nil || kind != gpu.AQL {
		return err
	}

	sizes := m.SaveArea()
	tooSmall := a.EOPBufferAddress != 0 && a.EOPBufferSize < eopBytes ||
		a.CtlStackSize != sizes.ControlStack || a.CtxSaveRestoreSize < sizes.Context
	if (tooSmall || p.config.OldSaveArea && a.CtxSaveRestoreSize != sizes.Context) && p.config.Minor >= minorQueueBuffers {
		return unix.EINVAL
	} else if tooSmall {
		p.violate(ruleQueueBuffers, nil, "the end-of-pipe buffer, control stack and save area have %d, %d and %d bytes, and need %d, %d and %d",
			a.EOPBufferSize, a.CtlStackSize, a.CtxSaveRestoreSize, eopBytes, sizes.ControlStack, sizes.Context)
	}
	if a.EOPBufferAddress != 0 {
		q.held = append(q.held, find("end-of-pipe buffer", a.EOPBufferAddress, config.AlignUp(a.EOPBufferSize, pageBytes)))
	}
	start := gpu.Address(a.CtxSaveRestoreAddress)
	total := config.AlignUp((uint64(a.CtxSaveRestoreSize)+uint64(sizes.Debug))*uint64(m.XCCs), pageBytes)
	if !p.svmSaveArea(d, start, start+gpu.Address(total)) {
		q.held = append(q.held, find("save area", a.CtxSaveRestoreAddress, total))
	}
	q.saveArea = hostmem.Addr(start)
	return err
}

// inspectSaveArea objects to what CREATE_QUEUE accepts and should not get.
func (p *Process) inspectSaveArea(q *queue, a *uapi.CreateQueueArgs) {
	m := q.device.board.Model
	if m.NeedsEOP && a.EOPBufferAddress == 0 {
		p.violate(ruleQueueBuffers, q, "it has no end-of-pipe buffer, which %s needs", m.Target)
	}
	if e := q.device.mapped.Find(gpu.Address(a.EOPBufferAddress)); e != nil && e.Value.buffer != nil {
		if flags := e.Value.buffer.flags; a.EOPBufferSize > eopBytes || !flags.any(flagVRAM) {
			p.violate(ruleEOP, q, "it has %d bytes, and the flags %#x", a.EOPBufferSize, flags)
		}
	}
	for i := range m.XCCs {
		var h uapi.ContextSaveAreaHeader
		if err := hostmem.Read(uapi.Bytes(&h), q.saveArea+hostmem.Addr(i)*hostmem.Addr(a.CtxSaveRestoreSize)); err != nil {
			p.violate(ruleSaveHeader, q, "the CPU cannot read that of XCC %d", i)
			return
		}
		p.recorder.Logf("save_area queue=%d xcc=%d debug_offset=%#x debug_size=%#x error_word=%#x error_event=%d",
			a.QueueID, i, h.DebugOffset, h.DebugSize, h.ErrPayloadAddr, h.ErrEventID)
		offset, size := (m.XCCs-i)*a.CtxSaveRestoreSize, m.XCCs*m.SaveArea().Debug
		if h.DebugOffset != offset || h.DebugSize != size {
			p.violate(ruleSaveHeader, q, "that of XCC %d has offset %#x and size %#x, not %#x and %#x", i, h.DebugOffset, h.DebugSize, offset, size)
		}
	}
}

// sdmaEngines returns the number of ordinary and of xGMI engines, and of queues on each.
func (d *device) sdmaEngines() (ordinary, xgmi, queues uint32) {
	m := d.board.Model
	if d.board.APU && !m.Integrated {
		return 1, 0, 2
	}
	return m.SDMAEngines, m.XGMIEngines, m.QueuesPerEngine
}

// choosePool is the counting of pqm_create_queue and allocate_sdma_queue.
func (p *Process) choosePool(q *queue, kind gpu.Kind, a *uapi.CreateQueueArgs) (firstDoorbell uint32, err error) {
	d := q.device
	ordinary, xgmi, perEngine := d.sdmaEngines()
	isXGMI := a.QueueType == uapi.KFD_IOC_QUEUE_TYPE_SDMA_XGMI
	if a.QueueType == uapi.KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID {
		if a.SDMAEngineID >= ordinary+xgmi {
			return 0, unix.EINVAL
		}
		q.engine, isXGMI = int(a.SDMAEngineID), a.SDMAEngineID >= ordinary
	}
	if d.computeQueues.count+d.sdmaQueues[0].count+d.sdmaQueues[1].count >= min(p.config.Queues, d.board.Model.MaxQueues) {
		return 0, unix.ENOSPC
	}
	if kind == gpu.AQL {
		q.pool = &d.computeQueues
		return firstComputeDoorbell, nil
	}
	engines := ordinary
	q.pool, firstDoorbell = &d.sdmaQueues[0], firstSDMADoorbell
	if isXGMI {
		engines, q.pool, firstDoorbell = xgmi, &d.sdmaQueues[1], firstSDMADoorbell+sdmaDoorbells
	}
	var onEngine uint32
	for other := range q.pool.all() {
		if q.engine >= 0 && other.engine == q.engine {
			onEngine++
		}
	}
	if onEngine == perEngine || q.pool.count >= min(int(engines*perEngine), p.config.SDMAQueues) {
		return 0, unix.ENOMEM
	}
	return firstDoorbell, nil
}

func (c call) destroyQueue(a *uapi.DestroyQueueArgs) error {
	q := c.queues.get(a.QueueID)
	if q == nil {
		return unix.EINVAL
	}
	c.removeQueue(q)
	return nil
}

func (p *Process) removeQueue(q *queue) {
	q.hardware.Remove()
	q.hold(-1)
	q.pool.remove(q.slot)
	p.queues.remove(q.hardware.ID)
	if q.device.gws == q {
		q.device.gws = nil
	}
}

// updateQueue is kfd_ioctl_update_queue and pqm_update_queue_properties.
func (c call) updateQueue(a *uapi.UpdateQueueArgs) error {
	size, err := checkRing(a.QueuePercentage, a.QueuePriority, a.RingBaseAddress, a.RingSize)
	if err != nil {
		return err
	}
	q := c.queues.get(a.QueueID)
	if q == nil {
		return unix.EFAULT
	}
	if a.RingBaseAddress != 0 {
		ring, err := c.queueBuffer(q.device, "ring", a.RingBaseAddress, uint64(size))
		if err != nil {
			return unix.EFAULT
		}
		q.hold(-1)
		q.ring = ring
		q.hold(1)
	}
	q.hardware.Update(gpu.Address(a.RingBaseAddress&^0xff), uint64(size), isActive(a.QueuePercentage, a.RingBaseAddress))
	return nil
}

// setCUMask checks a mask as pqm_update_mqd does. It changes nothing: waves are
// not placed on compute units.
func (c call) setCUMask(a *uapi.SetCUMaskArgs) error {
	const maxCUs = 1024
	if a.NumCUMask == 0 || a.NumCUMask%32 != 0 {
		return unix.EINVAL
	}
	mask := make([]byte, min(a.NumCUMask, maxCUs)/8)
	if err := hostmem.Read(mask, hostmem.Addr(a.CUMaskPtr)); err != nil {
		return err
	}
	q := c.queues.get(a.QueueID)
	if q == nil {
		return unix.EFAULT
	}
	for _, b := range mask {
		if inPairs := (b^b>>1)&0x55 == 0; !inPairs && q.device.board.Model.Generation >= config.GFX10 {
			return unix.EINVAL
		}
	}
	return nil
}

// getWaveState reports that no wave has been saved: preemption is not simulated.
func (c call) getWaveState(a *uapi.GetQueueWaveStateArgs) error {
	switch q := c.queues.get(a.QueueID); {
	case q == nil:
		return unix.EFAULT
	case q.hardware.Kind != gpu.AQL || q.hardware.Active:
		return unix.EINVAL
	}
	a.CtlStackUsedSize, a.SaveAreaUsedSize = 0, 0
	return nil
}

// allocGWS is pqm_set_gws.
func (c call) allocGWS(a *uapi.AllocQueueGWSArgs) error {
	q := c.queues.get(a.QueueID)
	switch {
	case q != nil && q.device.board.NoGWS:
		return unix.ENODEV
	case q == nil || a.NumGWS == 0 && q.device.gws == nil:
		return unix.EINVAL
	case a.NumGWS == 0:
		q.device.gws.hardware.HasGWS = false
		q.device.gws = nil
	case q.device.gws != nil:
		return unix.EBUSY
	default:
		q.device.gws, q.hardware.HasGWS = q, true
	}
	a.FirstGWS = 0
	return nil
}
