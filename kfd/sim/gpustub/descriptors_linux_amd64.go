package gpustub

import "github.com/rocgo/rocgo/kfd/sim/internal/gpu"

// An hqd is a hardware queue descriptor: the registers from CP_MQD_BASE_ADDR on, or
// their copy within an MQD (v9_structs.h).
type hqd []uint32

const (
	hqdActive     = 2
	hqdRing       = 8
	hqdRead       = 10
	hqdReadReport = 11
	hqdDoorbell   = 15
	hqdControl    = 17
	hqdWords      = 18

	hqdInMQD gpu.Address = 128 * 4
)

func (h hqd) doorbell() doorbell { return doorbell(h[hqdDoorbell] >> 2 & (1<<26 - 1)) }

func (h hqd) config() gpu.QueueConfig {
	return gpu.QueueConfig{
		Kind: gpu.AQL, Active: true,
		Ring: address(h[hqdRing:]) << 8, RingBytes: 8 << (h[hqdControl] & 31), ReadPointer: address(h[hqdReadReport:]),
	}
}

// An sdmaRing is the registers from SDMAn_GFX_RB_CNTL on, or the start of an SDMA MQD.
type sdmaRing []uint32

const (
	sdmaControl        = 0
	sdmaBase           = 1
	sdmaRead           = 3
	sdmaReadReportHigh = 8
	sdmaReadReportLow  = 9
	sdmaWords          = 10
)

func (r sdmaRing) config() gpu.QueueConfig {
	return gpu.QueueConfig{
		Kind: gpu.SDMA, Active: true,
		Ring: address(r[sdmaBase:]) << 8, RingBytes: 4 << (r[sdmaControl] >> 1 & 31),
		ReadPointer: gpu.Address(r[sdmaReadReportHigh])<<32 | gpu.Address(r[sdmaReadReportLow]),
	}
}
