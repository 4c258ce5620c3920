package sim_test

import (
	"math"
	"slices"
	"sync"

	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/internal/kernelcase"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

const (
	aqlSlots = page / 64

	barrierBit    = 1 << 8
	acquireAgent  = 1 << 9
	acquireSystem = 2 << 9
	releaseAgent  = 1 << 11
	releaseSystem = 2 << 11
	ordered       = barrierBit | acquireSystem | releaseSystem
	agentScope    = barrierBit | acquireAgent | releaseAgent
)

type aqlQueue struct {
	queue
	saveArea   block
	inactive   signal
	errorWord  uint64
	errorEvent uint32
}

// planAQL prepares everything for CREATE_QUEUE.
func (g *gpu) planAQL() *aqlQueue {
	m, sizes := g.r.config.Model, g.r.config.Model.SaveArea()
	q := &aqlQueue{queue: g.planQueue(uapi.KFD_IOC_QUEUE_TYPE_COMPUTE_AQL), inactive: g.newSignal(0)}
	for slot := range uint64(aqlSlots) {
		store32(q.ring.address+64*slot, 1)
	}
	d := q.pointers.address
	store64(d+8, q.ring.address)
	store64(d+192, uint64(q.inactive))
	for offset, value := range map[uint64]uint32{24: aqlSlots, 64: 0x10000, 68: 0x20000, 72: m.CUs - 1, 76: m.WavesPerSIMD*m.SIMDsPerCU - 1, 136: 128, 180: 2} {
		store32(d+offset, value)
	}
	q.saveArea = g.alloc(uint64(sizes.Context+sizes.Debug)*uint64(m.XCCs), host)
	q.errorWord, q.errorEvent = d+2048, g.r.newEvent(uapi.KFD_IOC_EVENT_SIGNAL)
	for i := range m.XCCs {
		copy(q.saveArea.bytes()[i*sizes.Context:], uapi.Bytes(&uapi.ContextSaveAreaHeader{
			DebugOffset: (m.XCCs - i) * sizes.Context, DebugSize: m.XCCs * sizes.Debug, ErrPayloadAddr: q.errorWord, ErrEventID: q.errorEvent,
		}))
	}
	q.args.CtxSaveRestoreAddress, q.args.CtxSaveRestoreSize, q.args.CtlStackSize = q.saveArea.address, sizes.Context, sizes.ControlStack
	q.args.EOPBufferAddress, q.args.EOPBufferSize = g.alloc(page, hiddenVRAM).address, page
	return q
}

func (g *gpu) newAQL() *aqlQueue {
	q := g.planAQL()
	check(g.r.t, q.create())
	return q
}

type packet [64]byte

func newPacket(kind, header uint16, completion signal) (p packet) {
	le.PutUint16(p[0:], kind|header)
	le.PutUint64(p[56:], uint64(completion))
	return p
}

func barrier(header uint16, completion signal, dependencies ...signal) packet {
	p := newPacket(3, header, completion)
	for i, s := range dependencies {
		le.PutUint64(p[8+8*i:], uint64(s))
	}
	return p
}

// reserve waits for the next slot and returns its address.
func (q *aqlQueue) reserve() uint64 {
	if q.written-q.readIndex() >= aqlSlots {
		q.g.r.eventually("a free slot", func() bool { return q.written-q.readIndex() < aqlSlots })
	}
	slot := q.ring.address + q.written%aqlSlots*64
	q.written++
	store64(q.args.WritePointerAddress, q.written)
	return slot
}

func (q *aqlQueue) publish(p packet) {
	slot := q.reserve()
	copy(hostmem.Addr(slot+4).Bytes(60), p[4:])
	store32(slot, le.Uint32(p[:]))
}

func (q *aqlQueue) submit(packets ...packet) {
	for _, p := range packets {
		q.publish(p)
	}
	store64(q.doorbell, q.written-1)
}

// run submits packets, and waits for a barrier with a header after them.
func (q *aqlQueue) run(header uint16, packets ...packet) {
	done := q.g.newSignal(1)
	q.submit(append(packets, barrier(header, done))...)
	q.g.r.wait(done)
}

// block holds up the packets that follow, until the signal is set to zero.
func (q *aqlQueue) block() signal {
	gate := q.g.newSignal(1)
	q.submit(barrier(barrierBit, 0, gate))
	return gate
}

func (g *gpu) pm4(words ...uint32) packet {
	p := newPacket(0, barrierBit, 0)
	p[2] = 1
	le.PutUint32(p[4:], 0xc0023f00)
	le.PutUint64(p[8:], g.upload(wordBytes(words), host).address)
	le.PutUint32(p[16:], uint32(len(words))|1<<23)
	le.PutUint32(p[20:], 10)
	return p
}

func (g *gpu) invalidateCode() packet {
	if g.r.config.Model.Generation == config.GFX9 {
		return g.pm4(0xc0055800, 0x28840000, 0xffffffff, 0xff, 0, 0, 0)
	}
	return g.pm4(0xc0065800, 0, 0xffffffff, 0xff, 0, 0, 0, 0x4381)
}

// giveScratch describes scratch of some waves for each XCC or shader engine, in
// a block that has a fraction of the bytes that it should.
func (q *aqlQueue) giveScratch(waveBytes, waves uint32, divisor uint64) block {
	m, d := q.g.r.config.Model, q.pointers.address
	waveBytes = config.AlignUp(waveBytes, m.ScratchGranule)
	groups := m.XCCs
	if m.Generation >= config.GFX11 {
		groups = m.ShaderEngines
	}
	total := waveBytes * waves * groups
	b := q.g.alloc(uint64(total)/divisor, hiddenVRAM)
	for offset, value := range map[uint64]uint32{
		140: waves | waveBytes/m.ScratchGranule<<12, 176: waveBytes / 64,
		144: uint32(b.address), 148: uint32(b.address>>32) | m.ScratchSwizzle, 152: total / m.XCCs, 156: m.ScratchFormat,
	} {
		store32(d+offset, value)
	}
	store64(d+160, b.address)
	return b
}

// awaitStall waits for a request for scratch, and returns the lanes of a wave.
func (q *aqlQueue) awaitStall() uint32 {
	q.g.r.eventually("a request for scratch", func() bool { return q.inactive.value() != 0 })
	lanes, ok := map[uint64]uint32{1: 64, 0x400: 32}[q.inactive.value()]
	if !ok {
		q.g.r.t.Fatalf("the inactive signal is %#x", q.inactive.value())
	}
	return lanes
}

// A kernel is a case, loaded.
type kernel struct {
	*kernelcase.Case
	g    *gpu
	info codeobj.Kernel
	code block
}

var objects sync.Map // by case and target

func (g *gpu) load(name string, flags uint32) *kernel {
	k := &kernel{g: g, code: g.alloc(16*page, flags)}
	k.replace(name)
	return k
}

// replace loads another case at the same address.
func (k *kernel) replace(name string) {
	t, target := k.g.r.t, k.g.r.config.Model.Target
	k.Case = kernelcase.Get(t, name)
	cached, ok := objects.Load(name + target)
	if !ok {
		file, err := codeobj.Parse(kernelcase.Precompiled(k.Case))
		check(t, err)
		selected, err := file.Select(codeobj.DeviceTarget(target, false, true))
		check(t, err)
		cached, _ = objects.LoadOrStore(name+target, selected[0])
	}
	object := cached.(*codeobj.Object)
	image, err := object.Image(k.code.address)
	check(t, err)
	copy(k.code.bytes(), image)
	k.info = object.Kernels[0]
}

// A launch is a case's dispatch packet, with its memory.
type launch struct {
	packet
	k        *kernel
	kernargs block
	buffers  map[*kernelcase.Memory]block
}

func (k *kernel) prepare(header uint16, flags uint32) *launch {
	l := &launch{packet: newPacket(2, header, 0), k: k, kernargs: k.g.alloc(page, host), buffers: map[*kernelcase.Memory]block{}}
	addresses := map[*kernelcase.Memory]uint64{}
	for _, m := range k.Buffers() {
		l.buffers[m] = k.g.upload(m.Initial, flags)
		addresses[m] = l.buffers[m].address
	}
	args := l.kernargs.bytes()
	copy(args, k.Packed(addresses))
	l.packet[2] = 3
	for axis, name := range "xyz" {
		le.PutUint16(l.packet[4+2*axis:], uint16(k.Block[axis]))
		le.PutUint32(l.packet[12+4*axis:], k.Grid[axis]*k.Block[axis])
		for _, hidden := range k.info.Hidden {
			switch string(hidden.Kind) {
			case "hidden_block_count_" + string(name):
				le.PutUint32(args[hidden.Offset:], k.Grid[axis])
			case "hidden_group_size_" + string(name):
				le.PutUint16(args[hidden.Offset:], uint16(k.Block[axis]))
			}
		}
	}
	le.PutUint32(l.packet[24:], k.info.PrivateSize)
	le.PutUint32(l.packet[28:], k.info.LDSSize+k.DynamicLDS)
	le.PutUint64(l.packet[32:], k.code.address+k.info.Descriptor)
	le.PutUint64(l.packet[40:], l.kernargs.address)
	return l
}

func (l *launch) buffer(name string) block {
	i := slices.IndexFunc(l.k.Buffers(), func(m *kernelcase.Memory) bool { return m.Name == name })
	return l.buffers[l.k.Buffers()[i]]
}

// wrong returns the first difference from the case's answer, as the CPU sees memory.
func (l *launch) wrong() error {
	for m, b := range l.buffers {
		if err := m.Check(b.bytes()[:m.Size]); err != nil {
			return err
		}
	}
	return nil
}

func (l *launch) signalling(s signal) packet {
	p := l.packet
	le.PutUint64(p[56:], uint64(s))
	return p
}

// saxpy prepares the case saxpy, with code in host memory.
func (g *gpu) saxpy(header uint16, flags uint32) *launch {
	return g.load("saxpy", host).prepare(header, flags)
}

func float(b block, index int) float32 { return math.Float32frombits(le.Uint32(b.bytes()[4*index:])) }

type sdmaQueue struct{ queue }

func (g *gpu) newSDMA() *sdmaQueue {
	q := &sdmaQueue{g.planQueue(uapi.KFD_IOC_QUEUE_TYPE_SDMA)}
	if g.r.config.Model.SDMA0Inbound && g.r.config.Minor >= 17 {
		q.args.QueueType, q.args.SDMAEngineID = uapi.KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID, 1
	} else if g.r.config.Model.SDMA0Inbound {
		// The driver deals out the engines in turn.
		idle := g.planQueue(uapi.KFD_IOC_QUEUE_TYPE_SDMA)
		check(g.r.t, idle.create())
	}
	check(g.r.t, q.create())
	return q
}

func wordBytes(words []uint32) (b []byte) {
	for _, w := range words {
		b = le.AppendUint32(b, w)
	}
	return b
}

// write appends packets at the write pointer, wherever that is.
func (q *sdmaQueue) write(words []uint32) {
	q.g.r.eventually("room in the ring", func() bool { return q.written+4*uint64(len(words))-q.readIndex() < q.ring.size })
	for _, w := range words {
		store32(q.ring.address+q.written%q.ring.size, w)
		q.written += 4
	}
}

func (q *sdmaQueue) announce() {
	store64(q.args.WritePointerAddress, q.written)
	store64(q.doorbell, q.written)
}

func (q *sdmaQueue) submit(packets ...[]uint32) {
	words := slices.Concat(packets...)
	if left := q.ring.size - q.written%q.ring.size; left < 4*uint64(len(words)) {
		q.write(make([]uint32, left/4))
		q.announce()
	}
	q.write(words)
	q.announce()
}

// run submits transfers between the cache requests that the GPU needs, and waits.
func (q *sdmaQueue) run(transfers ...[]uint32) {
	done := q.g.newSignal(1)
	q.submit(q.g.bracket(transfers...), q.g.sdmaFence(done.word(), 0))
	q.g.r.wait(done)
}

var (
	hdpFlush  = []uint32{8, 0, 0x80000000, 0, 0, 0}
	gcrBefore = []uint32{0x111, 0, 0xc3c00000, 0, 0}
	gcrAfter  = []uint32{0x111, 0, 0x80400000, 0, 0}
)

func (g *gpu) bracket(transfers ...[]uint32) []uint32 {
	if g.r.config.Model.Generation == config.GFX9 {
		return slices.Concat(hdpFlush, slices.Concat(transfers...))
	}
	return slices.Concat(hdpFlush, gcrBefore, slices.Concat(transfers...), gcrAfter)
}

func lo(v uint64) uint32 { return uint32(v) }
func hi(v uint64) uint32 { return uint32(v >> 32) }

func sdmaCopy(to, from, bytes uint64) []uint32 {
	return []uint32{1, lo(bytes - 1), 0, lo(from), hi(from), lo(to), hi(to)}
}

func sdmaFill(to uint64, value, bytes uint32) []uint32 {
	return []uint32{0x8000000b, lo(to), hi(to), value, bytes - 4}
}

func sdmaPoll(s signal) []uint32 {
	return []uint32{0xb0000008, lo(s.word()), hi(s.word()), 0, 0xffffffff, 0x0fff0004}
}

func sdmaDecrement(s signal) []uint32 {
	return []uint32{0x5e00000a, lo(s.word()), hi(s.word()), 0xffffffff, 0xffffffff, 0, 0, 0}
}

func (g *gpu) sdmaFence(to uint64, value uint32) []uint32 {
	header := uint32(0x30005)
	if g.r.config.Model.Generation == config.GFX9 {
		header = 5
	}
	return []uint32{header, lo(to), hi(to), value}
}
