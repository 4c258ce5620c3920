package amd

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// ErrPoolClosed is the error of an allocation after [Pool.Close].
var ErrPoolClosed = errors.New("the pool is closed")

// Reuse says which proofs let a pool give one queue a block that another freed.
// A queue can always have its own back.
type Reuse uint8

// The reuse policies.
const (
	// ReuseFollowed takes a block whose free the queue has already waited for.
	ReuseFollowed Reuse = 1 << iota
	// ReuseCompleted takes a block whose free is seen to be complete.
	ReuseCompleted
	// ReuseByWaiting makes the queue wait for a block's free, when there is no
	// other memory.
	ReuseByWaiting
)

// PoolConfig describes a [Pool].
type PoolConfig struct {
	// Region and Shareable cannot change once the pool exists.
	Region hsa.Region
	// Shareable gives each block memory that can be exported by itself.
	Shareable bool
	// MaxSize, unless 0, is the most reserved bytes.
	MaxSize uint64
	// MinCapacity is the reserved bytes that [Device.Trim] leaves.
	MinCapacity uint64
	// ReleaseThreshold is the reserved bytes that [Device.ReleaseExcess] leaves.
	ReleaseThreshold uint64
	Reuse            Reuse
}

// PoolUsage counts bytes of blocks. Reserved ones are used or idle.
type PoolUsage struct {
	Reserved, ReservedHigh uint64
	Used, UsedHigh         uint64
}

// A Pool allocates and frees in the order of host queues: a freed block can serve
// later commands while earlier ones still use it. Its methods are safe for
// concurrent use.
type Pool struct {
	device    *Device
	region    hsa.Region
	shareable bool

	// These are for the device's poolSet.
	isDue    atomic.Bool
	duePlace int

	mu      sync.Mutex
	config  PoolConfig
	usage   PoolUsage
	growing uint64 // the bytes of blocks that are being made
	idle    idleBlocks
	used    []*Block
	peers   []*Device
	closed  bool
}

// A Block is memory of a pool. As a [roc.Backing] it may be more than was asked for, and goes back
// to its pool when it is freed, which must be once for each allocation.
type Block struct {
	roc.Backing
	pool  *Pool
	size  uint64
	index int // while in use: its place in pool.used

	// These are for while it is idle.
	freed   Event         // the last command that may use it
	serial  uint64        // its place in the order of frees
	pending *list.Element // in its lane, or nil
}

func newBlock(p *Pool, memory roc.Backing) *Block {
	return &Block{Backing: memory, pool: p, size: memory.Span().Size()}
}

// NewPool returns an empty pool.
func (d *Device) NewPool(config PoolConfig) *Pool {
	p := &Pool{device: d, region: config.Region, shareable: config.Shareable, config: config}
	p.idle.onNews = func() { d.pools.markDue(p) }
	d.pools.add(p)
	return p
}

// unlock ends a change to the pool.
func (p *Pool) unlock() {
	u := &p.usage
	u.ReservedHigh, u.UsedHigh = max(u.ReservedHigh, u.Reserved), max(u.UsedHigh, u.Used)
	if u.Reserved > p.config.ReleaseThreshold && (p.idle.mayHaveReady() || p.idle.hasNews.Load()) {
		p.device.pools.markDue(p)
	}
	gone := p.closed && u.Reserved == 0
	p.mu.Unlock()
	if gone {
		p.device.pools.remove(p)
	}
}

// noWait is a context that has ended, and so turns a wait into an error.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Allocate returns a block for commands that are enqueued on q from now on.
func (p *Pool) Allocate(ctx context.Context, q *HostQueue, size uint64) (*Block, error) {
	if err := p.DeviceErr(); err != nil {
		return nil, err
	}
	if b, err := p.reuse(q, size, false); b != nil || err != nil {
		return b, err
	}
	// A wait of the queue's is better than one of the caller's, so that comes last.
	b, err := p.grow(noWait, size)
	if !errors.Is(err, hsa.ErrOutOfMemory) && !errors.Is(err, context.Canceled) {
		return b, err
	}
	b, _ = p.reuse(q, size, true)
	if b == nil {
		if errors.Is(err, context.Canceled) {
			return p.grow(ctx, size)
		}
		return nil, err
	}
	if _, err := q.Join(ctx, b.freed); err != nil {
		b.freeAfter(b.freed)
		return nil, err
	}
	return b, nil
}

// reuse takes an idle block that q can use at once or, if desperate, after a wait.
func (p *Pool) reuse(q *HostQueue, size uint64, desperate bool) (*Block, error) {
	p.mu.Lock()
	defer p.unlock()
	if p.closed {
		return nil, ErrPoolClosed
	}
	policy := p.config.Reuse
	b := p.idle.find(q, size, desperate, func(b *Block) bool {
		return b.freed.IsZero() ||
			policy&ReuseByWaiting != 0 && desperate ||
			policy&ReuseFollowed != 0 && q.timeline.Follows(b.freed) ||
			policy&ReuseCompleted != 0 && isComplete(b.freed)
	})
	if b != nil {
		p.idle.remove(b)
		p.use(b)
	}
	return b, nil
}

// isComplete gives the command a fence, without which a pool would grow for as long as nobody asks.
func isComplete(e Event) bool {
	status, _ := e.Status()
	return status == Complete
}

// DeviceErr returns the error of the pool's device, except that a pool of host memory outlasts a fault.
func (p *Pool) DeviceErr() error {
	if p.region.IsHost() {
		return p.device.context.Err()
	}
	return p.device.gpu.Err()
}

func (p *Pool) use(b *Block) {
	b.index, p.used = len(p.used), append(p.used, b)
	p.usage.Used += b.size
}

// NewBuffer allocates the kind of memory that the pool has, but not from the pool.
func (p *Pool) NewBuffer(size uint64) (*roc.Buffer, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	buffer, err := p.device.gpu.NewBuffer(p.region, size)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return buffer, p.share(buffer)
}

// HasPlainVRAM reports whether the pool's kind of memory is that of [roc.Physical], and for its own
// device alone. Not every driver can map such memory on a peer.
func (p *Pool) HasPlainVRAM() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.region == hsa.VRAM && len(p.peers) == 0
}

// Admit lets the pool's device and peers use all that is mapped in a reservation.
func (p *Pool) Admit(r *roc.Reservation) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := r.Share(p.device.gpu)
	for _, peer := range p.peers {
		err = errors.Join(err, r.Share(peer.gpu))
	}
	return err
}

// share maps a new buffer on the peers, or frees it.
func (p *Pool) share(buffer *roc.Buffer) error {
	for _, peer := range p.peers {
		if err := buffer.Share(peer.gpu); err != nil {
			return errors.Join(err, buffer.Free())
		}
	}
	return nil
}

// claimRoom keeps a new block within the pool's maximum size, for which it may free idle ones.
func (p *Pool) claimRoom(size uint64) error {
	p.mu.Lock()
	defer p.unlock()
	most := p.config.MaxSize
	full := func() bool { return most != 0 && p.usage.Reserved+p.growing+size > most }
	if full() && size <= most {
		p.idle.requestFences()
		p.idle.poll()
		_ = p.release(func() uint64 { // whatever fails here shows as the shortage below
			if full() {
				return math.MaxUint64
			}
			return 0
		})
	}
	if full() {
		return fmt.Errorf("%w: the pool has %d of its maximum of %d bytes, and needs %d more", hsa.ErrOutOfMemory, p.usage.Reserved, most, size)
	}
	p.growing += size
	return nil
}

func (p *Pool) grow(ctx context.Context, size uint64) (*Block, error) {
	if err := p.claimRoom(size); err != nil {
		return nil, err
	}
	allocate := p.device.gpu.NewBufferContext
	if p.shareable {
		allocate = p.device.gpu.NewSoleBufferContext
	}
	buffer, err := allocate(ctx, p.region, size)
	p.mu.Lock()
	defer p.unlock()
	p.growing -= size
	if err != nil {
		return nil, err
	}
	if err := p.share(buffer); err != nil {
		return nil, err
	}
	b := newBlock(p, buffer)
	p.usage.Reserved += size
	p.use(b)
	return b, nil
}

// Free returns the block to its pool.
func (b *Block) Free() error {
	b.freeAfter(Event{})
	return nil
}

// freeAfter is like Free, but commands up to after may still use the block.
func (b *Block) freeAfter(after Event) {
	p := b.pool
	p.mu.Lock()
	defer p.unlock()
	last := len(p.used) - 1
	moved := p.used[last]
	p.used[b.index], moved.index = moved, b.index
	p.used[last], p.used = nil, p.used[:last]
	p.usage.Used -= b.size
	b.freed = after.OrderOnly()
	p.idle.add(b)
	if p.closed {
		_ = p.releaseTo(0) // it can only fail for a second free
	}
}

// release frees ready blocks, the largest first, of up to the size that limit gives each time.
func (p *Pool) release(limit func() uint64) (err error) {
	p.idle.update()
	for b := p.idle.largestReady(limit()); b != nil; b = p.idle.largestReady(limit()) {
		p.idle.remove(b)
		p.usage.Reserved -= b.size
		err = errors.Join(err, b.Backing.Free())
	}
	return err
}

// releaseTo frees ready blocks for as long as at least keep bytes stay reserved.
func (p *Pool) releaseTo(keep uint64) error {
	return p.release(func() uint64 { return p.usage.Reserved - min(keep, p.usage.Reserved) })
}

func (p *Pool) releaseExcess() error {
	p.mu.Lock()
	defer p.unlock()
	return p.release(func() uint64 {
		if p.usage.Reserved > p.config.ReleaseThreshold {
			return math.MaxUint64
		}
		return 0
	})
}

// TrimTo frees idle blocks for as long as at least keep bytes stay reserved.
func (p *Pool) TrimTo(keep uint64) error {
	p.mu.Lock()
	defer p.unlock()
	p.idle.poll()
	return p.releaseTo(keep)
}

func (p *Pool) holdsMemoryOf(d *roc.Device, vram bool) bool {
	if vram {
		return p.device.gpu == d && !p.region.IsHost()
	}
	return p.region.IsHost()
}

// reclaim frees every ready block. Among the pending bytes it leaves out those that a command
// held on the host may use, since the caller could be what holds it.
func (p *Pool) reclaim() (freed, pending uint64) {
	p.mu.Lock()
	defer p.unlock()
	before := p.usage.Reserved
	p.idle.poll()
	_ = p.releaseTo(0) // whatever fails here shows as the shortage that led here
	return before - p.usage.Reserved, p.idle.requestFences()
}

// Config returns the pool's settings.
func (p *Pool) Config() PoolConfig {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.config
}

// Configure changes the pool's settings, other than those that cannot.
func (p *Pool) Configure(config PoolConfig) error {
	p.mu.Lock()
	defer p.unlock()
	if p.closed {
		return ErrPoolClosed
	}
	p.config = config
	p.config.Region, p.config.Shareable = p.region, p.shareable
	return nil
}

// Usage returns the pool's counts.
func (p *Pool) Usage() PoolUsage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.usage
}

// ResetHighMarks lowers the high-water marks to the present counts.
func (p *Pool) ResetHighMarks() {
	p.mu.Lock()
	defer p.unlock()
	p.usage.ReservedHigh, p.usage.UsedHigh = 0, 0
}

// SetAccess says whether a peer may use the pool's blocks. Taking access away
// spares future blocks the mapping, and leaves those that have it.
func (p *Pool) SetAccess(peer *Device, allow bool) error {
	if peer == p.device {
		return nil
	}
	if allow {
		// An empty pool must be refused too if the machine has no such path.
		probe, err := p.device.gpu.NewBuffer(p.region, 1)
		if err != nil {
			return err
		}
		if err := errors.Join(probe.Share(peer.gpu), probe.Free()); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.unlock()
	p.peers = slices.DeleteFunc(p.peers, func(d *Device) bool { return d == peer })
	if !allow {
		return nil
	}
	for _, b := range append(p.idle.all(), p.used...) {
		if err := b.Share(peer.gpu); err != nil {
			return err
		}
	}
	p.peers = append(p.peers, peer)
	return nil
}

// Access reports whether a device may use the pool's blocks.
func (p *Pool) Access(d *Device) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return d == p.device || p.region.IsHost() || slices.Contains(p.peers, d)
}

// Err returns [ErrPoolClosed] once the pool is closed.
func (p *Pool) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return ErrPoolClosed
	}
	return nil
}

// Close refuses further allocations. Blocks in use stay good until they are freed.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.unlock()
	if p.closed {
		return ErrPoolClosed
	}
	p.closed, p.config = true, PoolConfig{Region: p.region}
	p.idle.poll()
	return p.releaseTo(0)
}
