package gpustub

import (
	"errors"
	"sync/atomic"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
)

// A userQueue is a process's queue. Firmware keeps the state of a preempted one in its
// MQD and its save area. The stub keeps it here, until another queue takes the MQD.
type userQueue struct {
	*gpu.Queue
	process *process
}

// mapRunList does the work of the firmware's scheduler, for a GPU that has room for
// every queue at once.
func (b *board) mapRunList(list gpu.Address, length uint32) error {
	words, err := readWords(b.kernel, list, length)
	if err != nil {
		return err
	}
	packets, err := splitPM4(words)
	if err != nil {
		return err
	}
	b.preemptAll()
	var owner *process
	for _, p := range packets {
		switch {
		case p.op() == pm4MapProcess:
			owner, err = b.mapProcess(p)
		case p.op() == pm4MapQueues && owner == nil:
			err = errors.New("a run list has a queue before any process")
		case p.op() == pm4MapQueues:
			err = b.mapQueue(owner, p)
		}
		if err != nil {
			return err
		}
	}
	b.dropUnusedProcesses()
	return nil
}

func (b *board) mapProcess(packet pm4Packet) (*process, error) {
	const retryDisabled = 1 << 12 // in SH_MEM_CONFIG
	id := pasid(packet[1])
	if b.processes[id] == nil {
		p, err := newProcess(b, id)
		if err != nil {
			return nil, err
		}
		b.processes[id] = p
	}
	p := b.processes[id]
	p.root, p.trapMemory = entry(pair(packet[2:])), address(packet[8:])<<8
	p.device.XNACK = b.model.Generation == config.GFX9 && packet[5]&retryDisabled == 0
	// The id may have been another process's, whose code was at the same addresses.
	p.device.InvalidateCode()
	return p, nil
}

func (b *board) mapQueue(owner *process, packet pm4Packet) error {
	const doorbellsPerProcess, gwsControlQueue = 1024, 1 << 12
	mqd, d := address(packet[3:]), doorbell(packet[2]>>2&(1<<26-1))
	c, readRegister, err := b.readMQD(mqd, packet[1])
	if err != nil {
		return err
	}
	// The driver clears the read pointer in a new queue's MQD, and only firmware sets it.
	wasMapped := readRegister.Swap(1) != 0
	q := b.saved[mqd]
	if q != nil && wasMapped {
		q.Ring, q.RingBytes = c.Ring, c.RingBytes
	} else {
		if q != nil {
			q.Remove()
		}
		c.WritePointer, c.Doorbell = address(packet[5:]), new(atomic.Uint64)
		c.ID, c.DoorbellID = uint32(d/2), uint32(d/2%doorbellsPerProcess)
		q = &userQueue{owner.device.NewQueue(c), owner}
		b.saved[mqd] = q
	}
	if b.queues[d] != nil {
		return errors.New("a run list has two queues with one doorbell")
	}
	b.queues[d] = q.Queue
	q.HasGWS = packet[1]&gwsControlQueue != 0
	q.Schedule()
	return nil
}

// readMQD describes a queue, whose engine is in the first word of its MAP_QUEUES. It
// also returns the MQD's copy of the read pointer register.
func (b *board) readMQD(mqd gpu.Address, selection uint32) (gpu.QueueConfig, *atomic.Uint32, error) {
	const firstLegacySDMA = 2
	engine, extended := int(selection>>26&7), selection>>2&3 != 0
	isCompute := engine == 0 && !extended
	readIndex := gpu.Address(sdmaRead)
	if isCompute {
		mqd, readIndex = mqd+hqdInMQD, hqdRead
	} else if !extended {
		engine -= firstLegacySDMA
	}
	if engine < 0 || engine >= len(b.chip.sdma) {
		return gpu.QueueConfig{}, nil, errors.New("a queue is for an engine that is not there")
	}
	words, err := readWords(b.kernel, mqd, hqdWords)
	if err != nil {
		return gpu.QueueConfig{}, nil, err
	}
	c := hqd(words).config()
	if !isCompute {
		c = sdmaRing(words).config()
		c.Engine, c.InboundOnly = engine, engine == 0 && b.model.SDMA0Inbound
	}
	read, err := wordAt(b.kernel, mqd+4*readIndex)
	return c, read.Word32(), err
}

// preemptAll takes every process's queues off the hardware.
func (b *board) preemptAll() {
	for d, q := range b.queues {
		if q.Kind != gpu.DriverSDMA {
			q.Preempt()
			delete(b.queues, d)
		}
	}
}

func (b *board) dropUnusedProcesses() {
	used := map[*process]bool{}
	for _, q := range b.saved {
		used[q.process] = true
	}
	for id, p := range b.processes {
		if !used[p] {
			p.device.Remove()
			delete(b.processes, id)
		}
	}
}
