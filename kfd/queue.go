package kfd

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"syscall"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// QueueID names a queue within the process. A destroyed queue's is used again.
type QueueID uint32

// QueueType chooses the engine and the format of the packets.
type QueueType uint32

// The types of queue.
const (
	QueuePM4          QueueType = uapi.KFD_IOC_QUEUE_TYPE_COMPUTE
	QueueAQL          QueueType = uapi.KFD_IOC_QUEUE_TYPE_COMPUTE_AQL
	QueueSDMA         QueueType = uapi.KFD_IOC_QUEUE_TYPE_SDMA
	QueueSDMAXGMI     QueueType = uapi.KFD_IOC_QUEUE_TYPE_SDMA_XGMI      // on an engine that serves the links between GPUs
	QueueSDMAOnEngine QueueType = uapi.KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID // on QueueConfig.SDMAEngine; needs FeatureSDMAEngine
)

// QueuePriority runs from 0 to 15, the most urgent. Other programs' queues
// usually have 7.
type QueuePriority uint32

// QueueConfig describes a queue's memory, all of it mapped on the queue's GPU. It
// stays the caller's, and must outlive the queue.
//
// The ring, the EOP buffer and the save area must each be a whole allocation of
// exactly the stated size, and the two pointers must lie in an allocation of one
// page (kfd_queue_acquire_buffers). SDMA queues have no EOP buffer or save area.
type QueueConfig struct {
	Type       QueueType
	Priority   QueuePriority
	SDMAEngine uint32 // only for QueueSDMAOnEngine

	Ring                      Addr
	RingSize                  uint64 // bytes: a power of two, from 1 KiB to 2 GiB
	ReadPointer, WritePointer Addr

	EOP     Addr
	EOPSize uint64

	// SaveAreaMemory has SaveArea.Size bytes, at the same address for the CPU and
	// the GPU. CreateQueue writes the headers.
	SaveArea       SaveArea
	SaveAreaMemory Mapped

	// After [Process.EnableRuntime], the kernel reports an exception of a compute
	// queue by setting bits in the CPU's 8 bytes at ErrorWord and firing ErrorEvent.
	ErrorWord  Addr
	ErrorEvent EventID
}

// A Queue is a ring that an engine reads.
type Queue struct {
	p        *Process
	id       QueueID
	kind     QueueType
	doorbell Doorbell
	bellID   uint64
	ring     Addr
	ringSize uint32
	saveArea Addr

	mu        sync.Mutex
	destroyed bool // id may name another queue by now
}

const doorbellsPerProcess, doorbellSize = 1024, 8

var errQueueDestroyed = errors.New("kfd: the queue is destroyed")

// CreateQueue makes a queue and starts it. The caller ends it with [Queue.Destroy].
func (g *GPU) CreateQueue(c QueueConfig) (*Queue, error) {
	if err := c.check(g.p.version); err != nil {
		return nil, err
	}
	c.SaveArea.writeHeaders(c.SaveAreaMemory, c.ErrorWord, c.ErrorEvent)
	args := uapi.CreateQueueArgs{
		GPUID:                 uint32(g.id),
		QueueType:             uint32(c.Type),
		QueuePercentage:       uapi.KFD_MAX_QUEUE_PERCENTAGE,
		QueuePriority:         uint32(c.Priority),
		SDMAEngineID:          c.SDMAEngine,
		RingBaseAddress:       uint64(c.Ring),
		RingSize:              uint32(c.RingSize),
		ReadPointerAddress:    uint64(c.ReadPointer),
		WritePointerAddress:   uint64(c.WritePointer),
		EOPBufferAddress:      uint64(c.EOP),
		EOPBufferSize:         c.EOPSize,
		CtxSaveRestoreAddress: uint64(c.SaveAreaMemory.Addr()),
		CtxSaveRestoreSize:    uint32(c.SaveArea.perXCC),
		CtlStackSize:          uint32(c.SaveArea.controlStack),
	}
	if err := g.p.ioctl("CREATE_QUEUE", uapi.AMDKFD_IOC_CREATE_QUEUE, uapi.Bytes(&args)); err != nil {
		return nil, detailed(err, "of type %d and priority %d (bytes: ring %d, EOP %d, control stack %d, save area %d for each XCC and %d in all)",
			c.Type, c.Priority, c.RingSize, c.EOPSize, c.SaveArea.controlStack, c.SaveArea.perXCC, c.SaveArea.Size())
	}
	q := &Queue{p: g.p, id: QueueID(args.QueueID), kind: c.Type, ring: c.Ring, ringSize: uint32(c.RingSize), saveArea: c.SaveAreaMemory.Addr()}
	q.bellID = args.DoorbellOffset / doorbellSize % doorbellsPerProcess
	var err error
	if q.doorbell, err = g.doorbell(args.DoorbellOffset); err != nil {
		return nil, errors.Join(err, q.Destroy())
	}
	return q, nil
}

// check refuses what the kernel would change without a word, or never see.
func (c *QueueConfig) check(v Version) error {
	switch {
	case c.RingSize < uapi.KFD_MIN_QUEUE_RING_SIZE || c.RingSize > math.MaxUint32 || c.RingSize&(c.RingSize-1) != 0:
		return fmt.Errorf("kfd: a ring of %d bytes is not a power of two from 1 KiB to 2 GiB", c.RingSize)
	case c.SaveArea.Size() > math.MaxUint32:
		return fmt.Errorf("kfd: the sizes of the save area, %+v, do not fit in 32 bits", c.SaveArea)
	case uint64(len(c.SaveAreaMemory)) != c.SaveArea.Size():
		return fmt.Errorf("kfd: the save area takes %d bytes, and its memory has %d", c.SaveArea.Size(), len(c.SaveAreaMemory))
	case c.Type == QueueSDMAOnEngine:
		return v.require(FeatureSDMAEngine, "choosing an SDMA engine")
	}
	return nil
}

// doorbell finds a queue's doorbell among those of the process on this GPU,
// which the first queue maps for good.
func (g *GPU) doorbell(offset uint64) (Doorbell, error) {
	// The mapping must have exactly the size of kfd_doorbell_process_slice.
	size := alignUp(doorbellsPerProcess*doorbellSize, pageSize)
	within := offset & (size - 1)

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.doorbells == nil {
		addr, err := g.p.Reserve(size, 0)
		if err != nil {
			return Doorbell{}, err
		}
		if g.doorbells, err = g.p.mapFixed(addr, size, uapi.MAP_SHARED, g.p.fd, offset-within); err != nil {
			return Doorbell{}, errors.Join(detailed(err, "for doorbells"), g.p.Unreserve(addr, size))
		}
	}
	return Doorbell{g.doorbells.word64(int(within))}, nil
}

// ID returns the queue's name in ioctls.
func (q *Queue) ID() QueueID { return q.id }

// OnFirstEngine reports whether the driver dealt SDMA engine 0 to a [QueueSDMA] of a gfx90a.
// Only the doorbell tells: allocate_doorbell gives each engine a range, and a mirror of it.
func (q *Queue) OnFirstEngine() bool {
	const first, perEngine, mirror = 0x100, 10, 512
	return q.bellID%mirror-first < perEngine
}

// Doorbell returns the queue's doorbell, which must not be rung after Destroy.
func (q *Queue) Doorbell() Doorbell { return q.doorbell }

// StopReason returns what an [Explainer] has to say of a queue that has stopped, or "".
func (q *Queue) StopReason() string {
	if driver, ok := q.p.driver.(Explainer); ok {
		return driver.ExplainStop(q.id)
	}
	return ""
}

func (q *Queue) ioctl(op string, request Request, arg []byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.destroyed {
		return errQueueDestroyed
	}
	return q.p.ioctl(op, request, arg)
}

// Update sets the queue's priority, and whether it runs. Stopping a queue
// preempts its waves; the firmware reads its descriptor again when it resumes.
func (q *Queue) Update(priority QueuePriority, run bool) error {
	args := uapi.UpdateQueueArgs{
		QueueID:         uint32(q.id),
		RingBaseAddress: uint64(q.ring),
		RingSize:        q.ringSize,
		QueuePercentage: flag(run) * uapi.KFD_MAX_QUEUE_PERCENTAGE,
		QueuePriority:   uint32(priority),
	}
	return q.ioctl("UPDATE_QUEUE", uapi.AMDKFD_IOC_UPDATE_QUEUE, uapi.Bytes(&args))
}

// SetCUMask confines the queue to the compute units whose bits are set. From
// gfx10 on they come in pairs.
func (q *Queue) SetCUMask(mask []uint32) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	args := uapi.SetCUMaskArgs{QueueID: uint32(q.id), NumCUMask: 32 * uint32(len(mask)), CUMaskPtr: pin(&pinner, mask)}
	return q.ioctl("SET_CU_MASK", uapi.AMDKFD_IOC_SET_CU_MASK, uapi.Bytes(&args))
}

// SetGWS takes or gives up the GPU's global wave synchronisation unit, which
// barriers across a grid need. One queue of the process can have it.
func (q *Queue) SetGWS(use bool) error {
	// The kernel gives all of the unit for any count but 0.
	args := uapi.AllocQueueGWSArgs{QueueID: uint32(q.id), NumGWS: flag(use)}
	return q.ioctl("ALLOC_QUEUE_GWS", uapi.AMDKFD_IOC_ALLOC_QUEUE_GWS, uapi.Bytes(&args))
}

// WaveState reports how much of the save area the preempted waves of a stopped
// compute queue occupy, in the control stack and after it. The kernel also
// brings the control stack in the save area up to date.
func (q *Queue) WaveState() (controlStack, waves uint64, err error) {
	args := uapi.GetQueueWaveStateArgs{QueueID: uint32(q.id), CtlStackAddress: uint64(q.saveArea)}
	if err := q.ioctl("GET_QUEUE_WAVE_STATE", uapi.AMDKFD_IOC_GET_QUEUE_WAVE_STATE, uapi.Bytes(&args)); err != nil {
		return 0, 0, err
	}
	return uint64(args.CtlStackUsedSize), uint64(args.SaveAreaUsedSize), nil
}

// Destroy preempts the queue and removes it. It does not drain the ring: signals
// of unfinished packets never fire. Once the queue is gone, later calls do
// nothing. It is gone after ETIME and EIO too, which mean that the GPU hangs.
func (q *Queue) Destroy() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.destroyed {
		return nil
	}
	args := uapi.DestroyQueueArgs{QueueID: uint32(q.id)}
	err := q.p.ioctl("DESTROY_QUEUE", uapi.AMDKFD_IOC_DESTROY_QUEUE, uapi.Bytes(&args))
	q.destroyed = err == nil || errors.Is(err, syscall.ETIME) || errors.Is(err, syscall.EIO) // pqm_destroy_queue
	return err
}

// Destroyed reports whether [Queue.Destroy] has removed the queue.
func (q *Queue) Destroyed() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.destroyed
}
