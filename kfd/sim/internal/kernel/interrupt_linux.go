package kernel

import (
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// interrupts is the driver as one GPU sees it. It implements [gpu.Driver].
type interrupts struct {
	*Process
	device *device
}

func (i interrupts) TrapHandler() (code, data gpu.Address) {
	return i.device.trapCode, i.device.trapData
}

func (i interrupts) Signal(_ *gpu.Queue, eventID uint32) bool {
	return !i.withholds() && i.events.interrupt(eventID)
}

// WaveMessage is event_interrupt_wq_v9.
func (i interrupts) WaveMessage(q *gpu.Queue, data uint32, privileged bool) bool {
	const doorbellBits, codeMask = 10, 0x1ff
	mask := uint64(data >> doorbellBits & codeMask)
	if privileged && mask != 0 && i.deliverException(q, data&(1<<doorbellBits-1), mask) {
		return true
	}
	return i.Signal(q, data)
}

func (i interrupts) Exception(q *gpu.Queue, code uint32) {
	i.deliverException(q, q.DoorbellID, 1<<(code-1))
}

// reportsExceptions is kfd_topology_set_dbg_firmware_support.
func (p *Process) reportsExceptions(d *device) bool {
	return p.config.Exceptions && p.config.Minor >= minorDebugger && d.board.Model.Capability&uapi.HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED != 0
}

// deliverException is kfd_set_dbg_ev_from_interrupt and send_exception_work_handler.
func (i interrupts) deliverException(from *gpu.Queue, doorbellID uint32, mask uint64) bool {
	i.recorder.Logf("exception queue=%d mask=%#x", from.ID, mask)
	q := i.device.computeQueues.get(doorbellID - firstComputeDoorbell)
	if !i.runtimeEnabled || !i.reportsExceptions(i.device) || q == nil {
		return false
	}
	var h uapi.ContextSaveAreaHeader
	if hostmem.Read(uapi.Bytes(&h), q.saveArea) != nil {
		return true
	}
	if word := hostmem.Addr(h.ErrPayloadAddr); word != 0 {
		written := pageBytes <= word && word < hostmem.Limit && word%8 == 0
		if written {
			_, written = hostmem.Try(func() { word.Word64().Or(mask) })
		}
		if !written {
			i.violate(ruleErrorWord, q, "it is at %#x", word)
		}
	}
	_ = i.events.setFromCPU(h.ErrEventID) // The kernel too ignores an unknown event.
	return true
}

// PageFault is kfd_dqm_evict_pasid and kfd_signal_vm_fault_event.
func (i interrupts) PageFault(f *gpu.Fault) {
	i.device.Stop()
	var data uapi.EventData
	m := data.Memory()
	m.GPUID, m.VA = i.device.id, uint64(f.Address)&(1<<48-pageBytes)
	switch f.Cause {
	case gpu.NotPresent:
		m.Failure.NotPresent = 1
	case gpu.ReadOnly:
		m.Failure.ReadOnly = 1
	case gpu.NoExecute:
		m.Failure.NoExecute = 1
	}
	i.events.raise(uapi.KFD_IOC_EVENT_MEMORY, &data)
}

func (i interrupts) Hang() { i.reset(i.device) }

// reset stops a GPU for good, and is kfd_signal_reset_event.
func (p *Process) reset(d *device) {
	d.Stop()
	var data uapi.EventData
	*data.Hardware() = uapi.HWExceptionData{ResetCause: uapi.KFD_HW_EXCEPTION_GPU_HANG, MemoryLost: 1, GPUID: d.id}
	p.events.raise(uapi.KFD_IOC_EVENT_HW_EXCEPTION, &data)
}
