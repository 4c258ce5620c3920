package hsa

// Occupancy is how much of a kernel the GPU holds at once.
type Occupancy struct {
	// Units is the number of processors that workgroups are given to: compute
	// units, or pairs of them for a kernel compiled for that mode.
	Units uint32
	// Items is the number of work-items that one unit has registers for.
	Items uint32
	// Groups is the number of workgroups that fit on one unit.
	Groups uint32
}

// Occupancy applies the limits of registers, wave slots and LDS to workgroups of
// groupSize work-items, at least 1.
func (k *Kernel) Occupancy(groupSize, dynamicLDS uint32) Occupancy {
	node, t, info := k.Agent().node, &k.Agent().traits, k.info
	units, simds, lds := node.ComputeUnits(), node.SIMDPerCU, uint64(node.LDSBytes)
	if t.pairedCUs && info.WGPMode {
		units, simds, lds = units/2, simds*2, lds*2
	}
	vgprs, granule := t.vgprs, t.vgprGranule
	if info.WaveSize > node.WaveSize {
		vgprs, granule = vgprs/2, granule/2
	}
	waves := uint64(t.wavesPerSIMD)
	if info.VGPRs > 0 {
		waves = min(waves, uint64(vgprs)/alignUp(uint64(info.VGPRs), uint64(granule)))
	}
	if info.SGPRs > 0 && t.sgprs > 0 {
		const sgprGranule = 16
		waves = min(waves, uint64(t.sgprs)/alignUp(uint64(info.SGPRs), sgprGranule))
	}
	items := waves * uint64(simds) * uint64(info.WaveSize)
	groups := items / alignUp(uint64(groupSize), uint64(info.WaveSize))
	if used := uint64(info.LDSSize) + uint64(dynamicLDS); used > uint64(node.LDSBytes) {
		groups = 0
	} else if used > 0 {
		groups = min(groups, lds/used)
	}
	return Occupancy{Units: units, Items: uint32(items), Groups: uint32(groups)}
}

// Registers returns the number of 32-bit vector registers of a compute unit, over all lanes.
func (a *Agent) Registers() uint32 { return a.traits.vgprs * a.node.SIMDPerCU * a.node.WaveSize }
