package check

import (
	"math"
	"sort"
	"strings"

	"github.com/rocgo/rocgo/internal/sourcemap"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

const (
	// keptWorks bounds the dispatches and transfers that are remembered. Earlier ones count as ordered.
	keptWorks = 1 << 16
	// maxWaves is the most that get numbers of their own in one dispatch.
	maxWaves = 1 << 28
)

// A queue is a hardware queue.
type queue struct {
	owners    []owner // of its packets, by position
	untracked stream  // for packets with no owner
}

type owner struct {
	position uint64
	command  *command
}

func (c *Checker) queue(id kfd.QueueID) *queue {
	if c.queues[id] == nil {
		c.queues[id] = new(queue)
	}
	return c.queues[id]
}

// RemoveQueue is told of one whose number may be used again.
func (c *Checker) RemoveQueue(id kfd.QueueID) { delete(c.queues, id) }

func (q *queue) ownerOf(position uint64) *command {
	for len(q.owners) > 1 && q.owners[1].position <= position {
		q.owners[0], q.owners = owner{}, q.owners[1:]
	}
	if len(q.owners) == 0 || q.owners[0].position > position {
		return nil
	}
	return q.owners[0].command
}

// A Packet is the place of a dispatch or a transfer.
type Packet struct {
	Queue    kfd.QueueID
	Name     string // of the queue
	Position uint64
	// Batch is equal for the packets of a queue that may run side by side.
	Batch uint64
}

// A Kernel is what the GPU can tell of one.
type Kernel struct {
	Symbol       string  // may be empty
	Image, Entry Address // the first is zero if it is unknown
	InHostMemory bool

	lines   *sourcemap.Lines
	located bool // lines has been looked for
}

// A Work is a dispatch or a transfer.
type Work struct {
	checker *Checker
	packet  Packet
	queue   *queue
	command *command // nil if the runtime tells nothing
	stream  *stream

	enqueued, started, ended, saw moment
	abandoned                     bool

	first, end waveID // its waves; a transfer has one
	ordered    waveID // all before it precede the work
	grid       *grid  // nil for a transfer
	*running          // nil once it has ended
}

// grid is what reports need of a dispatch.
type grid struct {
	kernel     *Kernel
	builtin    bool // it is a runtime's way to copy or fill
	items      [3]uint32
	group      [3]uint16
	width      int
	groupWaves waveID
}

// running is the state of work in progress.
type running struct {
	sharedBytes, privateBytes Address
	fencesWriteBack           bool

	layout  uint64
	extents [4]extent // the latest that it has used
	next    int
	known   *Work // the latest that has been found to precede it

	releases map[Address]*releases
	last     *shader.WaveAccess
	lastBy   *group
}

func (c *Checker) begin(p Packet, waves waveID) *Work {
	q := c.queue(p.Queue)
	w := &Work{checker: c, packet: p, queue: q, command: q.ownerOf(p.Position), stream: &q.untracked, running: new(running)}
	w.started = c.now()
	w.enqueued = w.started
	if w.command != nil {
		w.stream, w.enqueued, w.saw = w.command.stream, w.command.enqueued, max(c.hostSaw, w.command.stream.saw)
		for source := range w.command.follows {
			w.saw = max(w.saw, source.saw)
		}
		c.finishFrees(w.stream, w.command.number-1)
	}
	if len(c.works) == keptWorks {
		c.works[0], c.works = nil, c.works[1:]
	}
	w.first, w.end, c.nextWave = c.nextWave, c.nextWave+waves, c.nextWave+waves
	c.works = append(c.works, w)

	at := sort.Search(len(c.works), func(i int) bool { return c.works[i].first >= w.stream.ordered })
	for c.works[at] != w && c.works[at].precedes(w) {
		at++
	}
	w.ordered, w.stream.ordered = c.works[at].first, c.works[at].first
	return w
}

// BeginDispatch returns the watcher of a dispatch that is about to start.
func (c *Checker) BeginDispatch(p Packet, k *Kernel, l *shader.Launch, width int, target *shader.Target) *Work {
	g := &grid{kernel: k, items: l.Grid, group: l.Group, width: width}
	items, groups := 1, 1.0
	for axis, size := range l.Group {
		items, groups = items*int(size), groups*math.Ceil(float64(l.Grid[axis])/float64(size))
	}
	g.groupWaves = waveID((items + width - 1) / width)
	w := c.begin(p, waveID(min(groups, float64(maxWaves/g.groupWaves)))*g.groupWaves)
	w.grid, w.sharedBytes, w.privateBytes, w.fencesWriteBack = g, Address(l.LDSBytes), Address(l.PrivateBytes), target.FencesWriteBack()

	if r := c.find(l.Descriptor, w.started).region; r.kind == code {
		k.Image, k.lines, k.located = r.start, r.lines, true
	} else {
		g.builtin = w.command != nil || strings.HasPrefix(k.Symbol, "__amd_rocclr_") || k.Symbol == "" && k.InHostMemory
	}
	return w
}

// Watcher returns nil if there is nothing to check.
func (w *Work) Watcher() shader.Watcher {
	if !w.checker.has(config.Bounds | config.Uninit | config.Races) {
		return nil
	}
	return w
}

// BeginTransfer is for a copy or a fill that is about to start.
func (c *Checker) BeginTransfer(p Packet) *Work { return c.begin(p, 1) }

// End says that the work is complete.
func (w *Work) End() { w.ended, w.running = w.checker.now(), nil }

// Abandon says that the work will never be complete.
func (w *Work) Abandon() {
	w.End()
	w.abandoned = true
}

// precedes reports whether all of w is in order before all of a later work. Where the runtime does not
// tell of its waits, that is so unless the hardware may overlap them.
func (w *Work) precedes(later *Work) bool {
	switch {
	case w.abandoned || w.started < later.saw:
		return true
	case w.queue == later.queue && w.packet.Batch == later.packet.Batch && (w.command == nil || w.stream == later.stream):
		return false
	case w.command == nil || later.command == nil || w.command == later.command:
		return w.ended != 0 && w.ended < later.started
	}
	return w.command.precedes(later.command)
}

// workOf returns nil for a wave of work that has been forgotten.
func (c *Checker) workOf(wave waveID) *Work {
	at := sort.Search(len(c.works), func(i int) bool { return c.works[i].first > wave })
	if at == 0 {
		return nil
	}
	return c.works[at-1]
}

func (w *Work) owns(wave waveID) bool { return wave-w.first < w.end-w.first }

// follows reports whether a wave of other work precedes w.
func (w *Work) follows(wave waveID) bool {
	if wave < w.ordered || w.known != nil && w.known.owns(wave) {
		return true
	}
	earlier := w.checker.workOf(wave)
	if earlier != nil && !earlier.precedes(w) {
		return false
	}
	w.known = earlier
	return true
}

// sawAll is for work that has read a flag of the CPU's or of other work, which may have waited for anything.
func (w *Work) sawAll() {
	w.saw = w.checker.now()
	w.stream.saw = w.saw
}

// extentAt also reports whether the work has had to look it up.
func (w *Work) extentAt(a Address) (e *extent, isNew bool) {
	if w.layout != w.checker.layout {
		w.layout, w.extents = w.checker.layout, [len(w.extents)]extent{}
	}
	for i := range w.extents {
		if w.extents[i].holds(a) {
			return &w.extents[i], false
		}
	}
	w.next = (w.next + 1) % len(w.extents)
	w.extents[w.next] = w.checker.find(a, w.enqueued)
	return &w.extents[w.next], true
}

// isFreed reports whether a region was freed before the work was enqueued.
func (w *Work) isFreed(r *region) bool { return r.died != 0 && r.died < w.enqueued }

// shadows reports whether accesses to a region are remembered. A runtime's own memory follows protocols with the CPU.
func (w *Work) shadows(r *region) bool {
	if r.kind == block {
		return w.command == nil && !r.host && r != &w.checker.elsewhere
	}
	return (r.kind == code || r.kind == allocation) && !w.isFreed(r)
}
