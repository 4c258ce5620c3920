package sim_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
)

func TestQueueSetUpRules(t *testing.T) {
	testBreaches(t, []breach{
		{"LDS aperture", "", words("amd_queue_t", "group_segment_aperture"), withField(64, 0)},
		{"waves", "", words("amd_queue_t", "max_wave_id"), withField(76, 32)},
		{"write pointer elsewhere", "", words("write pointer's offset"), created(func(_ *rig, q *aqlQueue) { q.args.WritePointerAddress += 8 })},
		{"misaligned descriptor", "", words("modulo 64"), created(func(_ *rig, q *aqlQueue) { q.args.ReadPointerAddress += 32 })},
		{"cached descriptor", "gfx1201", words("bypasses", "queue pointer"), created(func(r *rig, q *aqlQueue) {
			d := r.upload(q.pointers.bytes(), cachedHost|coherent).address
			q.args.WritePointerAddress, q.args.ReadPointerAddress = d+56, d+128
		})},
		{"cached mailbox", "gfx1201", words("bypasses", "mailbox at"), func(r *rig) {
			s := r.newSignal(1)
			store64(uint64(s)+16, r.alloc(page, cachedHost|coherent).address)
			r.newAQL().submit(barrier(0, s))
		}},
		{"end-of-pipe buffer in host memory", "", words("4096 bytes of VRAM"), created(func(r *rig, q *aqlQueue) {
			q.args.EOPBufferAddress = r.alloc(page, host).address
		})},
		{"large end-of-pipe buffer", "", words("4096 bytes of VRAM", "8192"), created(func(r *rig, q *aqlQueue) {
			q.args.EOPBufferAddress, q.args.EOPBufferSize = r.alloc(2*page, hiddenVRAM).address, 2*page
		})},
		{"size of the debug area", "", words("header", "size 0x0"), created(func(_ *rig, q *aqlQueue) { store32(q.saveArea.address+20, 0) })},
		{"doorbell of 32 bits", "", words("AQL doorbell", "and the write index 1"), func(r *rig) {
			q := r.newAQL()
			q.publish(barrier(0, 0))
			store32(q.doorbell, 0)
		}},
		{"AQL doorbell that wraps", "", words("the doorbell is the slot 0"), func(r *rig) {
			q := r.newAQL()
			q.run(0, slices.Repeat([]packet{barrier(0, 0)}, aqlSlots-1)...)
			q.publish(barrier(0, 0))
			store64(q.doorbell, 0)
		}},
		{"SDMA doorbell that goes back", "", words("went from 8 to 4"), func(r *rig) {
			q := r.newSDMA()
			q.submit([]uint32{0, 0})
			r.eventually("the NOPs", func() bool { return q.readIndex() == q.written })
			store64(q.doorbell, 4)
		}},
	})
}

func TestTransferRules(t *testing.T) {
	sending := func(packets func(r *rig, to, from uint64) []uint32) func(*rig) {
		return func(r *rig) { r.newSDMA().submit(packets(r, r.alloc(page, host).address, r.alloc(page, vram).address)) }
	}
	rect := func(to, from uint64, pitch uint32) []uint32 {
		return []uint32{0x401, lo(from), hi(from), 0, pitch, 0, lo(to), hi(to), 0, pitch, 0, 1 << 16, 0}
	}
	testBreaches(t, []breach{
		{"no HDP flush", "", words("HDP flush"), sending(func(_ *rig, to, from uint64) []uint32 { return sdmaCopy(to, from, 4) })},
		{"HDP flush before the poll", "", words("HDP flush"), sending(func(r *rig, to, from uint64) []uint32 {
			return slices.Concat(hdpFlush, sdmaPoll(r.newSignal(0)), sdmaCopy(to, from, 4))
		})},
		{"copy of no bytes", "gfx1100", words("count 0xffffffff", "30 bits"), sending(func(_ *rig, to, from uint64) []uint32 { return sdmaCopy(to, from, 0) })},
		{"fill too long", "gfx90a", words("fill", "22 bits"), sending(func(_ *rig, to, _ uint64) []uint32 { return sdmaFill(to, 0, 1<<22+4) })},
		{"sub-window's base", "", words("no multiple of 4"), sending(func(_ *rig, to, from uint64) []uint32 { return rect(to+2, from, 7<<13) })},
		{"sub-window's pitch", "", words("pitch 6 "), sending(func(_ *rig, to, from uint64) []uint32 { return rect(to, from, 5<<13) })},
		{"sub-window of gfx12 on gfx11", "gfx1100", words("pitch 57 "), sending(func(_ *rig, to, from uint64) []uint32 { return rect(to, from, 7<<16) })},
	})
}

func TestSubWindowLosesExcessBits(t *testing.T) {
	const width = 1<<14 + 4
	for target, want := range map[string]int{"gfx1100": 4, "gfx1201": width} {
		r := newRig(t, target)
		from, to := r.upload(bytes.Repeat([]byte{1}, width), host).address, r.alloc(width, host)
		pitch := map[string]uint32{"gfx1100": 0x7fff << 13, "gfx1201": 0x7fff << 16}[target]
		r.newSDMA().run([]uint32{0x401, lo(from), hi(from), 0, pitch, 0, lo(to.address), hi(to.address), 0, pitch, 0, width - 1, 0})
		if got := bytes.Count(to.bytes(), []byte{1}); got != want {
			t.Errorf("%s copied %d bytes, want %d", target, got, want)
		}
	}
}

// Each of these lets a copy run before the kernel that it should follow.
func TestCopyOvertakesAKernel(t *testing.T) {
	for name, wait := range map[string]func(computed signal) []uint32{
		"no poll": func(signal) []uint32 { return nil },
		"a poll of the low half only": func(computed signal) []uint32 {
			computed.set(1 << 32)
			return sdmaPoll(computed)
		},
	} {
		r := newRig(t, "")
		q, l, computed, output := r.newAQL(), r.saxpy(ordered, vram), r.newSignal(1), r.alloc(page, host)
		gate := q.block()
		q.submit(l.signalling(computed))
		r.newSDMA().run(wait(computed), hdpFlush, sdmaCopy(output.address, l.buffer("y").address, page))
		gate.set(0)
		q.run(ordered)
		if check(t, l.wrong()); bytes.Equal(output.bytes(), l.buffer("y").bytes()) {
			t.Errorf("%s: the copy has the kernel's output", name)
		}
	}
}

func TestDriverRefusesRequests(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		_, err := r.svm(uapi.KFD_IOCTL_SVM_OP_SET_ATTR, r.anonymous(page, readWrite), page, uapi.KFD_IOCTL_SVM_ATTR_ACCESS, r.id)
		wantErrno(t, "SVM", err, either(r.config.SVM, 0, syscall.EPERM))
		for _, number := range []kfd.Request{0x80, 0x81} {
			wantErrno(t, "an IPC request", ioctl(r, uapi.AMDKFD_IOC_GET_VERSION&^uapi.IOC_NRMASK|number, new(uint64)), syscall.ENOTTY)
		}
		_, err = (&gpu{r: r, id: 1}).create(0, page, host, 0)
		wantErrno(t, "a node's number for its GPU's id", err, syscall.EINVAL)

		event := uapi.CreateEventArgs{EventPageOffset: r.alloc(8*page, host).handle}
		check(t, ioctl(r, uapi.AMDKFD_IOC_CREATE_EVENT, &event))
		wantErrno(t, "CREATE_EVENT with its last answer", ioctl(r, uapi.AMDKFD_IOC_CREATE_EVENT, &event), syscall.EINVAL)
	})
}

func TestSaveAreaSizeIsForOneXCC(t *testing.T) {
	q := newBareRig(t, "gfx942").planAQL()
	q.args.CtxSaveRestoreSize = uint32(q.saveArea.size)
	wantErrno(t, "the save area's size for all XCCs", q.create(), syscall.EINVAL)
}

func TestDriverTakesASaveAreaInSharedVirtualMemory(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		r.needs(r.config.SVM, "SVM")
		q := r.planAQL()
		q.args.CtxSaveRestoreAddress = r.anonymous(q.saveArea.size, readWrite)
		copy(block{address: q.args.CtxSaveRestoreAddress, size: page}.bytes(), q.saveArea.bytes())
		for _, flags := range []uint32{0, uapi.KFD_IOCTL_SVM_FLAG_GPU_ALWAYS_MAPPED} {
			_, err := r.svm(uapi.KFD_IOCTL_SVM_OP_SET_ATTR, q.args.CtxSaveRestoreAddress, q.saveArea.size,
				uapi.KFD_IOCTL_SVM_ATTR_ACCESS, r.id, uapi.KFD_IOCTL_SVM_ATTR_SET_FLAGS, flags)
			check(t, err)
			if err := q.create(); (err == nil) != (flags != 0) {
				t.Errorf("flags %#x: CREATE_QUEUE gave %v", flags, err)
			}
		}
	})
}

// changedBoard returns the option for a capture of a gfx1100 with other properties.
func changedBoard(t *testing.T, changes map[string]int) string {
	dir, topology := t.TempDir(), newBareRig(t, "gfx1100?kfd=1.16").driver.Topology()
	check(t, os.CopyFS(dir, topology))
	text, err := fs.ReadFile(topology, "nodes/1/properties")
	check(t, err)
	for name, value := range changes {
		text = regexp.MustCompile("(?m)^"+name+" .*").ReplaceAll(text, fmt.Appendf(nil, "%s %d", name, value))
	}
	check(t, os.WriteFile(filepath.Join(dir, "nodes/1/properties"), text, 0o600))
	return "?topology=" + url.QueryEscape(dir)
}

func TestNoGlobalWaveSync(t *testing.T) {
	r := newBareRig(t, changedBoard(t, map[string]int{"num_gws": 0}))
	args := uapi.AllocQueueGWSArgs{QueueID: r.newSDMA().args.QueueID, NumGWS: 1}
	wantErrno(t, "GWS", ioctl(r, uapi.AMDKFD_IOC_ALLOC_QUEUE_GWS, &args), syscall.ENODEV)
}

func TestKernelsDisagreeOnGFX1151(t *testing.T) {
	board := changedBoard(t, map[string]int{"gfx_target_version": 110501, "simd_count": 80})
	for _, c := range []struct {
		kernel        string
		bytesPerCU    uint32
		saveAreaBytes uint32
		want          syscall.Errno
	}{
		{"new", 0x60000, 19185664, 0}, {"new", 0x40000, 13942784, syscall.EINVAL},
		{"old", 0x60000, 19185664, syscall.EINVAL}, {"old", 0x40000, 13942784, 0},
	} {
		r := newBareRig(t, board+"&savearea="+c.kernel)
		r.config.Model = &config.Model{Generation: config.GFX11, CUs: 40, XCCs: 1, SIMDsPerCU: 2, WavesPerSIMD: 16, VGPRBytesPerCU: c.bytesPerCU}
		q := r.planAQL()
		q.args.CtxSaveRestoreSize = c.saveAreaBytes
		wantErrno(t, fmt.Sprint(c.saveAreaBytes, " bytes, ", c.kernel), q.create(), c.want)
	}
}

func TestDriverReadsTheGPUsOwnClock(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		sample := func() (args uapi.GetClockCountersArgs) {
			args.GPUID = r.id
			check(t, ioctl(r, uapi.AMDKFD_IOC_GET_CLOCK_COUNTERS, &args))
			return args
		}
		// The inner pair lies within the outer, however slow the machine is.
		before, first := sample(), sample()
		time.Sleep(time.Millisecond)
		last, after := sample(), sample()
		if ticks, system := last.GPUClockCounter-first.GPUClockCounter, after.SystemClockCounter-before.SystemClockCounter; ticks == 0 || ticks > system/5 {
			t.Errorf("the GPU counted %d ticks while the system counted %d", ticks, system)
		}
	})
}

func TestInterruptedCallMustBeRepeated(t *testing.T) {
	r := newBareRig(t, "")
	b := r.alloc(page, host)
	r.machine.Inject(sim.Faults{InterruptEvery: 2})
	check(t, r.detach(b))
	wantErrno(t, "FREE", r.free(b), syscall.EINTR)
	wantErrno(t, "FREE again", r.free(b), 0)
}

// A second machine is like a second process.
func TestSharedSignalWakesNoOtherProcess(t *testing.T) {
	exporter, r := newRig(t, ""), newRig(t, "")
	b := exporter.upload([]byte{0: 1, 8: 1}, host)
	event := exporter.interrupting(signal(b.address))
	export := uapi.ExportDMABufArgs{Handle: b.handle, Flags: uapi.O_CLOEXEC}
	check(t, ioctl(exporter, uapi.AMDKFD_IOC_EXPORT_DMABUF, &export))
	imported := uapi.ImportDMABufArgs{VAAddr: r.anonymous(page, uapi.PROT_NONE), GPUID: r.id, DMABufFD: export.DMABufFD}
	check(t, ioctl(r, uapi.AMDKFD_IOC_IMPORT_DMABUF, &imported))
	check(t, r.attach(block{handle: imported.Handle}))
	r.newAQL().submit(barrier(0, signal(imported.VAAddr)))
	if got := r.wantEvent(r.faultEvent).Memory().VA; got != exporter.eventPage.address || exporter.waitEvent(event, 0) != nil {
		t.Errorf("the fault is at %#x, not at the exporter's mailbox, or the exporter's event was set", got)
	}
}
