package roc

import (
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

// Tracker returns the driver's, or nil.
func (p *Platform) Tracker() kfd.Tracker { return p.tracker }

// Range returns the span's addresses.
func (s Span) Range() kfd.Range { return kfd.Range{Addr: s.addr, Size: s.size} }

func blockRange(b *hsa.Block) kfd.Range { return kfd.Range{Addr: b.Addr(), Size: b.Size() + b.Slack()} }

// trackBlock is for a new block, which holds no buffer yet.
func trackBlock(t kfd.Tracker, b *hsa.Block) {
	if t != nil {
		t.Use(blockRange(b), kfd.Spare)
	}
}

func (b *Buffer) trackNew() {
	if t := b.device.platform.tracker; t != nil {
		t.Use(b.Span().Range(), kfd.Internal)
	}
}

func (b *Buffer) trackFreed() {
	switch t := b.device.platform.tracker; {
	case t == nil:
	case b.heap != nil:
		t.Use(b.Span().Range(), kfd.Spare)
	case b.kind == KindHost:
		t.Use(blockRange(b.block), kfd.Released)
	}
}
