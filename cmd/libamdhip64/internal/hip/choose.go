package hip

// demands are the properties that hipChooseDevice compares.
type demands [13]int

func (p *deviceProperties) demands() demands {
	return demands{
		int(p.major), int(p.minor), p.totalMemory, p.sharedPerBlock, int(p.maxThreadsPerBlock), p.constantMemory, int(p.units),
		int(p.maxThreadsPerUnit), int(p.memoryClockKHz), int(p.memoryBusWidth), int(p.registersPerBlock), p.maxSharedPerUnit, int(p.warpSize),
	}
}

func (d demands) metBy(offer demands) bool {
	for i := range d {
		if offer[i] < d[i] {
			return false
		}
	}
	return true
}

// As in HIP, it gives the first device that has at least what is wanted, and else 0.
func (*thread) hipChooseDeviceR0600(chosen *ordinal, wanted *deviceProperties) error {
	*chosen = 0
	for _, d := range devices {
		description, err := d.describe()
		if err != nil {
			return err
		}
		if wanted.demands().metBy(description.properties.demands()) {
			*chosen = d.index
			break
		}
	}
	return nil
}

func (t *thread) hipChooseDeviceR0000(chosen *ordinal, p *legacyProperties) error {
	return t.hipChooseDeviceR0600(chosen, &deviceProperties{
		major: p.major, minor: p.minor, totalMemory: p.totalMemory, sharedPerBlock: p.sharedPerBlock, maxThreadsPerBlock: p.maxThreadsPerBlock,
		constantMemory: p.constantMemory, units: p.units, maxThreadsPerUnit: p.maxThreadsPerUnit, memoryClockKHz: p.memoryClockKHz,
		memoryBusWidth: p.memoryBusWidth, registersPerBlock: p.registersPerBlock, maxSharedPerUnit: p.maxSharedPerUnit, warpSize: p.warpSize,
	})
}
