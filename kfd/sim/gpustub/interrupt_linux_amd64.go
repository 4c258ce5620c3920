package gpustub

import (
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// The registers of the interrupt ring.
const (
	regIHControl    register = 0x1120
	regIHBase       register = 0x1121
	regIHWrite      register = 0x1124
	regIHReportHigh register = 0x1125
	regIHReportLow  register = 0x1126
)

// A clientID is the block that interrupts, and a sourceID its reason. The values are
// those of soc15_ih_clientid.h and soc15_int.h.
type (
	clientID uint8
	sourceID uint8
)

const (
	clientShader clientID = 0x0a
	clientCP     clientID = 0x14
	clientUTCL2  clientID = 0x1b

	sourcePageFault   sourceID = 0
	sourceEndOfPipe   sourceID = 181
	sourceBadPacket   sourceID = 183
	sourceSDMATrap    sourceID = 224
	sourceWaveMessage sourceID = 239

	// userVMID is one that KFD owns. The driver tells processes apart by their PASID.
	userVMID = 8
)

// interrupts carries the interrupts of one address space to the guest. It implements
// [gpu.Driver], and encodes what the kernel's kfd_int_process_v9.c and v10.c decode.
type interrupts struct {
	board *board
	pasid pasid
}

func (i interrupts) Signal(q *gpu.Queue, eventID uint32) bool {
	if q.Kind == gpu.AQL {
		i.send(clientCP, sourceEndOfPipe, 0, uint64(eventID))
	} else {
		i.send(i.board.chip.sdma[q.Engine].client, sourceSDMATrap, 0, uint64(eventID))
	}
	return false
}

func (i interrupts) WaveMessage(_ *gpu.Queue, data uint32, privileged bool) bool {
	// Each generation has its own places for the data and for "sent by an instruction".
	context, fromHandler := uint64(data&0xfff|data&0xf000<<16|1<<26)|uint64(data>>16)<<32, uint64(1<<13)
	if i.board.model.Generation >= config.GFX10 {
		context, fromHandler = uint64(data&(1<<23-1))|1<<(32+6), 1<<24
	}
	if privileged {
		context |= fromHandler
	}
	i.send(clientShader, sourceWaveMessage, 0, context)
	return false
}

func (i interrupts) Exception(q *gpu.Queue, code uint32) {
	i.send(clientCP, sourceBadPacket, 0, uint64(code<<10|q.DoorbellID))
}

func (i interrupts) PageFault(f *gpu.Fault) { i.reportFault(f, false) }

func (i interrupts) reportFault(f *gpu.Fault, willRetry bool) {
	const notPresent, unreadable, unwritable = 0x08, 0x10, 0x20
	const write, retry = 0x20 << 32, 0x80 << 32
	reason, context := uint8(unreadable), uint64(f.Address)/gpu.PageBytes%(1<<36)
	switch f.Cause {
	case gpu.NotPresent:
		reason = notPresent
	case gpu.ReadOnly:
		reason = unwritable
	}
	if f.Write {
		context |= write
	}
	if willRetry {
		context |= retry
	}
	i.send(clientUTCL2, sourcePageFault, reason, context)
}

// Hang leaves the engine stopped, with the violation that says why. The driver would
// need the blocks that the stub lacks to reset the GPU.
func (interrupts) Hang() {}

// TrapHandler is that of the driver's address space, in which no kernel runs.
func (interrupts) TrapHandler() (code, data gpu.Address) { return 0, 0 }

// send appends an entry to the interrupt ring, and raises the MSI.
func (i interrupts) send(client clientID, source sourceID, ring uint8, context uint64) {
	const entryBytes, enabled = 32, 1
	b := i.board
	control, position := b.registers[regIHControl], b.registers[regIHWrite]
	slot := b.bus(busAddress(pair(b.readRegisters(regIHBase, 2)))<<8+busAddress(position), entryBytes)
	report := b.bus(busAddress(b.registers[regIHReportHigh])<<32|busAddress(b.registers[regIHReportLow]), 4)
	if control&enabled == 0 || slot == nil || report == nil || b.msi == nil {
		return
	}
	var vmid uint8
	if i.pasid != 0 {
		vmid = userVMID
	}
	put(slot, 0, uint8(client), uint8(source), ring, vmid)
	le.PutUint64(slot[4:], b.engine.Clock()%(1<<48))
	put(slot, 12, uint32(i.pasid), uint32(context), uint32(context>>32), 0, 0)

	position = uint32(uint64(position+entryBytes) % (4 << (control >> 1 & 31)))
	b.registers[regIHWrite] = position
	hostmem.Of(report).Word32().Store(position)
	_, err := b.msi.Write(le.AppendUint64(nil, 1))
	b.check(err)
}
