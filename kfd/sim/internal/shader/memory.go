package shader

import "errors"

// Address is a GPU virtual address.
type Address uint64

// Access says why a wave wants an address. Exactly one of Read, Write and
// Execute is set.
type Access uint8

const (
	// Read is a scalar or vector load.
	Read Access = 1 << iota
	// Write is a store or, with Atomic, a read-modify-write.
	Write
	// Execute is an instruction fetch that missed the instruction cache.
	Execute
	// Atomic marks a read-modify-write. It is a CPU atomic on the span's bytes.
	Atomic
	// Float marks an Atomic on floating-point numbers.
	Float
	// System marks an instruction whose cache bits are the strongest that its
	// generation has, which is how compilers spell system scope: glc on gfx90a,
	// gfx10 and gfx11, sc0 and sc1 on gfx942, SCOPE_SYS on gfx12. An atomic's
	// glc or sc0 only asks for the old value, so an atomic is System only by sc1
	// on gfx942 and by SCOPE_SYS on gfx12.
	System
)

// Span is a run of GPU addresses that translate alike, with the host bytes
// behind them. Base and the first byte are both aligned to at least 8.
type Span struct {
	Base  Address
	Bytes []byte
}

// CacheOp is what a cache instruction asks of the L2 cache. Instructions that
// reach only the caches in front of L2 have neither bit.
type CacheOp uint8

const (
	// WriteBack makes the GPU's stores visible to the rest of the system.
	WriteBack CacheOp = 1 << iota
	// Invalidate makes the rest of the system's stores visible to the GPU.
	Invalidate
)

// ErrReplay says that a page is on its way. It is for a queue with [Queue.Replays].
var ErrReplay = errors.New("the access must be replayed")

// Memory is the address space that a dispatch runs in. Every fetch, load, store
// and atomic goes through it, scratch included; LDS does not.
type Memory interface {
	// Translate returns a span that contains addr. The larger it is, the faster
	// kernels run. The interpreter uses it, for the same access only, until the
	// current call of Start or Run returns or until it calls Cache. An error
	// ends the dispatch with a *FaultError, except that after [ErrReplay] the wave
	// tries its instruction again later.
	Translate(addr Address, access Access) (Span, error)

	// Peek is Translate for groups that run in parallel. Calls come from any goroutine, one at
	// a time, and while a span is in use nothing else is called. So their order must make no
	// difference. No span is written to: the stores are made later, through Translate, which is
	// also told of the reads. If Peek gives false, the access is left to Translate.
	Peek(addr Address, access Access) (Span, bool)

	// Cache is called for each write-back or invalidate instruction that reaches L2.
	Cache(op CacheOp)
}
