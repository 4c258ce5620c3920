package roc

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/kfd"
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
	// nextDone is for the present chunk. Going round with the chunks, the signals keep
	// launches off the lock of the agent's pool.
	nextDone *hsa.Signal
	// The platform's and the device's counts at the ring's last dispatch.
	transfers, codeLoads uint64
	scratch              scratchUse
}

func newComputeRing(d *Device, config QueueConfig) (r *computeRing, err error) {
	r = &computeRing{device: d, config: config}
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
			return nil, errors.Join(err, r.close())
		}
	}
	return r, nil
}

func (r *computeRing) close() error {
	if err := r.queue.Close(); err != nil {
		return err
	}
	for _, s := range append(r.chunkDone[:], r.nextDone, r.scratch.done) {
		if s != nil {
			s.Release()
		}
	}
	return r.args.Free()
}

// unlock rings for what was added under the lock. Doing so before unlocking
// keeps the doorbell from ever going backwards.
func (r *computeRing) unlock() {
	r.queue.Ring()
	r.mu.Unlock()
}

func (r *computeRing) stallForRoom() stall { return stall{ring: r.device.rings.retain(r)} }

// reserve checks d and gets all that it needs, in a ring that has room. It returns the
// space for its arguments, or else a signal to wait for or an error.
func (r *computeRing) reserve(d *hsa.Dispatch) (kfd.Mapped, *hsa.Signal, error) {
	kernel := d.Kernel()
	if kernel.Agent() != r.device.agent {
		return nil, nil, fmt.Errorf("kernel %q: %w", kernel.Info().Name, ErrOtherDevice)
	}
	if err := kernel.Err(); err != nil {
		return nil, nil, err
	}
	args, busy, err := r.reserveArgs(d)
	if args == nil {
		return nil, busy, err
	}
	if err := r.queue.ReserveScratch(d); err != nil {
		return nil, nil, err
	}
	if err := r.queue.ReserveHostcalls(d); err != nil {
		return nil, nil, err
	}
	return args, nil, nil
}

// reserveArgs returns space for d's arguments, or else a signal to wait for.
func (r *computeRing) reserveArgs(d *hsa.Dispatch) (kfd.Mapped, *hsa.Signal, error) {
	size, align := uint32(len(d.Args())), max(d.Kernel().Info().ArgAlign, argAlign)
	start := (r.chunkUsed + align - 1) &^ (align - 1)
	if start+size+argAlign > argChunkSize {
		if busy, err := r.nextChunk(); busy != nil || err != nil {
			return nil, busy, err
		}
		start = 0
	}
	r.chunkUsed = start + size
	return r.args.Bytes()[r.chunk*argChunkSize+int(start):], nil, nil
}

func (r *computeRing) nextChunk() (busy *hsa.Signal, err error) {
	if r.chunkDone[r.chunk] == nil {
		if r.nextDone == nil {
			if r.nextDone, err = r.device.agent.NewSignal(); err != nil {
				return nil, err
			}
		}
		r.queue.Barrier(nil, hsa.ScopeNone, r.nextDone)
		r.chunkDone[r.chunk], r.chunkUsed, r.nextDone = r.nextDone, argChunkSize, nil
	}
	next := (r.chunk + 1) % argChunks
	if done := r.chunkDone[next]; done != nil {
		if !done.Fired() {
			return done.Retain(), nil
		}
		if r.chunkDone[next] = nil; done.Rearm() {
			r.nextDone = done
		} else {
			done.Release()
		}
	}
	r.chunk = next
	return nil, nil
}

// dispatch adds d, after whatever the caches need. stale says that something
// other than this GPU's kernels may have written its inputs.
func (r *computeRing) dispatch(d *hsa.Dispatch, args kfd.Mapped, stale bool) {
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
	r.queue.Dispatch(d, args, acquire)
	r.scratch.unfenced = r.scratch.unfenced || d.NeedsScratch()
}
