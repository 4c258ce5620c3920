package kfd

import (
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

func expectEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func expectErrno(t *testing.T, err error, errno syscall.Errno) {
	t.Helper()
	if _, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, errno) {
		t.Errorf("the error is %v, want an *Error with %q", err, errno)
	}
}

func TestAcquireGPU(t *testing.T) {
	f := newFake(t, 17)
	p, err := newProcess(f)
	must(t, err)
	f.expect(t, "open version")
	n, acquire := nodeOf(t, p, 2), record[uapi.AcquireVMArgs](f, uapi.AMDKFD_IOC_ACQUIRE_VM)
	f.fail["acquire"], f.fail["policy"] = []error{syscall.ENOMEM}, []error{syscall.ESRCH}

	_, err = p.AcquireGPU(n)
	expectErrno(t, err, syscall.ENOMEM)
	f.expect(t, "/dev/dri/renderD130 apertures apertures acquire close")

	// Once the kernel has the render node, it takes no other.
	_, err = p.AcquireGPU(n)
	expectErrno(t, err, syscall.ESRCH)
	f.expect(t, "/dev/dri/renderD130 acquire policy")
	g, err := p.AcquireGPU(n)
	must(t, err)
	again, err := p.AcquireGPU(nodeOf(t, p, 2))
	must(t, err)
	f.expect(t, "policy")

	expectEqual(t, again, g)
	expectEqual(t, *acquire, uapi.AcquireVMArgs{DRMFD: uint32(fakeRender), GPUID: 51234})
	expectEqual(t, g.Apertures(), Apertures{LDS: 1 << 48, Scratch: 2 << 48})

	n.GPUID = 5
	_, err = p.AcquireGPU(n)
	expectError(t, err, "does not offer GPU 5")
}

func TestOldDriversRefuseFeatures(t *testing.T) {
	f, p, g := openFake(t, 11)
	_, export := p.ExportDMABuf(1)
	_, contiguous := g.AllocMemory(1<<20, 4096, MemFlags{Kind: MemVRAM, Contiguous: true})
	_, engine := g.CreateQueue(QueueConfig{Type: QueueSDMAOnEngine, RingSize: 4096})
	_, gem := g.OpenGEM(5)
	for needs, err := range map[string]error{"1.12": export, "1.13": p.EnableRuntime(), "1.15": gem, "1.16": contiguous, "1.17": engine} {
		expectError(t, err, "needs KFD "+needs, "has 1.11")
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%v is not ErrUnsupported", err)
		}
	}
	f.expect(t, "")
}

func TestEnableRuntimeOnce(t *testing.T) {
	f, p, _ := openFake(t, 13)
	f.fail["enable"] = []error{syscall.EEXIST, syscall.EBUSY}
	expectErrno(t, p.EnableRuntime(), syscall.EEXIST)
	must(t, p.EnableRuntime())
	must(t, p.EnableRuntime())
	f.expect(t, "enable enable")
}

func TestRenderNodeQueries(t *testing.T) {
	f, p, g := openFake(t, 8)
	usage := uint64(300)
	handle(f, uapi.DRM_IOCTL_AMDGPU_INFO, func(a *uapi.AMDGPUInfo) {
		copy(sliceAt[byte](a.ReturnPointer, a.ReturnSize), map[uint32][]byte{
			uapi.AMDGPU_INFO_DEV_INFO: uapi.Bytes(&uapi.AMDGPUInfoDevice{GPUCounterFreq: 25000, IDsFlags: 3, PCIRev: 2, MaxMemoryClock: 5e6, VRAMBitWidth: 256}),
			uapi.AMDGPU_INFO_MEMORY:   uapi.Bytes(&uapi.AMDGPUMemoryInfo{VRAM: uapi.AMDGPUHeapInfo{TotalHeapSize: 1024, UsableHeapSize: 1000, HeapUsage: usage}}),
		}[a.Query])
	})
	info, err := p.Describe(nodeOf(t, p, 2))
	must(t, err)
	expectEqual(t, info, DeviceInfo{CounterHz: 25e6, Integrated: true, PCIRevision: 2, MaxMemoryHz: 5e9, MemoryBusWidth: 256, VRAM: 1024})
	f.expect(t, "ioctl ioctl") // and no second open
	for _, want := range []uint64{700, 0} {
		available, err := g.AvailableMemory()
		must(t, err)
		expectEqual(t, available, want)
		usage = 1010 // pinned memory counts as used, but not as usable
	}
}

func TestGPURegisters(t *testing.T) {
	f, _, g := openFake(t, 17)
	trap := record[uapi.SetTrapHandlerArgs](f, uapi.AMDKFD_IOC_SET_TRAP_HANDLER)
	must(t, g.SetTrapHandler(0x1000, 0x2000))
	expectEqual(t, *trap, uapi.SetTrapHandlerArgs{TBAAddr: 0x1000, TMAAddr: 0x2000, GPUID: 51234})

	handle(f, uapi.AMDKFD_IOC_GET_TILE_CONFIG, func(a *uapi.GetTileConfigArgs) {
		a.NumTileConfigs = uint32(copy(sliceAt[uint32](a.TileConfigPtr, a.NumTileConfigs), []uint32{1, 2}))
		a.NumMacroTileConfigs = uint32(copy(sliceAt[uint32](a.MacroTileConfigPtr, a.NumMacroTileConfigs), []uint32{3}))
		a.GBAddrConfig, a.NumBanks, a.NumRanks = 4, 5, 6
	})
	tiles, err := g.TileConfig()
	must(t, err)
	expectEqual(t, cmp.Diff(TileConfig{4, 5, 6, []uint32{1, 2}, []uint32{3}}, tiles), "")

	f.calls = nil
	f.fail["alloc"] = []error{syscall.ENOMEM}
	must(t, g.FlushHDP()) // as on a machine with no register
	f.fail["free"] = []error{syscall.ENOMEM}
	expectErrno(t, g.FlushHDP(), syscall.ENOMEM)
	must(t, g.FlushHDP())
	must(t, g.FlushHDP())
	f.expect(t, "reserve alloc munmap  reserve alloc mmap(3,0x0) madvise free free")
	expectEqual(t, g.hdpFlush.Load32(0), 1)
}

func TestQueue(t *testing.T) {
	use4KiBPages(t)
	f, _, g := openFake(t, 17)
	var create uapi.CreateQueueArgs
	offset := uint64(3<<62 | 0x1008)
	handle(f, uapi.AMDKFD_IOC_CREATE_QUEUE, func(a *uapi.CreateQueueArgs) {
		create, a.QueueID, a.DoorbellOffset = *a, 9, offset
	})
	config := QueueConfig{
		Type: QueueAQL, Priority: 7, Ring: 0x10000, RingSize: 8192, ReadPointer: 0x20080, WritePointer: 0x20038,
		EOP: 0x30000, EOPSize: 4096, SaveArea: SaveArea{12288, 20480, 640, 2}, SaveAreaMemory: make(Mapped, 45056),
		ErrorWord: 0x20180, ErrorEvent: 6,
	}
	f.fail["create-queue"] = []error{syscall.EINVAL}
	_, err := g.CreateQueue(config)
	expectErrno(t, err, syscall.EINVAL)
	expectError(t, err, "8192", "4096", "12288", "20480", "45056")

	const mapDoorbells = "mmap(3,0xc000000000000000)"
	f.fail[mapDoorbells] = []error{syscall.ENOMEM}
	_, err = g.CreateQueue(config)
	expectErrno(t, err, syscall.ENOMEM)
	f.expect(t, "create-queue  create-queue reserve "+mapDoorbells+" reserve munmap destroy-queue")

	q, err := g.CreateQueue(config)
	must(t, err)
	offset -= 0x1000
	second, err := g.CreateQueue(config)
	must(t, err)
	f.expect(t, "create-queue reserve "+mapDoorbells+" madvise  create-queue")
	expectEqual(t, create, uapi.CreateQueueArgs{
		GPUID: 51234, QueueType: 2, QueuePercentage: 100, QueuePriority: 7,
		RingBaseAddress: 0x10000, RingSize: 8192, ReadPointerAddress: 0x20080, WritePointerAddress: 0x20038,
		EOPBufferAddress: 0x30000, EOPBufferSize: 4096, CtxSaveRestoreAddress: uint64(config.SaveAreaMemory.Addr()), CtxSaveRestoreSize: 20480, CtlStackSize: 12288,
	})
	for xcc, toDebugSpace := range []uint32{40960, 20480} {
		h := config.SaveAreaMemory[xcc*20480:]
		expectEqual(t, [...]uint32{h.Load32(16), h.Load32(20), h.Load32(24), h.Load32(32)}, [...]uint32{toDebugSpace, 1280, 0x20180, 6})
	}
	expectEqual(t, len(g.doorbells), 8192)
	expectEqual(t, q.Doorbell().Addr(), g.doorbells.Addr()+0x1008)
	expectEqual(t, second.Doorbell().Addr(), g.doorbells.Addr()+8)
	checkQueueControls(t, f, q, config.SaveAreaMemory.Addr())
}

func checkQueueControls(t *testing.T, f *fake, q *Queue, saveArea Addr) {
	update := record[uapi.UpdateQueueArgs](f, uapi.AMDKFD_IOC_UPDATE_QUEUE)
	for run, percentage := range map[bool]uint32{false: 0, true: 100} {
		must(t, q.Update(15, run))
		expectEqual(t, *update, uapi.UpdateQueueArgs{QueueID: 9, RingBaseAddress: 0x10000, RingSize: 8192, QueuePriority: 15, QueuePercentage: percentage})
	}
	var mask []uint32
	handle(f, uapi.AMDKFD_IOC_SET_CU_MASK, func(a *uapi.SetCUMaskArgs) { mask = slices.Clone(sliceAt[uint32](a.CUMaskPtr, a.NumCUMask/32)) })
	must(t, q.SetCUMask([]uint32{3, 12}))
	expectEqual(t, cmp.Diff([]uint32{3, 12}, mask), "")

	gws := record[uapi.AllocQueueGWSArgs](f, uapi.AMDKFD_IOC_ALLOC_QUEUE_GWS)
	must(t, q.SetGWS(true))
	expectEqual(t, *gws, uapi.AllocQueueGWSArgs{QueueID: 9, NumGWS: 1})

	handle(f, uapi.AMDKFD_IOC_GET_QUEUE_WAVE_STATE, func(a *uapi.GetQueueWaveStateArgs) {
		expectEqual(t, *a, uapi.GetQueueWaveStateArgs{QueueID: 9, CtlStackAddress: uint64(saveArea)})
		a.CtlStackUsedSize, a.SaveAreaUsedSize = 1, 2
	})
	stack, waves, err := q.WaveState()
	must(t, err)
	expectEqual(t, [2]uint64{stack, waves}, [2]uint64{1, 2})

	// The id is the queue's only until the kernel gives it up.
	f.calls = nil
	f.fail["destroy-queue"] = []error{syscall.EINVAL, syscall.ETIME}
	expectErrno(t, q.Destroy(), syscall.EINVAL)
	expectErrno(t, q.Destroy(), syscall.ETIME)
	must(t, q.Destroy())
	expectError(t, q.Update(0, true), "destroyed")
	f.expect(t, "destroy-queue destroy-queue")
}

func TestQueueRefusals(t *testing.T) {
	f, _, g := openFake(t, 17)
	for _, size := range []uint64{0, 512, 3000, 1 << 32} {
		_, err := g.CreateQueue(QueueConfig{RingSize: size})
		expectError(t, err, "power of two from 1 KiB")
	}
	_, err := g.CreateQueue(QueueConfig{RingSize: 4096, SaveArea: SaveArea{perXCC: 1 << 32, xccs: 1}})
	expectError(t, err, "32 bits")
	_, err = g.CreateQueue(QueueConfig{RingSize: 4096, SaveArea: SaveArea{perXCC: 1 << 16, xccs: 1}})
	expectError(t, err, "takes 65536 bytes, and its memory has 0")
	f.expect(t, "")
}
