package hsa

import (
	"errors"
	"fmt"
	"math"
	"sync"
)

const (
	// maxWaveScratch is what the narrowest WAVESIZE field, gfx9's, can say.
	maxWaveScratch = (1<<13 - 1) * 1024
	// maxScratchWaves is the range of the WAVES field.
	maxScratchWaves = 1<<12 - 1
	// minEngineWaves lets a shader engine run the largest workgroup.
	minEngineWaves = maxGroupSize / 32
	// maxScratchRepeats is how often the firmware may ask again for one dispatch.
	maxScratchRepeats = 1000
	// resumeAttempts is how often a queue that is switched off asks to be switched on.
	resumeAttempts = 8
)

// scratchArea is private memory for a number of waves at once.
type scratchArea struct {
	block     *Block
	waveBytes uint64
	waves     uint64
}

// scratch is a compute queue's private memory.
//
// The firmware works from a copy of the queue's scratch fields, so they can
// change only while it is stalled on a dispatch that needs more, or switched off. The memory
// is allocated earlier, by the writer of that dispatch, who can be told of a
// shortage. The monitor then only has to install it.
type scratch struct {
	// Only the queue's writer uses these.
	promised      uint64 // bytes per wave
	promisedWaves uint64

	mu              sync.Mutex
	installed, next scratchArea
	// repeats counts the requests that installed has answered at one read index.
	repeats, repeatedAt uint64
}

// ScratchSize returns the bytes of its queue's private memory that each wave of the dispatch uses.
func (d *Dispatch) ScratchSize() uint64 { return d.waveScratch }

// ReserveScratch makes sure that the queue has enough private memory for d by
// the time d runs. It may add one packet.
func (q *ComputeQueue) ReserveScratch(d *Dispatch) error {
	if d.waveScratch <= q.scratch.promised {
		return nil
	}
	return q.growScratch(d)
}

func (q *ComputeQueue) growScratch(d *Dispatch) error {
	area, err := q.agent.allocateScratch(d.waveScratch)
	if err != nil {
		return fmt.Errorf("scratch memory for kernel %q: %w", d.kernel.info.Name, err)
	}
	s := &q.scratch
	s.mu.Lock()
	unused := s.next.block
	s.next, s.promised, s.promisedWaves = area, area.waveBytes, area.waves
	s.mu.Unlock()
	// Once the firmware is past this and stalls, no wave uses the old area.
	q.Barrier(nil, ScopeNone, nil)
	return unused.Free()
}

// allocateScratch has room for every wave that the GPU can hold, or for fewer
// where memory is short. The hardware then runs only that many at once.
func (a *Agent) allocateScratch(waveBytes uint64) (scratchArea, error) {
	enginesPerXCC, engines := a.shaderEngines()
	engineWaves := alignUp(uint64(a.node.ComputeUnits()), engines) / engines * uint64(a.node.ScratchSlotsPerCU)
	// The descriptor has 32 bits for the size of one XCC's part.
	engineWaves = min(engineWaves, math.MaxUint32/waveBytes/enginesPerXCC, maxScratchWaves/a.enginesPerWaveCount())
	for {
		engineWaves = max(engineWaves, minEngineWaves)
		block, err := a.allocate(waveBytes*engineWaves*engines, vramFlags, false)
		if !errors.Is(err, ErrOutOfMemory) || engineWaves == minEngineWaves {
			return scratchArea{block, waveBytes, engineWaves * engines}, err
		}
		engineWaves /= 2
	}
}

// enginesPerWaveCount is the number of shader engines that WAVES speaks for.
func (a *Agent) enginesPerWaveCount() uint64 {
	if a.traits.scratchPerEngine {
		return 1
	}
	perXCC, _ := a.shaderEngines()
	return perXCC
}

// shaderEngines gives each XCC at least one, which not every emulator's topology does.
func (a *Agent) shaderEngines() (perXCC, all uint64) {
	perXCC = uint64(max(a.node.ShaderEngines()/a.node.XCCs, 1))
	return perXCC, perXCC * uint64(a.node.XCCs)
}

// installScratch answers the firmware's request and lets it go on.
func (q *ComputeQueue) installScratch() *Fault {
	s := &q.scratch
	s.mu.Lock()
	defer s.mu.Unlock()
	var old *Block
	if s.next.block != nil {
		old, s.installed, s.next = s.installed.block, s.next, scratchArea{}
		q.describeScratch(s.installed)
	} else if !s.mayRepeat(q.control.Load64(queueReadIndex)) {
		return &Fault{Kind: BadPacket, Reason: "the firmware asks for more scratch memory than any dispatch declared"}
	}
	q.control.Store64(pageInactiveSignal+signalValue, 0)
	_ = old.Free() // what resists is freed, or reported, when the system closes
	return nil
}

// mayRepeat counts a request that has been answered already. ROCr answers any number,
// but a firmware that is never content would hang the queue.
func (s *scratch) mayRepeat(readIndex uint64) bool {
	if readIndex != s.repeatedAt {
		s.repeats, s.repeatedAt = 0, readIndex
	}
	s.repeats++
	return s.installed.block != nil && s.repeats <= maxScratchRepeats
}

// ReleaseScratch frees the queue's private memory. It is for the writer, once every
// dispatch that needs any is complete. Other kernels are briefly preempted.
func (q *ComputeQueue) ReleaseScratch() error {
	s := &q.scratch
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.promised == 0 {
		return nil
	}
	if err := q.queue.Update(q.priority.driverValue(), false); err != nil {
		return err
	}
	q.describeScratch(scratchArea{})
	unused := []*Block{s.installed.block, s.next.block}
	s.promised, s.installed, s.next = 0, scratchArea{}, scratchArea{}
	return errors.Join(q.resume(), freeAll(unused...))
}

// resume ends the domain if it cannot switch the queue on, so that no wait hangs.
func (q *ComputeQueue) resume() (err error) {
	for range resumeAttempts {
		if err = q.queue.Update(q.priority.driverValue(), true); err == nil {
			return nil
		}
	}
	err = fmt.Errorf("a compute queue cannot be switched on again: %w", err)
	q.domain.end(err)
	return err
}

// describeScratch follows ROCr's AqlQueue::InitScratchSRD.
func (q *ComputeQueue) describeScratch(area scratchArea) {
	a, c := q.agent, q.control
	var addr, waves uint64
	if area.block != nil {
		addr = uint64(area.block.Addr())
		_, engines := a.shaderEngines()
		waves = area.waves / engines * a.enginesPerWaveCount()
	}
	xccBytes := area.waveBytes * area.waves / uint64(a.node.XCCs)
	c.Store32(queueTmpring, uint32(waves|area.waveBytes/a.traits.scratchGranule<<12))
	c.Store32(queueScratchBuffer, uint32(addr))
	c.Store32(queueScratchBuffer+4, uint32(addr>>32)|a.traits.scratchSwizzle)
	c.Store32(queueScratchBuffer+8, uint32(xccBytes))
	c.Store32(queueScratchBuffer+12, a.traits.scratchDescriptor)
	c.Store64(queueScratchAddr, addr)
	c.Store64(queueScratchSize, xccBytes)
	c.Store32(queueScratchLane, uint32(area.waveBytes/64))
}

func (s *scratch) free() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return freeAll(s.installed.block, s.next.block)
}
