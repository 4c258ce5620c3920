package gpu

import (
	"fmt"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// The PM4 commands of ROCr's ExecutePM4 and InvalidateCodeCaches, from amd_gpu_pm4.h.
const (
	pm4Jump          = 0xc0023f00 // INDIRECT_BUFFER, 4 words
	pm4JumpValid     = 1 << 23
	pm4JumpRemaining = 10
	pm4NOP           = 0x10
	pm4AcquireMemory = 0x58
)

// cacheBits says where a cache request keeps the actions that are simulated.
type cacheBits struct{ invalidateCode, invalidateL2, writeBackL2 uint32 }

var (
	coherCntlBits = cacheBits{invalidateCode: 1 << 29, invalidateL2: 1 << 23, writeBackL2: 1 << 18} // gfx9
	gcrCntlBits   = cacheBits{invalidateCode: 3, invalidateL2: 1 << 14, writeBackL2: 1 << 15}       // from gfx10
)

func (d *Device) cacheRequest(control uint32, bits cacheBits) {
	if control&bits.writeBackL2 != 0 {
		d.l2.writeBack()
	}
	if control&bits.invalidateL2 != 0 {
		d.l2.invalidate()
	}
	if control&bits.invalidateCode != 0 {
		d.InvalidateCode()
	}
}

// executePM4 runs the buffer that a vendor packet jumps to.
func (a *aql) executePM4(p *packet) error {
	jump, buffer := le.Uint32(p.raw[4:]), Address(le.Uint64(p.raw[8:]))
	size, remaining := le.Uint32(p.raw[16:]), le.Uint32(p.raw[20:])
	if jump != pm4Jump || buffer%4 != 0 || size&pm4JumpValid == 0 || remaining != pm4JumpRemaining {
		return a.reject(errorVendor, "it is no jump to a PM4 buffer: %x", p.raw[4:24])
	}
	commands, err := a.readPM4(buffer, 4*uint64(size&0xfffff))
	if err != nil {
		return err
	}
	if a.engine.recorder.Logging() {
		a.log(p, fmt.Sprintf("buffer=%#x words=%s", buffer, hexWords(commands)))
	}

	acquireWords, controlWord, bits := 8, 7, gcrCntlBits
	if a.device.model.Generation == config.GFX9 {
		acquireWords, controlWord, bits = 7, 1, coherCntlBits
	}
	for len(commands) > 0 {
		header := le.Uint32(commands)
		opcode, words := header>>8&0xff, int(header>>16&0x3fff)+2
		switch {
		case header>>30 != 3 || 4*words > len(commands):
			return a.reject(errorVendor, "%#x is no PM4 header, or its command overruns the buffer", header)
		case opcode == pm4AcquireMemory && words != acquireWords:
			return a.reject(errorVendor, "ACQUIRE_MEM has %d words on %s, not %d", acquireWords, a.device.model.Target, words)
		case opcode == pm4AcquireMemory:
			a.fences = fences{}
			a.device.cacheRequest(le.Uint32(commands[4*controlWord:]), bits)
		case opcode != pm4NOP:
			return a.lack(errorVendor, "the simulator does not implement PM4 command %#x", opcode)
		}
		commands = commands[4*words:]
	}
	return nil
}

// readPM4 returns the bytes of a buffer, which are valid until the next call.
func (a *aql) readPM4(buffer Address, length uint64) ([]byte, error) {
	a.commands = a.commands[:0]
	for at, end := buffer, buffer+Address(length); at < end; {
		m, err := a.find(at, shader.Execute)
		if err != nil {
			return nil, err
		}
		if m.End < end && !m.Value.Fragment {
			return nil, notPresent(m.End)
		}
		a.commands = append(a.commands, m.Value.Host(at).Bytes(uint64(min(m.End, end)-at))...)
		at = m.End
	}
	return a.commands, nil
}

// hexWords formats 32-bit words for the log.
func hexWords(b []byte) string {
	var text []byte
	for ; len(b) >= 4; b = b[4:] {
		if text != nil {
			text = append(text, ',')
		}
		text = fmt.Appendf(text, "0x%08x", le.Uint32(b))
	}
	return string(text)
}
