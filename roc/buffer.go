package roc

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

// maxAlign is the strictest alignment of a buffer.
const maxAlign = slabSize

// ErrSharedBlock is the export of a buffer whose block holds other buffers.
var ErrSharedBlock = errors.New("the buffer shares its block with others")

// A Buffer is linear memory that the device has mapped. Whoever made it ends it with
// [Buffer.Free], or leaves it to [Platform.Close]. Its methods are safe for concurrent use.
type Buffer struct {
	Memory
	heap *heap // nil if its block goes straight back to the driver
	run  *run  // nil if it has its block to itself
}

// NewBuffer allocates size bytes, aligned to 4096 and not cleared.
func (d *Device) NewBuffer(region hsa.Region, size uint64) (*Buffer, error) {
	return d.newBuffer(context.Background(), region, size, 0)
}

// NewBufferContext is like [Device.NewBuffer]. Short of memory, that may wait for work behind which
// some is freed, and here ctx ends that wait.
func (d *Device) NewBufferContext(ctx context.Context, region hsa.Region, size uint64) (*Buffer, error) {
	return d.newBuffer(ctx, region, size, 0)
}

// NewSoleBufferContext is that for [Device.NewSoleBuffer].
func (d *Device) NewSoleBufferContext(ctx context.Context, region hsa.Region, size uint64) (*Buffer, error) {
	return d.newBuffer(ctx, region, size, granuleSize)
}

// NewSoleBuffer is like [Device.NewBuffer], but the buffer has a block to itself,
// aligned to align: 0 or a power of two up to 2 MiB.
func (d *Device) NewSoleBuffer(region hsa.Region, size, align uint64) (*Buffer, error) {
	blockSize, err := soleBlockSize(align)
	if err != nil {
		return nil, err
	}
	return d.newBuffer(context.Background(), region, size, blockSize)
}

// soleBlockSize counts on a block's being aligned to the largest power of two in its size.
func soleBlockSize(align uint64) (uint64, error) {
	if align&(align-1) != 0 || align > maxAlign {
		return 0, fmt.Errorf("%w: the alignment %d is not a power of two up to %d", ErrOutOfRange, align, maxAlign)
	}
	return max(align, granuleSize), nil
}

// NewSignalBuffer allocates one zeroed word of 8 bytes that the CPU and every GPU
// see at once, which makes it the cheapest to wait on.
func (d *Device) NewSignalBuffer() (*Buffer, error) {
	if err := d.agent.Enter(); err != nil {
		return nil, err
	}
	defer d.agent.Leave()
	b, err := d.NewBuffer(hsa.HostControl, 8)
	if err == nil {
		b.cpu.Store64(0, 0)
	}
	return b, err
}

func (d *Device) newBuffer(ctx context.Context, region hsa.Region, size, blockSize uint64) (*Buffer, error) {
	if region > hsa.HostControl || region == hsa.Kernarg || size == 0 {
		return nil, fmt.Errorf("%w: no buffer has %d bytes in region %d", ErrOutOfRange, size, region)
	}
	for memory := new(reclaimer); ; {
		b, err := d.tryBuffer(region, size, blockSize)
		if err == nil {
			return b, nil
		}
		if err := memory.reclaim(ctx, d, err); err != nil {
			return nil, err
		}
	}
}

// newControlBuffer allocates [hsa.HostControl] memory.
func (v *VirtualGPU) newControlBuffer(ctx context.Context, size uint64) (b *Buffer, err error) {
	err = v.retry(ctx, func() (err error) {
		b, err = v.device.tryBuffer(hsa.HostControl, size, 0)
		return err
	})
	return b, err
}

// tryBuffer reclaims nothing. Host memory is the platform's, and outlasts a fault of the device.
func (d *Device) tryBuffer(region hsa.Region, size, blockSize uint64) (*Buffer, error) {
	if err := d.Err(); err != nil && (!region.IsHost() || d.platform.Err() != nil) {
		return nil, err
	}
	h := &d.heaps[region]
	b, err := h.allocate(size, blockSize)
	if err != nil {
		return nil, err
	}
	b.device, b.region, b.size, b.heap = d, region, size, h
	if region.IsHost() {
		b.kind, b.cpu = KindHost, b.block.Bytes()[b.addr-b.block.Addr():]
		b.setExposed(region == hsa.HostNonCoherent)
	}
	b.trackNew()
	return b, nil
}

// NewBufferByPolicy allocates as [hsa.Agent.AllocateByPolicy] does.
func (d *Device) NewBufferByPolicy(region hsa.Region, size uint64) (*Buffer, error) {
	b, err := d.bufferOver(KindHost, 0, size, func() (*hsa.Block, error) { return d.agent.AllocateByPolicy(region, size) })
	if err == nil {
		b.region = region
		b.setExposed(region == hsa.HostNonCoherent)
	}
	return b, err
}

// bufferOver makes a buffer of size bytes from offset on in the block that create
// returns.
func (d *Device) bufferOver(kind Kind, offset, size uint64, create func() (*hsa.Block, error)) (*Buffer, error) {
	if size == 0 {
		return nil, fmt.Errorf("%w: no buffer has 0 bytes", ErrOutOfRange)
	}
	b := &Buffer{Memory: Memory{device: d, kind: kind, size: size}}
	err := d.withReclaim(context.Background(), func() (err error) {
		b.block, err = create()
		return err
	})
	if err != nil {
		return nil, err
	}
	if all := b.block.Size(); offset > all || size > all-offset {
		return nil, errors.Join(fmt.Errorf("%w: %d bytes at offset %d of %d", ErrOutOfRange, size, offset, all), b.block.Free())
	}
	b.addr = b.block.Addr() + kfd.Addr(offset)
	if b.block.Bytes() != nil {
		b.region, b.cpu = hsa.HostCoherent, b.block.Bytes()[offset:]
	}
	if kind == KindHost {
		trackBlock(d.platform.tracker, b.block)
		b.trackNew()
	}
	return b, nil
}

// NewManagedBuffer allocates as [hsa.Agent.AllocateManaged] does.
func (d *Device) NewManagedBuffer(size uint64) (*Buffer, error) {
	return d.bufferOver(KindHost, 0, size, func() (*hsa.Block, error) { return d.agent.AllocateManaged(size) })
}

// Pin makes a buffer of ordinary memory, as [hsa.Agent.Pin] does. Freeing the
// buffer leaves the memory to the caller.
func (d *Device) Pin(host []byte, readOnly bool) (*Buffer, error) {
	b, err := d.bufferOver(KindPointerGiven, 0, uint64(len(host)), func() (*hsa.Block, error) { return d.agent.Pin(host, readOnly) })
	if err == nil {
		b.readOnly = readOnly
	}
	return b, err
}

// PinCoarseGrained is like [Device.Pin], by [hsa.Agent.PinCoarseGrained].
func (d *Device) PinCoarseGrained(host []byte, readOnly bool) (*Buffer, error) {
	b, err := d.bufferOver(KindPointerGiven, 0, uint64(len(host)), func() (*hsa.Block, error) { return d.agent.PinCoarseGrained(host, readOnly) })
	if err == nil {
		b.readOnly, b.region = readOnly, hsa.HostNonCoherent
		b.setExposed(true)
	}
	return b, err
}

// Import makes a buffer of size bytes from offset on in a dma-buf, which the
// caller may then close.
func (d *Device) Import(file *os.File, offset, size uint64) (*Buffer, error) {
	b, err := d.bufferOver(KindInterop, offset, size, func() (*hsa.Block, error) {
		return importFile(file, d.agent.Import)
	})
	if err == nil && !b.block.IsOwnVRAM() {
		b.foreign = true
		b.setExposed(true)
		d.noteSharing()
	}
	return b, err
}

func importFile[T any](file *os.File, use func(kfd.FD) (*T, error)) (imported *T, err error) {
	raw, closed := file.SyscallConn()
	if closed == nil {
		closed = raw.Control(func(fd uintptr) { imported, err = use(kfd.FD(fd)) })
	}
	if closed != nil {
		return nil, fmt.Errorf("%w: %w", hsa.ErrNotDMABuf, closed)
	}
	return imported, err
}

// SharesBlock reports whether the buffer has been carved from a block, beside others.
func (b *Buffer) SharesBlock() bool { return b.run != nil }

// Export returns a dma-buf, which the caller must close, and the
// buffer's offset in it. A dma-buf is a whole block, so a buffer that was carved
// from one gives [ErrSharedBlock] unless the caller means to expose all of that.
func (b *Buffer) Export(wholeBlock bool) (file *os.File, offset uint64, err error) {
	if err := b.Span().check(); err != nil {
		return nil, 0, err
	}
	if b.SharesBlock() && !wholeBlock {
		return nil, 0, ErrSharedBlock
	}
	fd, err := b.block.Export()
	if err != nil {
		return nil, 0, err
	}
	return os.NewFile(uintptr(fd), "dma-buf"), uint64(b.addr - b.block.Addr()), nil
}

// Recreate returns a buffer of a new size and alignment, as for
// [Device.NewSoleBuffer], in the same region or else in coherent system memory. It
// has b's bytes as far as they go, and b is freed. No queued work may use b. After
// an error b is as it was, though a copy may still read it until [Device.UtilityWork] is idle.
func (b *Buffer) Recreate(ctx context.Context, size, align uint64, forceSystem bool) (*Buffer, error) {
	region := b.region
	if forceSystem && !region.IsHost() {
		region = hsa.HostCoherent
	}
	blockSize, err := soleBlockSize(align)
	if err != nil {
		return nil, err
	}
	fresh, err := b.device.newBuffer(ctx, region, size, blockSize)
	if err != nil {
		return nil, err
	}
	kept := min(size, b.size)
	err = b.device.onUtilityQueue(ctx, func(v *VirtualGPU) error {
		return v.Copy(ctx, fresh.Span().part(0, kept), b.Span().part(0, kept), nil)
	}, func() { _ = fresh.Free() })
	if err != nil {
		return nil, err
	}
	_ = b.Free() // what resists is freed, or reported, when the platform closes
	return fresh, nil
}

// Free gives the buffer up. No queued work may use it any more.
func (b *Buffer) Free() error {
	if b.freed.Swap(true) {
		return fmt.Errorf("%w: %#x", ErrFreed, uint64(b.addr))
	}
	if b.exposed.Load() {
		b.setExposed(false)
	}
	b.trackFreed()
	switch {
	case b.device.platform.system.HasLeakedQueues():
		return nil // it stays in place until the platform closes
	case b.heap == nil:
		return b.block.Free()
	}
	return b.heap.free(b)
}
