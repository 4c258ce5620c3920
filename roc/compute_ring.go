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
		if err := r.queue.SetCUMask(config.CUMask); err != nil {
			r.close()
			return nil, err
		}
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
	size, align := uint32(len(d.Args())), max(kernel.Info().ArgAlign, argAlign)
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
	r.chunk = next
	return nil
}

// dispatch adds d, after whatever the caches need. stale says that something
// other than this GPU's kernels may have written its inputs.
func (r *computeRing) dispatch(d *hsa.Dispatch, args kfd.Mapped, stale bool, command timeline.Ref) {
	if loads := r.device.codeLoads.Load(); loads != r.codeLoads {
		r.queue.InvalidateCode()
		r.codeLoads, stale = loads, true
	}
	if transfers := r.device.platform.transfers.Load(); transfers != r.transfers {
		r.transfers, stale = transfers, true
	}
	acquire := hsa.ScopeAgent
	if stale {
		acquire = hsa.ScopeSystem
	}
	index := r.queue.Written()
	r.launches[index%hsa.ComputeRingPackets] = launch{index, d.Kernel(), command}
	r.queue.Dispatch(d, args, acquire)
	r.scratch.unfenced = r.scratch.unfenced || d.NeedsScratch()
}
