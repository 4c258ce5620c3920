package gpu

import (
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// The layout of ROCr's amd_queue_t.
const (
	queueType            = 0
	queueFeatures        = 4
	queueRing            = 8
	queueSlots           = 24
	queueCaps            = 40
	queueWriteIndex      = 56
	queueSharedAperture  = 64
	queuePrivateAperture = 68
	queueMaxCU           = 72
	queueMaxWave         = 76
	queueReadIndex       = 128
	queueReadIndexOffset = 136
	queueTmpring         = 140
	queueScratchResource = 144
	queueScratchBase     = 160
	queueScratchBytes    = 168
	queueScratchLane     = 176
	queueProperties      = 180
	queueScratchMaxUse   = 184
	queueInactiveSignal  = 192
	queueBytes           = 256
	// An amd_queue_v2_t goes on with a pair of indices for each XCC, of which the first is for the main scratch.
	queueScratchLastUse = 256
	lastUseBytes        = 16

	// Bits of caps, by which each side says that it knows of asynchronous scratch reclaim.
	firmwareReclaims = 1
	runtimeReclaims  = 2

	propertyPointer64   = 2
	propertyProfiling   = 8
	propertyScratchOnce = 16
)

// descriptor is a queue's amd_queue_t, in the runtime's memory.
type descriptor hostmem.Addr

func (d descriptor) u32(offset hostmem.Addr) uint32 {
	return (hostmem.Addr(d) + offset).Word32().Load()
}
func (d descriptor) u64(offset hostmem.Addr) uint64 {
	return (hostmem.Addr(d) + offset).Word64().Load()
}
func (d descriptor) properties() uint32      { return d.u32(queueProperties) }
func (d descriptor) inactiveSignal() Address { return Address(d.u64(queueInactiveSignal)) }

// descriptor finds the amd_queue_t as firmware does, from the read pointer.
func (a *aql) descriptor() (descriptor, error) {
	m, err := a.device.find(a.waves.Address, shader.Read)
	if err != nil {
		return 0, err
	}
	if m.End-a.waves.Address < queueBytes {
		return 0, notPresent(m.End)
	}
	return descriptor(m.Value.Host(a.waves.Address)), nil
}

func (a *aql) load() error {
	a.active = nil
	if !a.loaded && !a.device.holds(a.waves.Address, queueBytes) {
		a.violate(ruleDescriptor, "the read pointer %#x does not lie at offset %d of a mapped one", a.ReadPointer, queueReadIndex)
	}
	d, err := a.descriptor()
	if err != nil {
		return err
	}
	if a.device.model.ReclaimsScratch {
		a.scratch.reclaimable = (hostmem.Addr(d)+queueCaps).Word32().Or(firmwareReclaims)&runtimeReclaims != 0
	}
	a.copyScratch(d)
	if a.loaded {
		return nil
	}
	a.loaded = true
	a.checkDescriptor(d)
	index, err := a.loadPointer(a.ReadPointer)
	if err != nil {
		return err
	}
	a.rung, a.fetched, a.launched, a.retired, a.freed, a.announced = index, index, index, index, index, index
	if a.scheduled {
		return nil
	}
	// Packets may be published before the queue is created.
	written := d.u64(queueWriteIndex)
	for i := max(written, index); i-index < a.slots(); i++ {
		slot, err := a.ringAt(i * packetBytes)
		if err != nil {
			return err
		}
		if kind := packetType(slot.Word32().Load()); kind != typeInvalid {
			a.violate(ruleInvalidSlots, "slot %d has type %d", i%a.slots(), kind)
			break
		}
	}
	return nil
}

func (a *aql) checkDescriptor(d descriptor) {
	m := a.device.model
	for _, field := range []struct {
		name      string
		got, want uint64
	}{
		{"its address modulo 64", uint64(a.waves.Address % 64), 0},
		{"the write pointer's offset", uint64(a.WritePointer - a.waves.Address), queueWriteIndex},
		{"base_address", d.u64(queueRing), uint64(a.Ring)},
		{"size", uint64(d.u32(queueSlots)), a.slots()},
		{"caps, apart from the bits for scratch reclaim,", uint64(d.u32(queueCaps) &^ (firmwareReclaims | runtimeReclaims)), 0},
		{"group_segment_aperture_base_hi", uint64(d.u32(queueSharedAperture)), uint64(SharedAperture >> 32)},
		{"private_segment_aperture_base_hi", uint64(d.u32(queuePrivateAperture)), uint64(PrivateAperture >> 32)},
		{"max_cu_id", uint64(d.u32(queueMaxCU)), uint64(m.CUs - 1)},
		{"max_wave_id", uint64(d.u32(queueMaxWave)), uint64(m.WavesPerSIMD*m.SIMDsPerCU - 1)},
		{"read_dispatch_id_field_base_byte_offset", uint64(d.u32(queueReadIndexOffset)), queueReadIndex},
		{"the 64-bit pointer flag of queue_properties", uint64(d.properties() & propertyPointer64), propertyPointer64},
	} {
		if field.got != field.want {
			a.violate(ruleDescriptor, "%s is %#x, not %#x", field.name, field.got, field.want)
		}
	}
}

// logDescriptor writes the amd_queue_t as it is now, if its line has changed.
func (a *aql) logDescriptor() {
	d, err := a.descriptor()
	if err != nil {
		return
	}
	state := loggedDescriptor{readScratch(d), d.properties(), true}
	if state == a.scratch.logged {
		return
	}
	a.scratch.logged = state
	s := state.scratch
	a.engine.recorder.Logf("amd_queue queue=%d address=%#x type=%d features=%d ring=%#x size=%d caps=%#x "+
		"group_aperture_hi=%#x private_aperture_hi=%#x max_cu_id=%d max_wave_id=%d read_index_offset=%d "+
		"properties=%#x inactive_signal=%#x tmpring=%#x scratch_descriptor=%#x,%#x,%#x,%#x "+
		"scratch_address=%#x scratch_bytes=%#x scratch_lane_bytes=%d",
		a.ID, a.waves.Address, d.u32(queueType), d.u32(queueFeatures), d.u64(queueRing), d.u32(queueSlots), d.u32(queueCaps),
		d.u32(queueSharedAperture), d.u32(queuePrivateAperture), d.u32(queueMaxCU), d.u32(queueMaxWave), d.u32(queueReadIndexOffset),
		state.properties, d.inactiveSignal(), s.tmpring, s.resource[0], s.resource[1], s.resource[2], s.resource[3],
		s.base, d.u64(queueScratchBytes), s.laneBytes)
}

type loggedDescriptor struct {
	scratch    scratchFields
	properties uint32
	valid      bool
}
