package hip

import (
	"sort"
	"structs"
)

// functionAttributes is hipFuncAttributes.
type functionAttributes struct {
	_                                       structs.HostLayout
	binaryVersion, cacheMode                int32
	constantBytes, localBytes               int
	maxDynamicShared, maxThreads, registers int32
	sharedCarveout, ptxVersion              int32
	sharedBytes                             int
}

func (t *thread) hipFuncGetAttributes(out *functionAttributes, h handle) error {
	return t.withKernel(h, func(k *kernel) error {
		a, err := k.Attributes()
		if err != nil {
			return err
		}
		return k.device.index.tell(func(p *deviceProperties) {
			*out = functionAttributes{
				binaryVersion: 10*p.major + p.minor, ptxVersion: 10*p.major + p.minor,
				localBytes: a.PrivateMem, sharedBytes: a.SharedMem,
				maxDynamicShared: int32(a.MaxDynamicSharedMem), maxThreads: int32(a.MaxThreadsPerBlock), registers: int32(a.Registers),
			}
		})
	})
}

func (t *thread) hipFuncGetAttribute(value *int32, attribute uint32, h handle) error {
	if h == 0 {
		return errInvalidHandle
	}
	var a functionAttributes
	if err := t.hipFuncGetAttributes(&a, h); err != nil {
		return err
	}
	// In the order of hipFunction_attribute.
	values := [...]int32{
		a.maxThreads, int32(a.sharedBytes), int32(a.constantBytes), int32(a.localBytes), a.registers,
		a.ptxVersion, a.binaryVersion, a.cacheMode, a.maxDynamicShared, a.sharedCarveout,
	}
	if int(attribute) >= len(values) {
		return errInvalidValue
	}
	*value = values[attribute]
	return nil
}

// A launch may use all shared memory without asking, so this only checks.
func (t *thread) hipFuncSetAttribute(h handle, attribute uint32, value int32) error {
	const maxDynamicShared, sharedCarveout = 8, 9
	var a functionAttributes
	if err := t.hipFuncGetAttributes(&a, h); err != nil {
		return err
	}
	return require(attribute == maxDynamicShared && 0 <= value && value <= a.maxDynamicShared ||
		attribute == sharedCarveout && -1 <= value && value <= 100)
}

func (t *thread) hipFuncSetCacheConfig(h handle, config uint32) error {
	return t.withKernel(h, func(*kernel) error { return require(config <= lastCacheConfig) })
}

func (t *thread) hipFuncSetSharedMemConfig(h handle, config uint32) error {
	return t.withKernel(h, func(*kernel) error { return require(config <= lastBankConfig) })
}

func (t *thread) hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks *int32, h handle, blockSize int32, sharedBytes int) error {
	return t.withKernel(h, func(k *kernel) error {
		n, err := k.MaxActiveBlocks(int(blockSize), sharedBytes)
		*blocks = int32(n)
		return err
	})
}

func (t *thread) hipOccupancyMaxPotentialBlockSize(gridSize, blockSize *int32, h handle, sharedBytes int, limit int32) error {
	return t.withKernel(h, func(k *kernel) error {
		grid, block, err := k.MaxPotentialBlockSize(sharedBytes, int(limit))
		*gridSize, *blockSize = int32(grid), int32(block)
		return err
	})
}

// lastOccupancyFlag is about a cache mode that AMD's GPUs lack.
const lastOccupancyFlag = 1

func (t *thread) hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks *int32, h handle, blockSize int32, sharedBytes int, flags uint32) error {
	if flags > lastOccupancyFlag {
		return errInvalidValue
	}
	return t.hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, h, blockSize, sharedBytes)
}

func (t *thread) hipModuleOccupancyMaxPotentialBlockSizeWithFlags(gridSize, blockSize *int32, h handle, sharedBytes int, limit int32, flags uint32) error {
	if flags > lastOccupancyFlag {
		return errInvalidValue
	}
	return t.hipOccupancyMaxPotentialBlockSize(gridSize, blockSize, h, sharedBytes, limit)
}

// The answer is the most with which that many blocks still fit, or as many as do with none.
func (t *thread) hipOccupancyAvailableDynamicSMemPerBlock(bytes *int, h handle, blocks, blockSize int32) error {
	if blocks <= 0 || blockSize <= 0 {
		return errInvalidValue
	}
	return t.withKernel(h, func(k *kernel) error {
		a, err := k.Attributes()
		if err != nil {
			return err
		}
		most, err := k.MaxActiveBlocks(int(blockSize), 0)
		if err != nil || most == 0 {
			return errInvalidValue
		}
		*bytes = sort.Search(a.MaxDynamicSharedMem, func(shared int) bool {
			fit, _ := k.MaxActiveBlocks(int(blockSize), shared+1)
			return fit < min(int(blocks), most)
		})
		return nil
	})
}
