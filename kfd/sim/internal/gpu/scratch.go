package gpu

import (
	"math"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// What firmware writes to the inactive signal, from ROCr's DynamicQueueEventsHandler.
const (
	needScratchWave64 = 0x1
	needScratchWave32 = 0x400
	reclaimScratch    = 0x200
	// queueDrained is unknown to ROCr, which clears it. AMD's emulator writes it.
	queueDrained = 0x10
)

// scratchFields are the words of an amd_queue_t that describe its scratch.
type scratchFields struct {
	tmpring   uint32
	resource  [4]uint32
	base      Address
	laneBytes uint32 // for a wave of 64
}

func readScratch(d descriptor) scratchFields {
	const r = queueScratchResource
	return scratchFields{
		tmpring:   d.u32(queueTmpring),
		resource:  [4]uint32{d.u32(r), d.u32(r + 4), d.u32(r + 8), d.u32(r + 12)},
		base:      Address(d.u64(queueScratchBase)),
		laneBytes: d.u32(queueScratchLane),
	}
}

// scratchState is firmware's copy of the scratch fields, and its side of the
// handshake by which the runtime changes them.
type scratchState struct {
	fields   scratchFields
	once     bool   // the runtime wants the memory back after one dispatch
	usedOnce bool   // and that dispatch has been launched
	asked    uint64 // the value in the inactive signal, while the queue is stalled
	answered bool   // the copy is the answer to the stall of the next packet
	repeated bool   // that stall has been made a second time
	logged   loggedDescriptor

	// With asynchronous reclaim, as ROCr's AsyncReclaimMainScratch describes it, the runtime names
	// the last packet that may use the memory, and frees that once the read index has passed it.
	reclaimable bool
	maxUse      uint64
}

func (a *aql) copyScratch(d descriptor) {
	m, s := a.device.model, readScratch(d)
	a.scratch.fields, a.scratch.once = s, d.properties()&propertyScratchOnce != 0
	a.scratch.maxUse = math.MaxUint64
	if a.scratch.reclaimable {
		a.scratch.maxUse = d.u64(queueScratchMaxUse)
	}
	// WAVES counts for one XCC up to gfx10, and for one shader engine after.
	groups := m.XCCs
	if m.Generation >= config.GFX11 {
		groups = m.ShaderEngines
	}
	a.waves.Scratch = shader.Scratch{
		Base:       s.base,
		WaveBytes:  s.tmpring >> 12 & (1<<m.WaveSizeBits - 1) * m.ScratchGranule,
		Waves:      s.tmpring & 0xfff * groups,
		Descriptor: s.resource,
	}
}

func (a *aql) scratchEnd() Address {
	s := &a.waves.Scratch
	return s.Base + Address(s.Waves)*Address(s.WaveBytes)
}

// resumeScratch carries the handshake on, and reports whether packets may launch.
func (a *aql) resumeScratch() (bool, error) {
	s := &a.scratch
	if s.usedOnce && a.drained() {
		s.usedOnce = false
		return false, a.askScratch(reclaimScratch)
	}
	if s.asked == 0 {
		return true, nil
	}
	inactive, err := a.inactiveSignal()
	if inactive.address == 0 || inactive.value().Load() != 0 {
		return false, err
	}
	d, err := a.descriptor()
	if err != nil || s.asked == reclaimScratch && d.properties()&propertyScratchOnce != 0 {
		return false, err
	}
	if a.engine.config.Quirks && s.asked != reclaimScratch && !s.repeated {
		s.repeated = true
		return false, a.askScratch(s.asked)
	}
	s.repeated = false
	a.copyScratch(d)
	s.answered, s.asked = s.asked != reclaimScratch, 0
	return true, nil
}

func (a *aql) askScratch(value uint64) error {
	active := a.active
	err := a.freeSlots(true)
	a.active = active
	if err != nil {
		return err
	}
	a.scratch.asked = value
	hasSignal, err := a.setInactive(value)
	if err == nil && !hasSignal {
		a.violate(ruleScratch, "the queue has too little, and no inactive signal by which to ask for more")
	}
	return err
}

// claimScratch reports whether the queue's scratch will do for a dispatch. If not
// it stalls the queue, after the earlier packets are complete: ROCr's handler
// frees the old memory at once.
func (a *aql) claimScratch(p *packet, lanes uint64) (bool, error) {
	d, err := a.descriptor()
	if err != nil {
		return false, err
	}
	state, have := &a.scratch, &a.waves.Scratch
	reclaimed := p.index > state.maxUse
	if live := readScratch(d); !reclaimed && (live.tmpring != state.fields.tmpring || live.base != state.fields.base) {
		a.violate(ruleScratchChange, "firmware has tmpring %#x at %#x, and memory %#x at %#x",
			state.fields.tmpring, state.fields.base, live.tmpring, live.base)
	}
	need := uint64(p.raw.privateBytes()) * lanes
	if waveBytes := min(uint64(have.WaveBytes), uint64(state.fields.laneBytes)*64); reclaimed || have.Waves == 0 || waveBytes < need {
		switch {
		case state.answered:
			a.violate(ruleScratch, "a wave needs %d bytes, and the answer to the stall gives %d to each of %d", need, waveBytes, have.Waves)
			return false, a.stop(errorMemory)
		case !a.drained():
			return false, nil
		case lanes == 32:
			return false, a.askScratch(needScratchWave32)
		}
		return false, a.askScratch(needScratchWave64)
	}
	if !a.checkScratch((p.raw.groupItems() + lanes - 1) / lanes) {
		return false, a.stop(errorMemory)
	}
	a.checkScratchIsOwn()
	state.answered, state.usedOnce = false, state.once
	return true, a.noteScratchUse(p.index)
}

// noteScratchUse tells a runtime that reclaims scratch which packet is the last to use it.
func (a *aql) noteScratchUse(index uint64) error {
	for xcc := Address(0); a.scratch.reclaimable && xcc < Address(a.device.model.XCCs); xcc++ {
		word := a.waves.Address + queueScratchLastUse + lastUseBytes*xcc
		m, err := a.device.find(word, shader.Write)
		if err != nil {
			return err
		}
		m.Value.Host(word).Word64().Store(index)
	}
	return nil
}

// checkScratch reports whether a group of some waves can ever run.
func (a *aql) checkScratch(groupWaves uint64) bool {
	m, s, have := a.device.model, &a.scratch.fields, &a.waves.Scratch
	bytes, waves, most := uint64(a.scratchEnd()-s.base), s.tmpring&0xfff, m.CUs*config.ScratchSlotsPerCU
	switch {
	case uint64(have.Waves) < groupWaves:
		a.violate(ruleScratch, "a group has %d waves, and scratch %d slots", groupWaves, have.Waves)
		return false
	case bytes > 0 && !a.device.holds(s.base, bytes):
		a.violate(ruleScratch, "%d waves of %d bytes overrun the allocation at %#x", have.Waves, have.WaveBytes, s.base)
	case uint64(s.resource[2]) < bytes/uint64(m.XCCs):
		a.violate(ruleScratch, "%d waves of %d bytes overrun the %d bytes for each XCC that the buffer descriptor gives",
			have.Waves, have.WaveBytes, s.resource[2])
	case s.resource[0] != uint32(s.base) || s.resource[1] != uint32(s.base>>32)|m.ScratchSwizzle || s.resource[3] != m.ScratchFormat:
		a.violate(ruleScratch, "the buffer descriptor %#x does not describe scratch at %#x on %s", s.resource, s.base, m.Target)
	case waves > most:
		a.violate(ruleScratch, "tmpring counts %d waves, and the GPU has slots for %d", waves, most)
	case m.Generation < config.GFX11 && waves < most && waves%(m.ShaderEngines/m.XCCs) != 0:
		a.violate(ruleScratch, "%d waves do not divide among %d shader engines", waves, m.ShaderEngines/m.XCCs)
	}
	return true
}

// checkScratchIsOwn looks only at kernels that run: an idle queue may still describe
// memory that has been taken back from it.
func (a *aql) checkScratchIsOwn() {
	base := a.waves.Scratch.Base
	if m := a.device.space.Find(base); m != nil && m.Value.Place != LocalVRAM {
		a.violate(ruleScratchOwn, "that at %#x is not in this GPU's VRAM", base)
	}
	for _, q := range a.engine.queues {
		other, isAQL := q.processor.(*aql)
		if !isAQL || other == a || q.device != a.device || base >= other.scratchEnd() || other.waves.Scratch.Base >= a.scratchEnd() {
			continue
		}
		for i := other.retired; i < other.launched; i++ {
			if p := other.at(i); p.dispatch != nil && p.raw.privateBytes() > 0 {
				a.violate(ruleScratchOwn, "a kernel of %v is using that at %#x", q, base)
			}
		}
	}
}
