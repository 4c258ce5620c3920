package sim_test

import (
	"syscall"
	"testing"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/drivertest"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
)

// Debian's kernels, which gave the table its answers, are built without SVM.
func TestAnswersAsTheRealDriver(t *testing.T) {
	for _, version := range []string{"1.11", "1.17"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m, err := sim.Fresh("sim://?svm=off&kfd=" + version)
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()
			drivertest.Run(t, m.Driver())
		})
	}
}

func TestDriverAcquiresOneFile(t *testing.T) {
	onEachKernel(t, "", func(r *rig) {
		t := r.t
		_, err := r.driver.Open("/dev/dri/renderD130")
		wantErrno(t, "a third render node", err, syscall.ENOENT)
		_, err = r.create(1<<30, page, host, 0)
		wantErrno(t, "ALLOC before ACQUIRE_VM", err, syscall.ENODEV)
		wantErrno(t, "the KFD node as the render node", r.acquireWith(r.fd), syscall.EINVAL)
		r.acquireAll()
		wantErrno(t, "the same file again", r.acquireWith(r.render), 0)
		other := r.openNode("/dev/dri/renderD128")
		wantErrno(t, "a fresh open", r.acquireWith(other), syscall.EBUSY)

		b := r.alloc(page, host)
		wantErrno(t, "mmap through a fresh open", (&gpu{r: r, render: other}).mapOnCPU(b), syscall.EACCES)
		check(t, r.driver.Close(r.fd))
		r.fd = r.openNode("/dev/kfd")
		wantErrno(t, "a buffer made before the node was reopened", r.detach(b), 0)
	})
}

// The real driver crashes at the first two, and stalls at the third.
func TestGPUsThatMustBeAcquired(t *testing.T) {
	for _, c := range []struct {
		uri, words string
		commit     func(r *rig)
	}{
		{"gfx90a?kfd=1.11", "can be evicted", func(r *rig) { r.alloc(page, vram) }},
		{"gfx90a?kfd=1.17", "with XNACK", func(r *rig) {
			r.turnOnXNACK()
			_, err := r.svm(uapi.KFD_IOCTL_SVM_OP_SET_ATTR, r.anonymous(page, readWrite), page, uapi.KFD_IOCTL_SVM_ATTR_ACCESS, r.id)
			check(t, err)
		}},
		{"gfx942?kfd=1.17", "with XNACK", func(r *rig) {
			r.turnOnXNACK()
			r.newSDMA().run(sdmaFill(r.anonymous(page, readWrite), 1, 4))
		}},
		{"gfx1100?kfd=1.17", "RUNTIME_ENABLE", (*rig).listen},
	} {
		c.commit(newBareRig(t, c.uri+"&gpus=2"))
		r := connect(t, c.uri+"&gpus=2")
		check(t, r.acquireWith(r.render))
		c.commit(r)
		r.wantViolation(c.words, "GPU 1 is not")
	}
}

func (r *rig) turnOnXNACK() {
	check(r.t, ioctl(r, uapi.AMDKFD_IOC_SET_XNACK_MODE, &uapi.SetXNACKModeArgs{XNACKEnabled: 1}))
}

func TestDriverApertures(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		var got [2]uapi.ProcessDeviceApertures
		check(t, ioctl(r, uapi.AMDKFD_IOC_GET_PROCESS_APERTURES_NEW, &uapi.GetProcessAperturesNewArgs{AperturesPtr: pinned(t, &got), NumOfNodes: 3}))
		want := uapi.ProcessDeviceApertures{
			LDSBase: 1 << 48, LDSLimit: 1<<48 + 1<<32 - 1, ScratchBase: 2 << 48, ScratchLimit: 2<<48 + 1<<32 - 1,
			GPUVMBase: 0x10000, GPUVMLimit: 1<<47 - 1, GPUID: r.gpus[1].id,
		}
		if r.config.Minor < 15 {
			want.GPUVMBase = 0x4000
		}
		if got[1] != want {
			t.Errorf("got %+v, want %+v", got[1], want)
		}
	})
}

func TestVersionGates(t *testing.T) {
	for version, want := range map[string][3]syscall.Errno{
		"1.6":  {syscall.EINVAL, syscall.EINVAL, syscall.EINVAL},
		"1.11": {0, syscall.ENOTTY, syscall.ENOTTY},
		"1.12": {0, 0, syscall.ENOTTY},
		"1.13": {0, 0, 0},
	} {
		r := newBareRig(t, "?kfd="+version)
		wantErrno(t, version+" AVAILABLE_MEMORY", ioctl(r, uapi.AMDKFD_IOC_AVAILABLE_MEMORY, &uapi.GetAvailableMemoryArgs{GPUID: r.id}), want[0])
		wantErrno(t, version+" EXPORT_DMABUF", ioctl(r, uapi.AMDKFD_IOC_EXPORT_DMABUF, &uapi.ExportDMABufArgs{Handle: r.alloc(page, host).handle}), want[1])
		wantErrno(t, version+" RUNTIME_ENABLE", ioctl(r, uapi.AMDKFD_IOC_RUNTIME_ENABLE, &uapi.RuntimeEnableArgs{ModeMask: 1}), want[2])
	}
}

func TestDriverSettingsPrecedeQueues(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		setXNACK := func(mode int32) error {
			return ioctl(r, uapi.AMDKFD_IOC_SET_XNACK_MODE, &uapi.SetXNACKModeArgs{XNACKEnabled: mode})
		}
		canRetry := r.config.SVM && r.config.Model.Generation == config.GFX9
		wantErrno(t, "XNACK", setXNACK(1), either(canRetry, 0, syscall.EPERM))
		r.newSDMA()
		wantErrno(t, "XNACK after a queue", setXNACK(0), either(r.config.SVM, syscall.EBUSY, syscall.EPERM))
		wantErrno(t, "RUNTIME_ENABLE after a queue", ioctl(r, uapi.AMDKFD_IOC_RUNTIME_ENABLE, &uapi.RuntimeEnableArgs{ModeMask: 1}),
			either(r.config.Minor >= 13, syscall.EEXIST, syscall.ENOTTY))
	})
}

func either(condition bool, then, otherwise syscall.Errno) syscall.Errno {
	if condition {
		return then
	}
	return otherwise
}

func TestDriverEventPageAndLimit(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		create := func(page block) error {
			return ioctl(r, uapi.AMDKFD_IOC_CREATE_EVENT, &uapi.CreateEventArgs{EventPageOffset: page.handle})
		}
		address := r.anonymous(8*page, readWrite)
		user, err := r.create(address, 8*page, userptr, address)
		check(t, err)
		good := r.alloc(8*page, host)
		wantErrno(t, "a page of registered memory", create(user), syscall.EINVAL)
		wantErrno(t, "a small page", create(r.alloc(page, host)), syscall.EINVAL)
		wantErrno(t, "a good page", create(good), 0)
		wantErrno(t, "the page again", create(good), syscall.EINVAL)
		check(t, r.detach(good))
		wantErrno(t, "FREE of the page", r.free(good), syscall.EPERM)
		for range r.config.Events - 1 {
			check(t, create(block{}))
		}
		wantErrno(t, "one event too many", create(block{}), syscall.ENOSPC)
	})
}

func TestDriverChecksAQueuesBuffers(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		r.needs(r.config.Minor >= 17, "checks of a queue's buffers")
		q := r.planAQL()
		good := q.args
		for name, change := range map[string]func(a *uapi.CreateQueueArgs){
			"a ring in a larger buffer":             func(a *uapi.CreateQueueArgs) { a.RingBaseAddress = r.alloc(2*page, host).address },
			"a ring on another GPU":                 func(a *uapi.CreateQueueArgs) { a.RingBaseAddress = r.gpus[1].alloc(page, host).address },
			"a ring that is no power of two":        func(a *uapi.CreateQueueArgs) { a.RingSize = 3 * page },
			"a pointer in two pages":                func(a *uapi.CreateQueueArgs) { a.ReadPointerAddress = r.alloc(2*page, host).address },
			"a small end-of-pipe buffer":            func(a *uapi.CreateQueueArgs) { a.EOPBufferSize = 2048 },
			"an end-of-pipe buffer in a larger one": func(a *uapi.CreateQueueArgs) { a.EOPBufferAddress = r.alloc(2*page, hiddenVRAM).address },
			"a larger control stack":                func(a *uapi.CreateQueueArgs) { a.CtlStackSize += page },
			"a small save area":                     func(a *uapi.CreateQueueArgs) { a.CtxSaveRestoreSize -= page },
			"a save area in a larger buffer":        func(a *uapi.CreateQueueArgs) { a.CtxSaveRestoreAddress = r.alloc(64<<20, host).address },
			"a save area in ordinary memory":        func(a *uapi.CreateQueueArgs) { a.CtxSaveRestoreAddress = r.anonymous(64<<20, readWrite) },
			"too high a priority":                   func(a *uapi.CreateQueueArgs) { a.QueuePriority = 16 },
			"101 percent":                           func(a *uapi.CreateQueueArgs) { a.QueuePercentage = 101 },
			"an SDMA engine that is not there":      func(a *uapi.CreateQueueArgs) { a.QueueType, a.SDMAEngineID = 4, 16 },
		} {
			q.args = good
			change(&q.args)
			wantErrno(t, name, q.create(), syscall.EINVAL)
		}
		q.args = good
		wantErrno(t, "a good queue", q.create(), 0)
	})
}

func TestSchedulerOfGFX11PinsTheWritePointer(t *testing.T) {
	r := newBareRig(t, "gfx1100?gpus=2")
	foreign := r.gpus[1].alloc(page, host)
	check(t, r.attach(foreign))
	for name, b := range map[string]block{"in VRAM": r.alloc(page, vram), "of another GPU": foreign} {
		q := r.planAQL()
		q.args.WritePointerAddress = b.address
		wantErrno(t, "a write pointer "+name, q.create(), syscall.EINVAL)
	}
}

func TestDriverQueueHoldsItsBuffers(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		q := r.newAQL()
		held := []block{q.ring, q.pointers, q.saveArea}
		for _, b := range held {
			if r.config.Minor >= 17 {
				wantErrno(t, "UNMAP under a queue", r.detach(b), syscall.EBUSY)
			}
		}
		setMask := func(bits, mask uint32) error {
			return ioctl(r, uapi.AMDKFD_IOC_SET_CU_MASK, &uapi.SetCUMaskArgs{QueueID: q.args.QueueID, NumCUMask: bits, CUMaskPtr: pinned(t, &mask)})
		}
		wantErrno(t, "a mask of pairs", setMask(32, 0xc3), 0)
		wantErrno(t, "half a pair", setMask(32, 0x6), either(r.config.Model.Generation >= config.GFX10, syscall.EINVAL, 0))
		wantErrno(t, "a mask of 16 bits", setMask(16, 0x3), syscall.EINVAL)
		gws := func(q *aqlQueue) error {
			return ioctl(r, uapi.AMDKFD_IOC_ALLOC_QUEUE_GWS, &uapi.AllocQueueGWSArgs{QueueID: q.args.QueueID, NumGWS: 1})
		}
		other := r.newAQL()
		topology, err := kfd.ReadTopology(r.driver.Topology())
		check(t, err)
		noGWS := topology.Node(1).GWS == 0 // as Linux 6.1 has it for a gfx1030
		wantErrno(t, "GWS", gws(q), either(noGWS, syscall.ENODEV, 0))
		wantErrno(t, "GWS for a second queue", gws(other), either(noGWS, syscall.ENODEV, syscall.EBUSY))
		_, err = r.driver.Mmap(0, page, readWrite, uapi.MAP_SHARED, r.fd, q.args.DoorbellOffset&^0x1fff)
		wantErrno(t, "one page of doorbells", err, syscall.EINVAL)

		check(t, q.destroy())
		wantErrno(t, "DESTROY_QUEUE again", q.destroy(), syscall.EINVAL)
		wantErrno(t, "GWS after its queue is gone", gws(other), either(noGWS, syscall.ENODEV, 0))
		for _, b := range held {
			wantErrno(t, "UNMAP after the queue", r.detach(b), 0)
		}
	})
}

func TestDriverLimitsQueues(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		m := r.config.Model
		fill := func(q queue, count int, then syscall.Errno) {
			q.args.QueuePercentage = 0
			for range count {
				check(t, q.create())
			}
			wantErrno(t, "one queue too many", q.create(), then)
		}
		sdmaQueues := int(m.SDMAEngines * m.QueuesPerEngine)
		fill(r.planQueue(uapi.KFD_IOC_QUEUE_TYPE_SDMA), sdmaQueues, syscall.ENOMEM)
		fill(r.planAQL().queue, m.MaxQueues-sdmaQueues, syscall.ENOSPC)
	})
}

func TestQueueLimits(t *testing.T) {
	for _, c := range []struct {
		uri    string
		kind   uint32
		queues int
		then   syscall.Errno
	}{
		{"gfx1100", uapi.KFD_IOC_QUEUE_TYPE_SDMA, 12, syscall.ENOMEM},
		{"gfx1100", uapi.KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID, 6, syscall.ENOMEM},
		{"gfx1100", uapi.KFD_IOC_QUEUE_TYPE_SDMA_XGMI, 0, syscall.ENOMEM},
		{"gfx90a", uapi.KFD_IOC_QUEUE_TYPE_SDMA_XGMI, 24, syscall.ENOMEM},
		{"gfx1100?apu=on", uapi.KFD_IOC_QUEUE_TYPE_SDMA, 2, syscall.ENOMEM},
		{"gfx942?sdma=0", uapi.KFD_IOC_QUEUE_TYPE_SDMA, 0, syscall.ENOMEM},
		{"gfx942?queues=3", uapi.KFD_IOC_QUEUE_TYPE_COMPUTE_AQL, 3, syscall.ENOSPC},
		{"gfx942", uapi.KFD_IOC_QUEUE_TYPE_COMPUTE_AQL, 255, syscall.ENOSPC},
	} {
		r := newBareRig(t, c.uri)
		q := r.planQueue(c.kind)
		if c.kind == uapi.KFD_IOC_QUEUE_TYPE_COMPUTE_AQL {
			q = r.planAQL().queue
		}
		q.args.QueuePercentage = 0
		doorbells := map[uint64]bool{}
		for range c.queues {
			check(t, q.create())
			doorbells[q.doorbell] = true
		}
		wantErrno(t, c.uri, q.create(), c.then)
		if len(doorbells) != c.queues {
			t.Errorf("%s: %d queues have %d doorbells", c.uri, c.queues, len(doorbells))
		}
	}
}
