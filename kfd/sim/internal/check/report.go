package check

import (
	"cmp"
	"fmt"
	"path"
	"runtime"
	"strconv"
	"strings"

	"github.com/rocgo/rocgo/internal/sourcemap"
	"github.com/rocgo/rocgo/kfd/sim/internal/report"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// The kinds of report.
const (
	ruleBounds    report.Rule = "out of bounds"
	ruleFreed     report.Rule = "use after free"
	ruleFault     report.Rule = "page fault"
	ruleUnwritten report.Rule = "uninitialised read"
	ruleRace      report.Rule = "data race"
	ruleBarrier   report.Rule = "divergent barrier"
	ruleLeak      report.Rule = "leak"
)

// A reportKey is equal for reports that are counted as one: those of an instruction, or of a line.
type reportKey struct {
	rule     report.Rule
	symbol   string
	distance Address
	source   string
}

// report calls detail only for the first of its kind and place.
func (c *Checker) report(rule report.Rule, a access, detail func() string) {
	key := reportKey{rule: rule}
	if g := a.work.grid; g != nil && !g.builtin {
		key.symbol, key.distance = g.kernel.Symbol, a.pc-g.kernel.Entry
	}
	entry, known := c.reports[key]
	if !known {
		line := reportKey{rule: rule, symbol: key.symbol, source: a.source()}
		entry, known = c.reports[line]
		if !known || line.source == "" {
			entry, known = c.recorder.AddCounted(report.Violation{Rule: string(rule), Source: line.source, Detail: detail()}), false
		}
		if line.source != "" {
			c.reports[line] = entry
		}
		c.reports[key] = entry
	}
	if known {
		c.recorder.Repeat(entry)
	}
}

func (a access) source() string {
	if a.work.grid == nil {
		return ""
	}
	k := a.work.grid.kernel
	if !k.located {
		k.lines, k.located = sourcemap.New(a.work.checker.process.CodeObjectAt(k.Image)), true
	}
	return k.lines.At(uint64(a.pc - k.Image))
}

func (k *Kernel) name() string {
	if k.Symbol == "" {
		return fmt.Sprintf("%#x", k.Entry)
	}
	return sourcemap.Name(k.Symbol)
}

// actor returns a text such as `thread (1,0,0) of block (0,0,0) of kernel "scale"`.
func (a access) actor(withStream bool) string {
	w, text := a.work, "a copy or fill"
	if g := w.grid; g != nil && !g.builtin {
		text = fmt.Sprintf("%s of kernel %q", g.thread(a.wave-w.first, a.lane), g.kernel.name())
	}
	switch {
	case !withStream:
		return text
	case w.command == nil:
		return text + " on " + w.packet.Name
	}
	return text + " on " + w.stream.name()
}

func (g *grid) thread(wave waveID, lane int) string {
	var block, thread [3]uint64
	group, item := uint64(wave/g.groupWaves), uint64(int(wave%g.groupWaves)*g.width+lane)
	for axis, size := range g.group {
		whole, all := uint64(size), uint64(g.items[axis])
		groups := (all + whole - 1) / whole
		group, block[axis] = group/groups, group%groups
		own := min(whole, all-block[axis]*whole)
		item, thread[axis] = item/own, item%own
	}
	return fmt.Sprintf("thread (%d,%d,%d) of block (%d,%d,%d)", thread[0], thread[1], thread[2], block[0], block[1], block[2])
}

func (a access) verb() string {
	switch {
	case a.atomic:
		return "atomically updates"
	case a.write:
		return "writes"
	}
	return "reads"
}

func byteCount[N int | Address](n N) string {
	if n == 1 {
		return "1 byte"
	}
	return fmt.Sprint(n, " bytes")
}

func (r *region) String() string {
	switch {
	case r.kind == code:
		return "a module's code and variables"
	case r.kind == block:
		return "a driver's block of " + byteCount(r.end-r.start)
	case r.label != "":
		return fmt.Sprintf("the allocation %q of %s", r.label, byteCount(r.end-r.start))
	}
	return "an allocation of " + byteCount(r.end-r.start)
}

// describe gives the place of a global access by a region, which may be nil.
func (a access) describe(r *region, withStream bool) string {
	place := fmt.Sprintf("%#x, which is near no allocation", a.addr)
	switch {
	case a.space == shader.Shared:
		place = fmt.Sprintf("offset %d of the block's %s of shared memory", int32(a.addr), byteCount(a.work.sharedBytes))
	case a.space == shader.Private:
		place = fmt.Sprintf("offset %d of the thread's %s of private memory", int32(a.addr), byteCount(a.work.privateBytes))
	case r != nil:
		place = fmt.Sprintf("offset %d of %v", int64(a.addr-r.start), r)
	}
	return fmt.Sprintf("%s %s %s at %s", a.actor(withStream), a.verb(), byteCount(a.size), place)
}

// neighbour returns what an address that is in no allocation is told by.
func (c *Checker) neighbour(a access) *region {
	if a.work.command == nil {
		return c.nearest(a.addr, block)
	}
	if r := c.find(a.addr, a.work.enqueued).region; r.kind == allocation {
		return r
	}
	return c.nearest(a.addr, allocation)
}

func (c *Checker) reportBounds(a access) {
	c.report(ruleBounds, a, func() string { return a.describe(c.neighbour(a), false) })
}

func (c *Checker) reportFreed(r *region, a access) {
	c.report(ruleFreed, a, func() string { return a.describe(r, false) + ", which has been freed" })
}

func (c *Checker) reportEarlyFree(r *region, a access) {
	c.report(ruleFreed, a, func() string {
		return fmt.Sprintf("%s, which is freed on %s with no wait for that", a.describe(r, true), r.frees.stream.name())
	})
}

func (c *Checker) reportFault(a access) {
	r := c.neighbour(a)
	switch begunInside := r != nil && r.exact && a.addr-r.start < r.end-r.start; {
	case begunInside && r.died != 0:
		c.reportFreed(r, a)
	case !begunInside || a.addr+Address(a.size) <= r.end: // or else it has been reported
		c.report(ruleFault, a, func() string { return a.describe(r, false) })
	}
}

func (c *Checker) reportUnwritten(r *region, a access) {
	c.report(ruleUnwritten, a, func() string { return a.describe(r, false) + ", which nothing has written" })
}

// elsewhere gives the line of the other side of a report, if that is known.
func (a access) elsewhere() string {
	if source := a.source(); source != "" {
		return " at " + source
	}
	return ""
}

func (c *Checker) reportRace(r *region, a access, s stamp, o origin, wrote bool) {
	earlier := access{work: cmp.Or(c.workOf(s.wave()), a.work), wave: s.wave(), lane: o.at(a.addr).lane(), write: wrote}
	if g := earlier.work.grid; g != nil {
		earlier.pc = g.kernel.Entry + o.distance()
	}
	// A copy has no line, so the kernel's stands for the race.
	blamed := a
	if a.work.grid == nil || a.work.grid.builtin {
		blamed = earlier
	}
	c.report(ruleRace, blamed, func() string {
		across := earlier.work != a.work
		return fmt.Sprintf("%s, and %s %s there%s, with nothing to order the two",
			a.describe(r, across), earlier.actor(across), earlier.verb(), earlier.elsewhere())
	})
}

func (c *Checker) reportBarrier(present, absent access) {
	c.report(ruleBarrier, present, func() string {
		instead := "has ended"
		if absent.pc != 0 {
			instead = "is at another" + absent.elsewhere()
		}
		w := absent.work
		return fmt.Sprintf("%s waits at a barrier, but %s %s", present.actor(false), w.grid.thread(absent.wave-w.first, 0), instead)
	})
}

// reportLeak counts the allocations of one stack as one.
func (c *Checker) reportLeak(r *region) {
	var calls []string
	var source string
	for frames, more := runtime.CallersFrames(r.stack), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		name := path.Base(frame.Function)
		if source == "" && strings.HasPrefix(name, "hipapi.") || strings.HasPrefix(name, "runtime.") {
			continue
		}
		line := path.Base(frame.File) + ":" + strconv.Itoa(frame.Line)
		source, calls = cmp.Or(source, line), append(calls, fmt.Sprintf("%s (%s)", name, line))
	}
	key := reportKey{rule: ruleLeak, source: strings.Join(calls, ", called by ")}
	if entry, known := c.reports[key]; known {
		c.recorder.Repeat(entry)
		return
	}
	c.reports[key] = c.recorder.AddCounted(report.Violation{
		Rule: string(ruleLeak), Source: source, Detail: fmt.Sprintf("%v is still there at Close; it was made by %s", r, key.source),
	})
}
