package roc

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc/timeline"
)

const (
	argChunks    = 8
	argChunkSize = 2 * codeobj.MaxArgSize
	// argAlign is also left free at the end of a chunk, since a scalar load may
	// read past the last argument.
	argAlign = 64

	// maxGroup is the most kernels that are sure to start side by side.
	maxGroup = 64
	// stepsOfGroup is the packets that can come before a group's kernels: the barriers for
	// arguments, scratch and waits, and a code invalidation.
	stepsOfGroup = 4
)

// computeRing is a hardware compute queue and its argument space, shared by any
// number of virtual GPUs.
type computeRing struct {
	device *Device
	pool   *ringPool
	config QueueConfig
	queue  *hsa.ComputeQueue
	args   *hsa.Block
	users  int // guarded by ringPool.mu
	// gridSync is what the barriers of a cooperative ring work on, and else nil.
	gridSync *hsa.Block

	mu sync.Mutex
	// Arguments fill one chunk after the other. The read index does not show
	// that a kernel is done with its own, so a full chunk gets a signal.
	chunk     int
	chunkUsed uint32
	chunkDone [argChunks]*hsa.Signal
	// The platform's and the device's counts at the ring's last dispatch.
	transfers, codeLoads uint64
	scratch              scratchUse
	launches             *[hsa.ComputeRingPackets]launch // by slot
}

func newComputeRing(pool *ringPool, config QueueConfig) (*computeRing, error) {
	d := pool.domain.device
	// Whoever can launch must be able to wait, so the reserve of signals has to exist.
	signal, err := d.agent.NewSignal()
	if err != nil {
		return nil, err
	}
	signal.Release()
	r := &computeRing{device: d, pool: pool, config: config, launches: new([hsa.ComputeRingPackets]launch)}
	if r.args, err = d.agent.Allocate(hsa.Kernarg, argChunks*argChunkSize); err != nil {
		return nil, err
	}
	if r.queue, err = d.agent.NewComputeQueue(config.Priority); err != nil {
		return nil, errors.Join(err, r.args.Free())
	}
	if r.queue.SaveAreaTooSmall() {
		d.warn("this kernel insists on too small a wave save area, so preempting a busy GPU may hang it; Linux 6.18.4 has the fix")
	}
	if config.CUMask != nil {
		err = r.queue.SetCUMask(config.CUMask)
	} else if config.cooperative {
		err = r.makeCooperative()
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// close leaves what the driver refuses to [hsa.System.Tidy].
func (r *computeRing) close() {
	_ = r.queue.Close()
	for _, s := range append(r.chunkDone[:], r.scratch.done) {
		if s != nil {
			s.Release()
		}
	}
	_ = r.args.Free()
	_ = r.gridSync.Free()
}

// unlock rings for what was added under the lock. Doing so before unlocking
// keeps the doorbell from ever going backwards.
func (r *computeRing) unlock() {
	r.queue.Ring()
	r.mu.Unlock()
}

// reserve checks d and gets all that it needs. It returns the space for its arguments, or
// [timeline.ErrBusy].
func (r *computeRing) reserve(d *hsa.Dispatch) (kfd.Mapped, error) {
	kernel := d.Kernel()
	if kernel.Agent() != r.device.agent {
		return nil, fmt.Errorf("kernel %q: %w", kernel.Info().Name, ErrOtherDevice)
	}
	if err := kernel.Err(); err != nil {
		return nil, err
	}
	if !r.queue.HasRoom() {
		return nil, timeline.ErrBusy
	}
	size, align := uint32(len(d.Args())), argAlignOf(d)
	start := (r.chunkUsed + align - 1) &^ (align - 1)
	if start+size+argAlign > argChunkSize {
		if err := r.nextChunk(); err != nil {
			return nil, err
		}
		start = 0
	}
	r.chunkUsed = start + size
	if err := r.queue.ReserveScratch(d); err != nil {
		return nil, err
	}
	return r.args.Bytes()[r.chunk*argChunkSize+int(start):], r.queue.ReserveHostcalls(d)
}

func argAlignOf(d *hsa.Dispatch) uint32 { return max(d.Kernel().Info().ArgAlign, argAlign) }

// reserveGroup prepares for the first few dispatches that run side by side, so that no barrier
// and no wait for room comes between them. It returns their number, and the one that must go
// first: scratch can be replaced only while none of them runs.
func (r *computeRing) reserveGroup(dispatches []Dispatch) (count, first int, err error) {
	bytes := uint32(argAlign)
	for i, d := range dispatches[:min(len(dispatches), maxGroup)] {
		more := uint32(len(d.Args())) + argAlignOf(d.Dispatch)
		if i > 0 && (!d.Beside || bytes+more > argChunkSize) {
			break
		}
		if err := r.queue.ReserveHostcalls(d.Dispatch); err != nil {
			return 0, 0, err
		}
		if d.ScratchSize() > dispatches[first].ScratchSize() {
			first = i
		}
		count, bytes = count+1, bytes+more
	}
	if !r.queue.HasRoomFor(count + stepsOfGroup) {
		return 0, 0, timeline.ErrBusy
	}
	if r.chunkUsed+bytes > argChunkSize {
		err = r.nextChunk()
	}
	return count, first, err
}

func (r *computeRing) nextChunk() error {
	if r.chunkDone[r.chunk] == nil {
		done, err := r.device.agent.NewSignal()
		if err != nil {
			return err
		}
		r.queue.Barrier(nil, hsa.ScopeNone, done)
		r.chunkDone[r.chunk], r.chunkUsed = done, argChunkSize
	}
	next := (r.chunk + 1) % argChunks
	if done := r.chunkDone[next]; done != nil {
		if !done.Fired() {
			return timeline.ErrBusy
		}
		done.Release()
		r.chunkDone[next] = nil
	}
	r.chunk, r.chunkUsed = next, 0
	return nil
}

// refresh adds what the caches need before the next kernel, and returns that one's acquire. stale
// says that something other than this GPU's kernels may have written its inputs.
func (r *computeRing) refresh(stale bool) hsa.Scope {
	if loads := r.device.codeLoads.Load(); loads != r.codeLoads {
		r.queue.InvalidateCode()
		r.codeLoads, stale = loads, true
	}
	if transfers := r.device.platform.transfers.Load(); transfers != r.transfers {
		r.transfers, stale = transfers, true
	}
	if stale {
		return hsa.ScopeSystem
	}
	return hsa.ScopeAgent
}

func (r *computeRing) dispatch(d Dispatch, args kfd.Mapped, acquire hsa.Scope, command timeline.Ref) {
	index := r.queue.Written()
	r.launches[index%hsa.ComputeRingPackets] = launch{index, d.Kernel(), command}
	if d.Beside {
		r.queue.DispatchBeside(d.Dispatch, args)
	} else {
		r.queue.Dispatch(d.Dispatch, args, acquire)
	}
	r.scratch.unfenced = r.scratch.unfenced || d.ScratchSize() > 0
}
