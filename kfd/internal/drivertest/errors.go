package drivertest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"runtime"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// requestCases show how the driver reads a request number (kfd_ioctl).
var requestCases = []testCase{
	{name: "a struct of no bytes is left alone", run: versionOfSize(0), want: "ok [aaaaaaaa aaaaaaaa aaaaaaaa aaaaaaaa]"},
	{name: "a short struct gets what fits", run: versionOfSize(4), want: "ok [1 aaaaaaaa aaaaaaaa aaaaaaaa]"},
	{name: "a long struct is filled with zeros", run: versionOfSize(16), want: "ok [1 minor 0 0]"},
	{name: "the direction is ignored", run: versionBy(uapi.AMDKFD_IOC_GET_VERSION ^ uapi.IOC_IN ^ uapi.IOC_OUT), want: "ok 1"},
	{name: "the type is ignored", run: versionBy(uapi.AMDKFD_IOC_GET_VERSION ^ ('K'^'X')<<8), want: "ok 1"},
	{name: "no struct", want: "EFAULT", run: func(s *session) string { return s.call(uapi.AMDKFD_IOC_GET_VERSION, nil) }},
	{name: "unknown commands", want: "ENOTTY; ENOTTY", run: func(s *session) string {
		const base = uapi.AMDKFD_IOC_GET_VERSION &^ uapi.IOC_NRMASK
		return seq(s.call(base, make([]byte, 8)), s.call(base|0xff, make([]byte, 8)))
	}},
	{name: "clocks of no GPU", want: "ok gpu=0 cpu=true system=true hz=1000000000", run: func(s *session) string {
		a := uapi.GetClockCountersArgs{GPUID: s.absent}
		result := s.call(uapi.AMDKFD_IOC_GET_CLOCK_COUNTERS, uapi.Bytes(&a))
		return fmt.Sprintf("%s gpu=%d cpu=%t system=%t hz=%d", result, a.GPUClockCounter, a.CPUClockCounter > 0, a.SystemClockCounter > 0, a.SystemClockFreq)
	}},
	{
		name: "apertures count the GPUs, up to room for every node", want: "ok true; ok true; EINVAL false",
		needs: kfd.FeatureRuntimeEnable, old: "ok true; ok true",
		run: func(s *session) string {
			counts := seq(s.apertures(0), s.apertures(s.nodes))
			if !s.version.Has(kfd.FeatureRuntimeEnable) {
				return counts // only some point releases of Linux 6.1 have the bound
			}
			return seq(counts, s.apertures(s.nodes+1))
		},
	},
}

func versionOfSize(size kfd.Request) func(*session) string {
	return func(s *session) string {
		arg := bytes.Repeat([]byte{0xaa}, 16)
		result := s.call(uapi.AMDKFD_IOC_GET_VERSION&^(uapi.IOC_SIZEMASK<<uapi.IOC_SIZESHIFT)|size<<uapi.IOC_SIZESHIFT, arg)
		var words [4]string
		for i := range words {
			word := binary.NativeEndian.Uint32(arg[4*i:])
			words[i] = fmt.Sprintf("%x", word)
			if i == 1 && word == s.version.Minor {
				words[i] = "minor"
			}
		}
		return fmt.Sprint(result, " ", words)
	}
}

func versionBy(request kfd.Request) func(*session) string {
	return func(s *session) string {
		var a uapi.GetVersionArgs
		result := s.call(request, uapi.Bytes(&a))
		return fmt.Sprint(result, " ", a.MajorVersion)
	}
}

func (s *session) apertures(room uint32) string {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	a := uapi.GetProcessAperturesNewArgs{AperturesPtr: pin(&pinner, make([]uapi.ProcessDeviceApertures, room)), NumOfNodes: room}
	result := s.call(uapi.AMDKFD_IOC_GET_PROCESS_APERTURES_NEW, uapi.Bytes(&a))
	return fmt.Sprint(result, " ", a.NumOfNodes == s.gpus)
}

// deviceCases name a GPU, an allocation or a queue that does not exist.
var deviceCases = []testCase{
	{name: "allocate on no GPU", want: "EINVAL; EINVAL; EINVAL", run: func(s *session) string {
		alloc := func(kind uint32) string {
			a := uapi.AllocMemoryOfGPUArgs{VAAddr: someAddress, Size: 4096, MmapOffset: someAddress, GPUID: s.absent, Flags: kind}
			return s.call(uapi.AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, uapi.Bytes(&a))
		}
		return seq(alloc(uapi.KFD_IOC_ALLOC_MEM_FLAGS_VRAM), alloc(uapi.KFD_IOC_ALLOC_MEM_FLAGS_GTT), alloc(uapi.KFD_IOC_ALLOC_MEM_FLAGS_USERPTR))
	}},
	{name: "map and unmap memory of no GPU", want: "EINVAL; EINVAL", run: func(s *session) string {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		a := uapi.MapMemoryToGPUArgs{Handle: uint64(s.absent) << 32, DeviceIDsArrayPtr: pin(&pinner, []uint32{s.absent}), NDevices: 1}
		return seq(s.call(uapi.AMDKFD_IOC_MAP_MEMORY_TO_GPU, uapi.Bytes(&a)), s.call(uapi.AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU, uapi.Bytes(&a)))
	}},
	{name: "map with a null list of GPUs", want: "EFAULT", run: func(s *session) string {
		return s.call(uapi.AMDKFD_IOC_MAP_MEMORY_TO_GPU, uapi.Bytes(&uapi.MapMemoryToGPUArgs{NDevices: 1}))
	}},
	{name: "queue on no GPU", run: createQueue(uapi.KFD_IOC_QUEUE_TYPE_COMPUTE_AQL, 4096, 7), want: "EINVAL ring=4096"},
	{name: "queue of an unknown type", run: createQueue(99, 4096, 7), want: "ENOTSUPP ring=4096"},
	{
		name: "queue on a chosen engine", run: createQueue(uapi.KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID, 4096, 7),
		want: "EINVAL ring=4096", needs: kfd.FeatureSDMAEngine, old: "ENOTSUPP ring=4096",
	},
	// The unknown type tells these two refusals from that of the GPU.
	{name: "a ring that is no power of two", run: createQueue(99, 3000, 7), want: "EINVAL ring=3000"},
	{name: "priority 16", run: createQueue(99, 4096, 16), want: "EINVAL ring=4096"},
	{name: "a small ring is raised", run: createQueue(uapi.KFD_IOC_QUEUE_TYPE_COMPUTE_AQL, 64, 7), want: "EINVAL ring=1024"},

	{name: "zeros to DESTROY_QUEUE", run: zeros(uapi.AMDKFD_IOC_DESTROY_QUEUE), want: "EINVAL"},
	{name: "zeros to UPDATE_QUEUE", run: zeros(uapi.AMDKFD_IOC_UPDATE_QUEUE), want: "EFAULT"},
	{name: "zeros to SET_CU_MASK", run: zeros(uapi.AMDKFD_IOC_SET_CU_MASK), want: "EINVAL"},
	{name: "zeros to GET_QUEUE_WAVE_STATE", run: zeros(uapi.AMDKFD_IOC_GET_QUEUE_WAVE_STATE), want: "EFAULT"},
	{name: "zeros to ALLOC_QUEUE_GWS", run: zeros(uapi.AMDKFD_IOC_ALLOC_QUEUE_GWS), want: "EINVAL"},
	{name: "zeros to SET_MEMORY_POLICY", run: zeros(uapi.AMDKFD_IOC_SET_MEMORY_POLICY), want: "EINVAL"},
	{name: "zeros to SET_SCRATCH_BACKING_VA", run: zeros(uapi.AMDKFD_IOC_SET_SCRATCH_BACKING_VA), want: "EINVAL"},
	{name: "zeros to GET_TILE_CONFIG", run: zeros(uapi.AMDKFD_IOC_GET_TILE_CONFIG), want: "EINVAL"},
	{name: "zeros to SET_TRAP_HANDLER", run: zeros(uapi.AMDKFD_IOC_SET_TRAP_HANDLER), want: "EINVAL"},
	{name: "zeros to ACQUIRE_VM", run: zeros(uapi.AMDKFD_IOC_ACQUIRE_VM), want: "EINVAL"},
	{name: "zeros to FREE_MEMORY_OF_GPU", run: zeros(uapi.AMDKFD_IOC_FREE_MEMORY_OF_GPU), want: "EINVAL"},
	{name: "zeros to IMPORT_DMABUF", run: zeros(uapi.AMDKFD_IOC_IMPORT_DMABUF), want: "EINVAL"},
	{name: "zeros to DBG_REGISTER", run: zeros(uapi.AMDKFD_IOC_DBG_REGISTER_DEPRECATED), want: "EPERM"},
	{name: "zeros to AVAILABLE_MEMORY", run: zeros(uapi.AMDKFD_IOC_AVAILABLE_MEMORY), want: "EINVAL", needs: kfd.FeatureAvailableMemory, old: "ENOTTY"},
	{name: "zeros to EXPORT_DMABUF", run: zeros(uapi.AMDKFD_IOC_EXPORT_DMABUF), want: "EINVAL", needs: kfd.FeatureExportDMABuf, old: "ENOTTY"},

	{name: "mmap doorbells and registers of no GPU", want: "ENODEV; ENODEV", run: func(s *session) string {
		gpu := uint64(s.absent) << uapi.KFD_MMAP_GPU_ID_SHIFT
		return seq(s.tryMmap(8192, uapi.KFD_MMAP_TYPE_DOORBELL|gpu), s.tryMmap(uint64(os.Getpagesize()), uapi.KFD_MMAP_TYPE_MMIO|gpu))
	}},
}

// someAddress is in user space, which is all that the driver checks at first.
const someAddress = 0x10000000

func zeros(request kfd.Request) func(*session) string {
	return func(s *session) string {
		return s.call(request, make([]byte, uapi.ArgumentSize(request)))
	}
}

func createQueue(queueType, ringSize, priority uint32) func(*session) string {
	return func(s *session) string {
		a := uapi.CreateQueueArgs{
			GPUID: s.absent, QueueType: queueType, QueuePercentage: 100, QueuePriority: priority,
			RingBaseAddress: someAddress, RingSize: ringSize, ReadPointerAddress: someAddress, WritePointerAddress: someAddress,
		}
		result := s.call(uapi.AMDKFD_IOC_CREATE_QUEUE, uapi.Bytes(&a))
		return fmt.Sprintf("%s ring=%d", result, a.RingSize)
	}
}

// processCases show that the state belongs to the process, not the descriptor.
var processCases = []testCase{
	{name: "an event outlives its descriptor", want: "ok; fired; true", run: func(s *session) string {
		id := s.signal(manual)
		set := s.set(id)
		s.reopen()
		return seq(set, s.poll(id), fmt.Sprint(s.signal(manual) == id+1))
	}},
	{
		name: "the runtime is enabled once", want: "ok; EBUSY; EBUSY; ok; ok",
		needs: kfd.FeatureRuntimeEnable, old: "ENOTTY; ENOTTY; ENOTTY; ENOTTY; ENOTTY",
		run: func(s *session) string {
			enable := func(mode uint32) string {
				return s.call(uapi.AMDKFD_IOC_RUNTIME_ENABLE, uapi.Bytes(&uapi.RuntimeEnableArgs{ModeMask: mode}))
			}
			twice := seq(enable(1), enable(1))
			s.reopen()
			return seq(twice, enable(1), enable(0), enable(0))
		},
	},
}

func (s *session) reopen() {
	s.must(s.driver.Close(s.fd))
	s.fd = s.open()
}
