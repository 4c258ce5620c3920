package roc

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc/timeline"
)

const (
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
	users  int // guarded by ringPool.mu
	// gridSync is what the barriers of a cooperative ring work on, and else nil.
	gridSync *hsa.Block

	mu   sync.Mutex
	args ringArgs
	// The counts of foreign writes and of loaded code at the ring's last dispatch.
	foreignWrites, codeLoads uint64
	scratch                  scratchUse
	launches                 *[hsa.ComputeRingPackets]launch // by slot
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
	r.args.reused = true // the memory may have been another ring's
	if r.args.space, err = d.agent.NewArgSpace(argChunks * argChunkSize); err != nil {
		return nil, err
	}
	if r.queue, err = d.agent.NewComputeQueue(config.Priority); err != nil {
		return nil, errors.Join(err, r.args.space.Free())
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

// close leaves what the driver refuses to [hsa.System.RetryReleases].
func (r *computeRing) close() {
	_ = r.queue.Close()
	if r.scratch.done != nil {
		r.scratch.done.Release()
	}
	r.args.free()
	_ = r.gridSync.Free()
}

// unlock rings for what was added under the lock. Doing so before unlocking
// keeps the doorbell from ever going backwards.
func (r *computeRing) unlock() {
	r.queue.Ring()
	r.mu.Unlock()
}

// reserve checks d, gets all that it needs and stores its arguments. It returns their address, or
// [timeline.ErrBusy].
func (r *computeRing) reserve(d *Dispatch) (kfd.Addr, error) {
	kernel := d.Kernel()
	if kernel.Agent() != r.device.agent {
		return 0, fmt.Errorf("kernel %q: %w", kernel.Info().Name, ErrOtherDevice)
	}
	if err := kernel.Err(); err != nil {
		return 0, err
	}
	if !r.queue.HasRoom() {
		return 0, timeline.ErrBusy
	}
	if d.stored != nil {
		return d.stored.args, r.queue.ReserveScratch(d.Dispatch)
	}
	offset, err := r.reserveArgs(d.Dispatch)
	if err != nil {
		return 0, err
	}
	if err := r.queue.ReserveScratch(d.Dispatch); err != nil {
		return 0, err
	}
	if err := r.queue.ReserveHostcalls(d.Dispatch); err != nil {
		return 0, err
	}
	return r.args.space.Put(offset, d.Dispatch, r.queue), nil
}

// reserveGroup prepares for the first few dispatches that run side by side, so that no barrier
// and no wait for room comes between them. It returns their number, and the one that must go
// first: scratch can be replaced only while none of them runs.
func (r *computeRing) reserveGroup(dispatches []Dispatch) (count, first int, err error) {
	bytes := uint32(0)
	for i, d := range dispatches[:min(len(dispatches), maxGroup)] {
		more := argSize(d.Dispatch) + argAlignOf(d.Dispatch)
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
	if r.args.used+bytes > argChunkSize {
		err = r.nextChunk()
	}
	return count, first, err
}

// fencedBy is told of the signal of each barrier that follows whole launches.
func (r *computeRing) fencedBy(signal *hsa.Signal) {
	r.scratch.fencedBy(signal)
	r.args.fencedBy(signal)
}

// refresh adds what the caches need before the next kernel, and returns that one's acquire. stale
// says that something other than this GPU's kernels may have written its inputs.
func (r *computeRing) refresh(stale bool) hsa.Scope {
	if loads := r.device.codeLoads.Load(); loads != r.codeLoads {
		r.queue.InvalidateCode()
		r.codeLoads, stale = loads, true
	}
	if writes := r.device.foreignWrites.Load() + r.device.platform.foreignWrites.Load(); writes != r.foreignWrites {
		r.foreignWrites, stale = writes, true
	}
	if stale {
		return hsa.ScopeSystem
	}
	return hsa.ScopeAgent
}

func (r *computeRing) dispatch(d *Dispatch, args kfd.Addr, acquire hsa.Scope, command timeline.Ref) {
	index := r.queue.Written()
	r.launches[index%hsa.ComputeRingPackets] = launch{index: index, kernel: d.Kernel(), command: command}
	switch {
	case r.args.reused:
		r.args.reused = false
		r.queue.DispatchAt(d.Dispatch, args, hsa.ScopeSystem)
	case d.Beside:
		r.queue.DispatchBeside(d.Dispatch, args)
	default:
		r.queue.DispatchAt(d.Dispatch, args, acquire)
	}
	r.scratch.unfenced = r.scratch.unfenced || d.ScratchSize() > 0
}
