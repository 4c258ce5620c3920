package kernel

import (
	"fmt"
	"reflect"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// A call is one ioctl in progress.
type call struct {
	*Process
	file *file
	arg  []byte // as many bytes as the request number says
}

type handler struct {
	name     string
	request  uint32
	minor    uint32 // the interface version that introduced it
	unlocked bool   // it takes the engine's lock itself, if it needs it
	run      func(c call, h *handler) error
}

// handle adapts a function of a struct. As in kfd_ioctl, the directions are the
// driver's and the size is the caller's: a short struct is extended with zeros.
func handle[T any](name string, request uint32, f func(call, *T) error) *handler {
	return &handler{name: name, request: request, run: func(c call, h *handler) error {
		in, out := h.request&uapi.IOC_IN != 0, h.request&uapi.IOC_OUT != 0
		if !in {
			clear(c.arg)
		}
		args := hostmem.Overlay[T](c.arg)
		if args == nil {
			args = new(T)
			copy(uapi.Bytes(args), c.arg)
			if out {
				defer copy(c.arg, uapi.Bytes(args))
			}
		}
		err := f(c, args)
		if c.recorder.Logging() {
			c.logIoctl(h.name, reflect.ValueOf(args).Elem(), err)
		}
		return err
	}}
}

func (h *handler) since(minor uint32) *handler { h.minor = minor; return h }
func (h *handler) withoutLock() *handler       { h.unlocked = true; return h }

func refuse(name string, request uint32, errno unix.Errno) *handler {
	return handle(name, request, func(call, *struct{}) error { return errno })
}

func byNumber(list ...*handler) *[uapi.IOC_NRMASK + 1]*handler {
	var handlers [uapi.IOC_NRMASK + 1]*handler
	for _, h := range list {
		handlers[h.request&uapi.IOC_NRMASK] = h
	}
	return &handlers
}

var kfdHandlers = byNumber(
	handle("GET_VERSION", uapi.AMDKFD_IOC_GET_VERSION, call.getVersion).withoutLock(),
	handle("GET_CLOCK_COUNTERS", uapi.AMDKFD_IOC_GET_CLOCK_COUNTERS, call.getClockCounters).withoutLock(),
	handle("GET_PROCESS_APERTURES", uapi.AMDKFD_IOC_GET_PROCESS_APERTURES, call.getApertures),
	handle("GET_PROCESS_APERTURES_NEW", uapi.AMDKFD_IOC_GET_PROCESS_APERTURES_NEW, call.getAperturesNew),
	handle("ACQUIRE_VM", uapi.AMDKFD_IOC_ACQUIRE_VM, call.acquireVM),
	handle("SET_MEMORY_POLICY", uapi.AMDKFD_IOC_SET_MEMORY_POLICY, call.setMemoryPolicy),
	handle("SET_SCRATCH_BACKING_VA", uapi.AMDKFD_IOC_SET_SCRATCH_BACKING_VA, call.setScratchBacking),
	handle("GET_TILE_CONFIG", uapi.AMDKFD_IOC_GET_TILE_CONFIG, call.getTileConfig),
	handle("SET_TRAP_HANDLER", uapi.AMDKFD_IOC_SET_TRAP_HANDLER, call.setTrapHandler),
	handle("SET_XNACK_MODE", uapi.AMDKFD_IOC_SET_XNACK_MODE, call.setXNACKMode),
	handle("RUNTIME_ENABLE", uapi.AMDKFD_IOC_RUNTIME_ENABLE, call.runtimeEnable).since(13),

	handle("CREATE_QUEUE", uapi.AMDKFD_IOC_CREATE_QUEUE, call.createQueue),
	handle("DESTROY_QUEUE", uapi.AMDKFD_IOC_DESTROY_QUEUE, call.destroyQueue),
	handle("UPDATE_QUEUE", uapi.AMDKFD_IOC_UPDATE_QUEUE, call.updateQueue),
	handle("SET_CU_MASK", uapi.AMDKFD_IOC_SET_CU_MASK, call.setCUMask),
	handle("GET_QUEUE_WAVE_STATE", uapi.AMDKFD_IOC_GET_QUEUE_WAVE_STATE, call.getWaveState),
	handle("ALLOC_QUEUE_GWS", uapi.AMDKFD_IOC_ALLOC_QUEUE_GWS, call.allocGWS),

	handle("CREATE_EVENT", uapi.AMDKFD_IOC_CREATE_EVENT, call.createEvent),
	handle("DESTROY_EVENT", uapi.AMDKFD_IOC_DESTROY_EVENT, call.destroyEvent).withoutLock(),
	handle("SET_EVENT", uapi.AMDKFD_IOC_SET_EVENT, call.setEvent).withoutLock(),
	handle("RESET_EVENT", uapi.AMDKFD_IOC_RESET_EVENT, call.resetEvent).withoutLock(),
	handle("WAIT_EVENTS", uapi.AMDKFD_IOC_WAIT_EVENTS, call.waitEvents).withoutLock(),

	handle("ALLOC_MEMORY_OF_GPU", uapi.AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, call.allocMemory),
	handle("FREE_MEMORY_OF_GPU", uapi.AMDKFD_IOC_FREE_MEMORY_OF_GPU, call.freeMemory),
	handle("MAP_MEMORY_TO_GPU", uapi.AMDKFD_IOC_MAP_MEMORY_TO_GPU, call.mapMemory),
	handle("UNMAP_MEMORY_FROM_GPU", uapi.AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU, call.unmapMemory),
	handle("AVAILABLE_MEMORY", uapi.AMDKFD_IOC_AVAILABLE_MEMORY, call.availableMemory).since(9),
	handle("GET_DMABUF_INFO", uapi.AMDKFD_IOC_GET_DMABUF_INFO, call.getDMABufInfo),
	handle("IMPORT_DMABUF", uapi.AMDKFD_IOC_IMPORT_DMABUF, call.importDMABuf),
	handle("EXPORT_DMABUF", uapi.AMDKFD_IOC_EXPORT_DMABUF, call.exportDMABuf).since(12),
	handle("SVM", uapi.AMDKFD_IOC_SVM, call.svmAttributes),

	refuse("DBG_REGISTER", uapi.AMDKFD_IOC_DBG_REGISTER_DEPRECATED, unix.EPERM),
	refuse("DBG_UNREGISTER", uapi.AMDKFD_IOC_DBG_UNREGISTER_DEPRECATED, unix.EPERM),
	refuse("DBG_ADDRESS_WATCH", uapi.AMDKFD_IOC_DBG_ADDRESS_WATCH_DEPRECATED, unix.EPERM),
	refuse("DBG_WAVE_CONTROL", uapi.AMDKFD_IOC_DBG_WAVE_CONTROL_DEPRECATED, unix.EPERM),
	// These three are not simulated. They answer as they do when they name nothing.
	refuse("SMI_EVENTS", uapi.AMDKFD_IOC_SMI_EVENTS, unix.EINVAL),
	refuse("CRIU_OP", uapi.AMDKFD_IOC_CRIU_OP, unix.ENODEV).since(7),
	refuse("DBG_TRAP", uapi.AMDKFD_IOC_DBG_TRAP, unix.ESRCH).since(13),
)

// Ioctl implements [kfd.Driver].
func (p *Process) Ioctl(fd kfd.FD, request kfd.Request, arg []byte) error {
	p.ioctls.Add(1)
	if request != uapi.AMDKFD_IOC_WAIT_EVENTS {
		p.nonWaits.Add(1)
	}
	p.engine.Wake()
	if p.closed.Load() {
		return unix.EBADF
	}
	f, err := p.files.lookUp(int(fd), unix.ENOTTY)
	if err != nil {
		return err
	}
	handlers, unknown := kfdHandlers, unix.ENOTTY
	if f.render != nil {
		handlers = drmHandlers
		f.render.touched.Store(true)
	}
	if f.render != nil || p.config.Minor < 11 {
		unknown = unix.EINVAL
	}
	h := handlers[request&uapi.IOC_NRMASK]
	if h == nil || h.minor > p.config.Minor {
		p.recorder.Logf("ioctl name=unknown request=%#x result=%s", request, unix.ErrnoName(unknown))
		return unknown
	}
	size := uapi.ArgumentSize(request)
	if len(arg) < size {
		return unix.EFAULT
	}
	if err := p.injected(h.name); err != nil {
		return err
	}
	if !h.unlocked {
		p.engine.Lock()
		defer p.engine.Unlock()
		if p.closed.Load() {
			return unix.EBADF
		}
	}
	return h.run(call{p, f, arg[:size]}, h)
}

// logIoctl writes a struct's integer fields as they are when the call returns.
func (p *Process) logIoctl(name string, args reflect.Value, err error) {
	var line strings.Builder
	for field, value := range args.Fields() {
		switch {
		case !field.IsExported():
		case value.CanUint():
			fmt.Fprintf(&line, " %s=%#x", field.Name, value.Uint())
		case value.CanInt():
			fmt.Fprintf(&line, " %s=%d", field.Name, value.Int())
		}
	}
	result := "ok"
	if errno, failed := err.(unix.Errno); failed { //nolint:errorlint // Handlers return bare errnos.
		result = unix.ErrnoName(errno)
		if result == "" {
			result = fmt.Sprint(int(errno))
		}
	}
	p.recorder.Logf("ioctl name=%s%s result=%s", name, &line, result)
}
