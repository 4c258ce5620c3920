package gpu

import (
	"math/rand/v2"
	"time"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

const (
	// window is how many packets the processor fetches ahead. The read index can
	// therefore be that far ahead of the work that is complete.
	window = 16

	// doorbellPatience is how long a published packet may wait for its doorbell.
	doorbellPatience = 2 * time.Second

	// watchSpins is how often a step looks for the next header of the queue that
	// was rung last, to meet a packet that is still being written.
	watchSpins = 200
)

// aql is the command processor of one AQL queue. A packet passes the indices
// from fetched down to retired, and its slot those from freed to announced.
type aql struct {
	*Queue
	waves   shader.Queue
	packets [window]packet
	active  *packet    // being worked on
	order   *rand.Rand // of overlapping dispatches, which the host's timing does not disturb
	lag     lagger
	scratch scratchState
	fences  fences
	loaded  bool
	batch   uint64 // the last packet with the barrier bit

	commands []byte // of the PM4 buffer in progress

	rung      uint64 // the packets before this one have had their doorbell
	fetched   uint64
	launched  uint64
	retired   uint64
	freed     uint64 // slots before this one are INVALID again
	announced uint64 // the read index in memory

	// early is the packet at index rung, as it was first seen before its doorbell.
	early struct {
		raw   rawPacket
		index uint64
		seen  bool
	}
	waiting      bool // a packet has been seen and not rung
	waitingSince time.Duration
	ringsExactly bool // a doorbell has named the last packet written
}

func newAQL(q *Queue) *aql {
	a := &aql{Queue: q, order: rand.New(rand.NewPCG(q.engine.config.Seed, 1+uint64(q.ID)))}
	m := q.device.model
	a.waves = shader.Queue{
		Memory: a, Address: q.ReadPointer&^7 - queueReadIndex, Doorbell: q.DoorbellID,
		SharedAperture: SharedAperture, PrivateAperture: PrivateAperture, Interrupt: a.waveInterrupt, Clock: q.engine.Clock,
		ResidentWaves: int(m.CUs * m.SIMDsPerCU * m.WavesPerSIMD),
	}
	return a
}

func (a *aql) slots() uint64 { return a.RingBytes / packetBytes }

func (a *aql) at(index uint64) *packet { return &a.packets[index%window] }

// doorbellFor leaves out the producers that have an index and wait for its slot.
func (a *aql) doorbellFor(written uint64) uint64 { return min(written, a.announced+a.slots()) - 1 }

func (a *aql) pending() (first, end uint64) {
	// The doorbell may not have been seen yet, so ask the write index.
	written, _ := a.loadPointer(a.WritePointer)
	return a.retired, max(written, a.fetched)
}

func (a *aql) current() uint64 {
	if a.active == nil {
		return ^uint64(0)
	}
	return a.active.index
}

func (a *aql) abandon() {
	for i := range a.packets {
		if p := &a.packets[i]; p.dispatch != nil {
			p.dispatch.Release()
			p.dispatch = nil
		}
		if p := &a.packets[i]; p.work != nil {
			p.work.Abandon()
			p.work = nil
		}
	}
}

func (a *aql) step() (bool, error) {
	a.active = nil
	before := a.fetched + a.launched + a.retired
	rang, err := a.answerDoorbell()
	if err != nil {
		return true, err
	}
	if err := a.fetch(); err != nil {
		return true, err
	}
	if err := a.launch(); err != nil {
		return true, err
	}
	ran, err := a.runOne()
	if err != nil {
		return true, err
	}
	a.active = nil
	if err := a.retire(); err != nil {
		return true, err
	}
	progress := rang || ran || a.fetched+a.launched+a.retired != before
	// A busy processor announces its read index only now and then.
	if err := a.freeSlots(!progress || a.retired == a.fetched || a.engine.random.Uint32()%4 == 0); err != nil {
		return true, err
	}
	if !progress {
		err = a.watch()
	}
	return progress, err
}

func (a *aql) retire() error {
	before := a.retired
	for a.retired < a.launched && a.at(a.retired).done {
		a.retired++
	}
	if !a.engine.config.Quirks || a.retired == before || a.retired < a.rung || a.scratch.asked != 0 || a.scratch.usedOnce {
		return nil
	}
	_, err := a.setInactive(queueDrained)
	return err
}

func (a *aql) answerDoorbell() (bool, error) {
	last, rang := a.rang()
	if !rang {
		return false, nil
	}
	written, err := a.loadPointer(a.WritePointer)
	if err != nil {
		return true, err
	}
	end := last + 1
	switch {
	case end > written:
		a.violate(ruleAQLDoorbell, "the doorbell is %d and the write index %d", last, written)
		end = written
	case end == written:
		a.ringsExactly = true
	case end <= min(a.rung, a.slots()) && (written-end)%a.slots() == 0:
		a.violate(ruleAQLDoorbell, "the doorbell is the slot %d, and the write index %d", last, written)
	}
	if end > a.announced+a.slots() {
		a.violate(ruleRingFull, "packet %d was rung while the read index of a ring of %d was %d", last, a.slots(), a.announced)
	}
	// Producers may ring out of order, and polling misses a value that the next
	// store replaces. Hardware sees them all.
	if a.ringsExactly {
		end = written
	}
	a.rung, a.waiting = max(a.rung, end), false
	return true, nil
}

// read copies the packet at an index, if its header has been published.
func (a *aql) read(index uint64, raw *rawPacket, tries int) (bool, error) {
	if index-a.freed >= a.slots() {
		return false, nil
	}
	slot, err := a.ringAt(index * packetBytes)
	if err != nil {
		return false, err
	}
	for range tries {
		if packetType(slot.Word32().Load()) != typeInvalid {
			*raw = rawPacket(slot.Bytes(packetBytes))
			return true, nil
		}
	}
	return false, nil
}

// watch looks at the slot after the last doorbell, as the command processor may
// at any time.
func (a *aql) watch() error {
	if a.fetched <= a.rung && (!a.early.seen || a.early.index != a.rung) {
		tries := 1
		if a.engine.lastRung == a.Queue && a.engine.now-a.engine.lastDoorbell < 10*spinTime {
			tries = watchSpins
		}
		var err error
		a.early.seen, err = a.read(a.rung, &a.early.raw, tries)
		if !a.early.seen {
			return err
		}
		a.early.index = a.rung
		if a.ringsExactly && a.fetched == a.rung && a.fetched-a.retired < window && a.engine.random.Uint32()%2 == 0 {
			if _, err := a.fetchOne(); err != nil {
				return err
			}
		}
	}
	switch {
	case a.scheduled: // A virtual machine can stand still for any time.
	case !a.waiting:
		a.waiting, a.waitingSince = true, a.engine.now
	case a.engine.now-a.waitingSince > doorbellPatience:
		a.violate(ruleAQLDoorbell, "packet %d was published and never rung: the doorbell is %d", a.rung, int64(a.doorbell))
		// Run it, so that the program goes on to learn of the violation.
		a.rung, a.ringsExactly, a.waiting = a.rung+1, true, false
	}
	return nil
}

func (a *aql) fetch() error {
	for a.fetched < a.rung && a.fetched-a.retired < window {
		if ok, err := a.fetchOne(); !ok {
			return err
		}
	}
	return nil
}

func (a *aql) fetchOne() (bool, error) {
	p := a.at(a.fetched)
	if ok, err := a.read(a.fetched, &p.raw, 1); !ok {
		return false, err
	}
	p.index, p.done, p.halted, p.sawZero, p.began = a.fetched, false, false, 0, 0
	a.fetched++
	a.active = p
	if a.early.seen && a.early.index == p.index {
		a.checkUnchanged(&a.early.raw, &p.raw)
	}
	switch p.raw.kind() {
	case typeDispatch:
		a.rememberKernargs(p)
	case typeBarrierAnd:
		a.noteZeroDependencies(p)
	}
	a.active = nil
	return true, nil
}

func (a *aql) checkUnchanged(earlier, later *rawPacket) {
	if *earlier == *later {
		return
	}
	offset := 0
	for earlier[offset] == later[offset] {
		offset++
	}
	a.violate(ruleHeaderLast, "byte %d changed after the header was valid", offset)
}

// freeSlots gives the slots of fetched packets back, whether or not they have run.
func (a *aql) freeSlots(announce bool) error {
	end := min(a.fetched, a.rung)
	if a.engine.config.Lag == 0 {
		end = min(end, a.retired)
	}
	for ; a.freed < end; a.freed++ {
		p := a.at(a.freed)
		// A scratch handler looks for the stalled packet at the read index, and one that reclaims
		// scratch takes a packet behind that for complete.
		held := a.freed >= a.launched || a.scratch.reclaimable && a.freed >= a.retired
		if held && p.raw.kind() == typeDispatch && p.raw.privateBytes() > 0 {
			break
		}
		slot, err := a.ringAt(a.freed * packetBytes)
		if err != nil {
			return err
		}
		if p.index == a.freed {
			a.active = p
			a.checkUnchanged(&p.raw, (*rawPacket)(slot.Bytes(packetBytes)))
			a.active = nil
		}
		slot.Word32().Store(slot.Word32().Load()&^0xffff | uint32(typeInvalid))
	}
	if !announce || a.announced == a.freed {
		return nil
	}
	a.announced = a.freed
	return a.storeReadPointer(a.announced)
}

// launch starts packets in order, until one has to wait.
func (a *aql) launch() error {
	if ready, err := a.resumeScratch(); !ready {
		return err
	}
	for a.launched < a.fetched && !a.scratch.usedOnce {
		p := a.at(a.launched)
		if p.raw.barrier() && !a.drained() {
			return nil
		}
		if p.raw.barrier() {
			a.batch = p.index
		}
		a.active = p
		if started, err := a.start(p); !started || err != nil {
			return err
		}
		a.launched++
	}
	return nil
}

// drained reports whether every launched packet is complete.
func (a *aql) drained() bool {
	for i := a.retired; i < a.launched; i++ {
		if !a.at(i).done {
			return false
		}
	}
	return true
}

// start launches a dispatch, or executes any other packet to its end.
func (a *aql) start(p *packet) (bool, error) {
	raw := &p.raw
	if raw.acquire() == scopeReserved || raw.release() == scopeReserved {
		return false, a.reject(errorPacket, "a fence scope is 3")
	}
	if raw.kind() == typeDispatch {
		return a.startDispatch(p)
	}
	if p.began == 0 {
		p.began = a.engine.Clock()
	}
	var ready bool
	var err error
	switch {
	case raw.kind() == typeBarrierAnd || raw.kind() == typeBarrierOr:
		ready, err = a.barrierPassed(p)
	case raw.kind() != typeVendor:
		err = a.reject(errorPacket, "its type is %d", raw.kind())
	case raw.format() == formatBarrierValue:
		ready, err = a.valuePassed(p)
	case raw.format() == formatPM4:
		ready, err = true, a.executePM4(p)
	default:
		err = a.reject(errorVendor, "its vendor format is %d", raw.format())
	}
	if !ready || err != nil {
		return false, err
	}
	if raw.kind() != typeVendor || raw.format() == formatBarrierValue {
		a.engine.counters.Barriers++
	}
	// A barrier acquires after its wait, so that it covers what it waited for.
	a.acquire(raw.acquire())
	return true, a.complete(p)
}

// complete releases what a packet wrote, and then signals.
func (a *aql) complete(p *packet) error {
	p.done = true
	a.engine.counters.AQLPackets++
	a.release(p.raw.release())
	if p.raw.completion() == 0 {
		return nil
	}
	s, err := a.openSignal(p.raw.completion(), shader.Write)
	if err != nil {
		return err
	}
	d, err := a.descriptor()
	if err != nil {
		return err
	}
	if d.properties()&propertyProfiling != 0 {
		s.stamp(p.began, a.engine.Clock())
	}
	if s.value().Load() == 1 {
		a.announceZero(s.address + signalValue)
	}
	return a.raise(s, func() { s.value().Add(^uint64(0)) })
}
