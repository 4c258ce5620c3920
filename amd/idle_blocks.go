package amd

import (
	"container/list"
	"math"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/internal/ordered"
	"github.com/rocgo/rocgo/roc/timeline"
)

// These bound what one allocation examines of the blocks that it cannot be sure to get.
const (
	maxReadyCandidates = 32
	maxLanes           = 16
	maxLaneCandidates  = 4
)

// idleKey orders blocks by queue, then by size, then by age.
type idleKey struct{ queue, size, serial uint64 }

func (k idleKey) order() ordered.Key { return ordered.Key{k.queue, k.size, k.serial} }

func (b *Block) sizeKey() idleKey { return idleKey{size: b.size, serial: b.serial} }

func (b *Block) queueKey() idleKey {
	key := b.sizeKey()
	if !b.freed.IsZero() {
		key.queue = b.freed.Timeline().Name().ID
	}
	return key
}

// idleBlocks finds the best fit among a pool's freed blocks, under the pool's lock. A block is
// pending until its free is seen to be complete, and then ready.
type idleBlocks struct {
	byQueue, ready ordered.Map[idleKey, Block] // nil until a block is filed
	// newest stays out of the maps for as long as it can, since a loop often asks for
	// just what it has freed.
	newest *Block
	serial uint64

	lanes       map[*timeline.Timeline]*lane
	recentLanes list.List // of *lane; that of the last free is in front

	// news has the lanes whose alarms have rung. Its lock is a leaf.
	newsMu  sync.Mutex
	news    []*lane
	hasNews atomic.Bool
	onNews  func()
}

// A lane is the pending blocks of one queue. It has an alarm set for the first, or is among the news.
type lane struct {
	timeline *timeline.Timeline
	pending  list.List // of *Block, oldest first
	place    *list.Element
	ring     func()
}

func (s *idleBlocks) add(b *Block) {
	s.file()
	s.serial++
	s.newest, b.serial = b, s.serial
}

// mayHaveReady is false if no block can become ready but by an alarm.
func (s *idleBlocks) mayHaveReady() bool {
	return s.newest != nil || s.ready != nil && s.ready.Len() > 0
}

// file moves the newest block to the maps.
func (s *idleBlocks) file() {
	b := s.newest
	if b == nil {
		return
	}
	if s.ready == nil {
		s.byQueue = ordered.NewMapBy[idleKey, Block](idleKey.order)
		s.ready = ordered.NewMapBy[idleKey, Block](idleKey.order)
		s.lanes = make(map[*timeline.Timeline]*lane)
	}
	s.newest = nil
	s.byQueue.Set(b.queueKey(), b)
	if b.freed.SeenComplete() {
		s.ready.Set(b.sizeKey(), b)
		return
	}
	l, known := s.lanes[b.freed.Timeline()]
	if !known {
		l = s.newLane(b.freed.Timeline())
	}
	b.pending = l.pending.PushBack(b)
	s.recentLanes.MoveToFront(l.place)
	if !known {
		s.advance(l)
	}
}

func (s *idleBlocks) newLane(t *timeline.Timeline) *lane {
	l := &lane{timeline: t}
	l.place = s.recentLanes.PushFront(l)
	l.ring = func() {
		s.newsMu.Lock()
		s.news = append(s.news, l)
		s.hasNews.Store(true)
		s.newsMu.Unlock()
		s.onNews()
	}
	s.lanes[t] = l
	return l
}

// advance makes the complete blocks of a lane without an alarm ready, and sets one or ends the lane.
func (s *idleBlocks) advance(l *lane) {
	for l.pending.Len() > 0 {
		b := l.pending.Front().Value.(*Block)
		if b.freed.Notify(l.ring) {
			return
		}
		l.pending.Remove(b.pending)
		b.pending = nil
		s.ready.Set(b.sizeKey(), b)
	}
	s.recentLanes.Remove(l.place)
	delete(s.lanes, l.timeline)
}

// update makes ready all blocks whose free has been seen to be complete.
func (s *idleBlocks) update() {
	s.file()
	if !s.hasNews.Load() {
		return
	}
	s.newsMu.Lock()
	news := s.news
	s.news = nil
	s.hasNews.Store(false)
	s.newsMu.Unlock()
	for _, l := range news {
		s.advance(l)
	}
}

// poll is like update, but first looks at the signals of every queue that has pending blocks.
func (s *idleBlocks) poll() {
	s.file()
	for t := range s.lanes {
		t.Last().Poll()
	}
	s.update()
}

// requestFences makes sure that the pending blocks whose frees are submitted come to be seen
// complete, and returns their bytes.
func (s *idleBlocks) requestFences() (bytes uint64) {
	for _, l := range s.lanes {
		for e := l.pending.Front(); e != nil; e = e.Next() {
			b := e.Value.(*Block)
			if status, _ := b.freed.Status(); status != Queued {
				bytes += b.size
			}
		}
	}
	return bytes
}

func (s *idleBlocks) remove(b *Block) {
	switch {
	case b == s.newest:
		s.newest = nil
		return
	case b.pending != nil:
		s.lanes[b.freed.Timeline()].pending.Remove(b.pending)
		b.pending = nil
	default:
		s.ready.Delete(b.sizeKey())
	}
	s.byQueue.Delete(b.queueKey())
}

// find returns a block of at least size bytes and at most twice that: the smallest that q has
// freed, or else one that usable accepts. Unless it is thorough, it examines only a few of those.
func (s *idleBlocks) find(q *HostQueue, size uint64, thorough bool, usable func(*Block) bool) *Block {
	if b := s.newest; b != nil && b.freed.Timeline() == q.timeline && b.size == size {
		return b
	}
	s.update()
	if s.byQueue == nil {
		return nil
	}
	own := idleKey{queue: q.Name().ID, size: size}
	if b := firstUsable(s.byQueue, (*Block).queueKey, own, 1, func(*Block) bool { return true }); b != nil {
		return b
	}
	if b := firstUsable(s.ready, (*Block).sizeKey, idleKey{size: size}, maxReadyCandidates, usable); b != nil {
		return b
	}
	for e, n := s.recentLanes.Front(), 0; e != nil && (thorough || n < maxLanes); e, n = e.Next(), n+1 {
		other := idleKey{queue: e.Value.(*lane).timeline.Name().ID, size: size}
		if b := firstUsable(s.byQueue, (*Block).queueKey, other, maxLaneCandidates, usable); b != nil {
			return b
		}
	}
	return nil
}

// firstUsable examines up to limit blocks that have the queue of want, and fit its size.
func firstUsable(blocks ordered.Map[idleKey, Block], keyOf func(*Block) idleKey, want idleKey, limit int, usable func(*Block) bool) *Block {
	from := want
	for range limit {
		b := blocks.AtOrAbove(from)
		if b == nil || keyOf(b).queue != want.queue || b.size-want.size > want.size {
			break
		}
		if usable(b) {
			return b
		}
		from = keyOf(b)
		from.serial++
	}
	return nil
}

// largestReady returns the largest ready block of up to size bytes, or nil.
func (s *idleBlocks) largestReady(size uint64) *Block {
	if s.ready == nil {
		return nil
	}
	return s.ready.AtOrBelow(idleKey{size: size, serial: math.MaxUint64})
}

func (s *idleBlocks) all() (blocks []*Block) {
	s.file()
	if s.byQueue == nil {
		return nil
	}
	for b := s.byQueue.AtOrAbove(idleKey{}); b != nil; {
		blocks = append(blocks, b)
		next := b.queueKey()
		next.serial++
		b = s.byQueue.AtOrAbove(next)
	}
	return blocks
}
