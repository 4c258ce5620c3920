package gpustub

import (
	"errors"
	"fmt"

	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
)

// A pm4Op is the opcode of a packet that the driver sends to the command processor.
// The layouts are those of the kernel's soc15d.h and kfd_pm4_headers_ai.h.
type pm4Op uint8

const (
	pm4NOP            pm4Op = 0x10
	pm4WriteData      pm4Op = 0x37
	pm4WaitRegister   pm4Op = 0x3c
	pm4IndirectBuffer pm4Op = 0x3f
	pm4CopyData       pm4Op = 0x40
	pm4ReleaseMemory  pm4Op = 0x49
	pm4SetRegister    pm4Op = 0x79
	pm4InvalidateTLBs pm4Op = 0x98
	pm4SetResources   pm4Op = 0xa0
	pm4MapProcess     pm4Op = 0xa1
	pm4MapQueues      pm4Op = 0xa2
	pm4UnmapQueues    pm4Op = 0xa3
	pm4QueryStatus    pm4Op = 0xa4
	pm4RunList        pm4Op = 0xa5
)

// pm4LeastWords has the length of each packet whose body is read.
var pm4LeastWords = map[pm4Op]int{
	pm4IndirectBuffer: 4, pm4ReleaseMemory: 7,
	pm4WriteData: 5, pm4CopyData: 6, pm4SetRegister: 3, pm4MapProcess: 10, pm4MapQueues: 7, pm4QueryStatus: 7, pm4RunList: 4,
}

type pm4Packet []uint32

func (p pm4Packet) op() pm4Op { return pm4Op(p[0] >> 8) }

// splitPM4 cuts words into packets.
func splitPM4(words []uint32) ([]pm4Packet, error) {
	var packets []pm4Packet
	for len(words) > 0 {
		length := int((words[0]>>16+1)&0x3fff) + 1 // The largest count stands for no body.
		if length > len(words) || length < pm4LeastWords[pm4Packet(words).op()] {
			return nil, fmt.Errorf("the PM4 packet with the header %#x is cut short", words[0])
		}
		packets, words = append(packets, words[:length]), words[length:]
	}
	return packets, nil
}

// A pm4Ring is one of the driver's own queues: the KIQ, through which it reaches registers
// and starts other rings, the HIQ, which feeds the scheduler, or a ring for graphics,
// which it only tests.
type pm4Ring struct {
	board *board
	gpu.QueueConfig
	read      uint64 // in words, within the ring
	selection uint32 // the first word of the MAP_QUEUES that started it, or zero
}

func (b *board) startPM4Ring(h hqd, selection uint32) {
	b.pm4Rings[h.doorbell()] = &pm4Ring{board: b, QueueConfig: h.config(), selection: selection}
}

func (r *pm4Ring) isGraphics() bool { return r.selection>>26&7 == 4 }
func (r *pm4Ring) pipe() uint8      { return uint8(r.selection >> 16 & 3) }

// run executes the ring up to a write pointer, which counts words.
func (r *pm4Ring) run(written uint64) error {
	kernel, length := r.board.kernel, r.RingBytes/4
	var words []uint32
	for ; r.read != written%length; r.read = (r.read + 1) % length {
		word, err := wordAt(kernel, r.Ring+gpu.Address(4*r.read))
		if err != nil {
			return err
		}
		words = append(words, word.Word32().Load())
	}
	if err := writeWords(kernel, r.ReadPointer, uint32(r.read)); err != nil {
		return err
	}
	return r.execute(words, false)
}

func (r *pm4Ring) execute(words []uint32, indirect bool) error {
	packets, err := splitPM4(words)
	for i := 0; i < len(packets) && err == nil; i++ {
		err = r.executePacket(packets[i], indirect)
	}
	return err
}

func (r *pm4Ring) executePacket(p pm4Packet, indirect bool) error {
	const firstUserConfig, fromClock = 0xc000, 9
	b := r.board
	switch p.op() {
	case pm4NOP, pm4InvalidateTLBs, pm4SetResources:
	case pm4WaitRegister: // for an invalidation, which is complete
	case pm4SetRegister:
		b.writeRegister(firstUserConfig+register(p[1]), p[2])
	case pm4WriteData:
		if toMemory := p[1]>>8&15 != 0; toMemory {
			return writeWords(b.kernel, address(p[2:]), p[4:]...)
		}
		b.writeRegister(register(p[2]), p[4])
	case pm4CopyData:
		if p[1]&15 == fromClock {
			now := b.engine.Clock()
			return writeWords(b.kernel, address(p[4:]), uint32(now), uint32(now>>32))
		}
		return writeWords(b.kernel, address(p[4:]), b.readRegister(register(p[2])))
	case pm4IndirectBuffer:
		if indirect {
			return errors.New("an indirect buffer leads to another")
		}
		words, err := readWords(b.kernel, address(p[1:])&^3, p[3]&0xfffff)
		if err != nil {
			return err
		}
		return r.execute(words, true)
	case pm4ReleaseMemory:
		if err := writeWords(b.kernel, address(p[3:]), p[5]); err != nil {
			return err
		}
		interrupts{board: b}.send(clientCP, sourceEndOfPipe, r.pipe(), 0)
	case pm4MapQueues:
		h, err := readWords(b.kernel, address(p[3:])+hqdInMQD, hqdWords)
		if err != nil {
			return err
		}
		b.startPM4Ring(h, p[1])
	case pm4RunList:
		return b.mapRunList(address(p[1:]), p[3]&0xfffff)
	case pm4UnmapQueues:
		b.preemptAll()
	case pm4QueryStatus:
		return writeWords(b.kernel, address(p[3:]), p[5], p[6])
	default:
		if !r.isGraphics() { // The rest sets up state for drawing.
			return fmt.Errorf("the PM4 packet %#x is unknown", []uint32(p))
		}
	}
	return nil
}
