package kernel

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// A costFile has the process's counts as they were at its last completion signal. A program
// that has waited for its work has thus left them there, however it ends. The engine's lock guards it.
type costFile struct {
	file *os.File
	// The engine polls, and so misses a doorbell that the next one replaces. The
	// CPU's debug registers miss none, but there are only four of them.
	watched map[*gpu.Queue]breakpoints
}

func (p *Process) openCosts(path string) error {
	file, err := os.Create(path)
	if err == nil {
		p.costs = &costFile{file, map[*gpu.Queue]breakpoints{}}
		p.engine.BeforeSignal = p.writeCosts
	}
	return err
}

func (p *Process) writeCosts() {
	costs := struct {
		gpu.Counters
		Ioctls uint64 // apart from waits, whose number follows the simulator's speed
	}{p.engine.Counters(), p.nonWaits.Load()}
	for q, stores := range p.costs.watched {
		costs.Doorbells += max(stores.count(), q.Doorbells()) - q.Doorbells()
	}
	// No count falls, so the text never gets shorter. A reader notices a failure.
	text, _ := json.Marshal(costs)
	_, _ = p.costs.file.WriteAt(text, 0)
}

// watchDoorbells follows the making of a queue, and the mapping of doorbells.
func (p *Process) watchDoorbells() {
	if p.costs == nil {
		return
	}
	for q := range p.queues.all() {
		_, known := p.costs.watched[q.hardware]
		if page := q.device.doorbellsOnCPU; !known && page != 0 && q.hardware.Kind == gpu.AQL {
			p.costs.watched[q.hardware] = watchStores(page + hostmem.Addr(8*q.hardware.DoorbellID))
		}
	}
}

func (c *costFile) close() {
	if c == nil {
		return
	}
	for _, stores := range c.watched {
		for _, fd := range stores {
			_ = unix.Close(fd)
		}
	}
	_ = c.file.Close()
}

// breakpoints has a counter of perf_event_open for each thread, which includes those that it starts.
type breakpoints []int

// watchStores counts nothing where the kernel refuses.
func watchStores(word hostmem.Addr) (counters breakpoints) {
	const onWrite = 2 // HW_BREAKPOINT_W
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_BREAKPOINT, Size: unix.PERF_ATTR_SIZE_VER1, Bp_type: onWrite, Ext1: uint64(word), Ext2: 8,
		Bits: unix.PerfBitInherit | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if fd, err := unix.PerfEventOpen(&attr, id, -1, -1, unix.PERF_FLAG_FD_CLOEXEC); err == nil {
			counters = append(counters, fd)
		}
	}
	return counters
}

func (b breakpoints) count() (total uint64) {
	for _, fd := range b {
		var word [8]byte
		_, _ = unix.Read(fd, word[:]) // a failure counts nothing
		total += binary.NativeEndian.Uint64(word[:])
	}
	return total
}
