package shader

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hsa/codeobj"
)

var errUnmapped = errors.New("not mapped")

// machine stands in for the engine and the runtime: it is a Memory, a loader
// and a command processor.
type machine struct {
	t      testing.TB
	core   *Core
	queue  Queue
	blocks []Span
	next   Address

	spanLimit int              // if not zero, spans are at most this long
	late      map[Address]bool // the spans that give ErrReplay once
	cacheOps  []CacheOp
	peeks     int
	accesses  Access // every bit that Translate has seen
}

func newMachine(t testing.TB, target *Target) *machine {
	m := &machine{t: t, core: NewCore(target), next: 0x7f00_0000_0000}
	m.queue = Queue{Memory: m, SharedAperture: 1 << 48, PrivateAperture: 2 << 48, Doorbell: 0x123}
	m.queue.Address = m.alloc(make([]byte, 256))
	return m
}

// forEachTarget runs a parallel subtest on a fresh machine of each target.
func forEachTarget(t *testing.T, test func(*testing.T, *machine)) {
	for i := range targets {
		t.Run(targets[i].Name(), func(t *testing.T) {
			t.Parallel()
			test(t, newMachine(t, &targets[i]))
		})
	}
}

func (m *machine) Translate(addr Address, access Access) (Span, error) {
	m.accesses |= access
	for _, block := range m.blocks {
		if !block.contains(addr) {
			continue
		}
		if m.spanLimit != 0 {
			start := int(addr-block.Base) / m.spanLimit * m.spanLimit
			block = Span{block.Base + Address(start), block.Bytes[start:min(start+m.spanLimit, len(block.Bytes))]}
		}
		if m.late[block.Base] {
			delete(m.late, block.Base)
			return Span{}, ErrReplay
		}
		return block, nil
	}
	return Span{}, errUnmapped
}

func (m *machine) Peek(addr Address, access Access) (Span, bool) {
	if m.queue.Replays {
		return Span{}, false
	}
	m.peeks++
	span, err := m.Translate(addr, access)
	return span, err == nil
}

func (m *machine) Cache(op CacheOp) { m.cacheOps = append(m.cacheOps, op) }

// alloc maps a copy of contents, with a gap behind it.
func (m *machine) alloc(contents []byte) Address {
	const granule = 64
	block := Span{m.next, make([]byte, (len(contents)+granule)&^(granule-1))}
	copy(block.Bytes, contents)
	m.blocks = append(m.blocks, block)
	m.next += Address(len(contents))&^0xfff + 0x2000
	return block.Base
}

func (m *machine) bytes(addr Address, size int) []byte {
	block := m.blocks[slices.IndexFunc(m.blocks, func(s Span) bool { return s.contains(addr) })]
	return block.Bytes[addr-block.Base:][:size]
}

// program is a loaded code object.
type program struct {
	*codeobj.Object
	base Address
}

func (m *machine) load(file []byte) program {
	m.t.Helper()
	parsed, err := codeobj.Parse(file)
	if err != nil {
		m.t.Fatal(err)
	}
	objects, err := parsed.Select(codeobj.DeviceTarget(m.core.target.Name(), false, true))
	if err != nil {
		m.t.Fatal(err)
	}
	image, err := objects[0].Image(uint64(m.next))
	if err != nil {
		m.t.Fatal(err)
	}
	return program{objects[0], m.alloc(image)}
}

// shape is a launch in HIP's terms.
type shape struct {
	blocks, block [3]uint32
	lds, stack    uint32
}

func line(blocks, block uint32) shape {
	return shape{blocks: [3]uint32{blocks, 1, 1}, block: [3]uint32{block, 1, 1}}
}

// prepare does a runtime's work for a launch: arguments, packet and scratch.
func (m *machine) prepare(p program, name string, s shape, args []byte) *Launch {
	k := &p.Kernels[slices.IndexFunc(p.Kernels, func(k codeobj.Kernel) bool { return k.Name == name })]
	hidden := map[codeobj.ArgKind]uint32{
		codeobj.HiddenBlockCountX: s.blocks[0], codeobj.HiddenBlockCountY: s.blocks[1], codeobj.HiddenBlockCountZ: s.blocks[2],
		codeobj.HiddenGroupSizeX: s.block[0], codeobj.HiddenGroupSizeY: s.block[1], codeobj.HiddenGroupSizeZ: s.block[2],
		codeobj.HiddenGridDims: 3, codeobj.HiddenDynamicLDSSize: s.lds,
	}
	kernarg := make([]byte, k.ArgSize)
	copy(kernarg, args)
	for _, arg := range k.Hidden {
		copy(kernarg[arg.Offset:][:arg.Size], binary.LittleEndian.AppendUint32(nil, hidden[arg.Kind]))
	}
	l := &Launch{
		Descriptor: p.base + Address(k.Descriptor), LDSBytes: k.LDSSize + s.lds, PrivateBytes: k.PrivateSize,
		Kernarg: m.alloc(kernarg), Packet: m.alloc(make([]byte, 64)),
	}
	for axis := range 3 {
		l.Grid[axis], l.Group[axis] = s.blocks[axis]*s.block[axis], uint16(s.block[axis])
	}
	if k.DynamicStack {
		l.PrivateBytes += s.stack
	}
	m.provideScratch(l.PrivateBytes*k.WaveSize, 32)
	return l
}

// provideScratch sets the queue's scratch up as ROCr's InitScratchSRD does.
func (m *machine) provideScratch(waveBytes, waves uint32) {
	waveBytes = (waveBytes + 1023) &^ 1023
	base := m.alloc(make([]byte, waveBytes*waves))
	format := uint32(0x00ea4fac)
	if m.core.target.wave32 {
		format = 0x21814fac
	}
	m.queue.Scratch = Scratch{base, waveBytes, waves, [4]uint32{uint32(base), uint32(base>>32) | 1<<31, waveBytes * waves, format}}
}

func (m *machine) start(l *Launch) *Dispatch {
	m.t.Helper()
	d, err := m.core.Start(&m.queue, l)
	if err != nil {
		m.t.Fatal(err)
	}
	return d
}

// finish runs a dispatch until it stops for good, and releases it.
func (m *machine) finish(d *Dispatch) (State, error) {
	m.t.Helper()
	defer d.Release()
	const slices, budget = 20_000, 10_007
	for range slices {
		if state, err := d.Run(budget); state != Running || err != nil {
			return state, err
		}
	}
	m.t.Fatal("the dispatch does not end")
	return Running, nil
}

func (m *machine) mustRun(l *Launch) {
	m.t.Helper()
	if state, err := m.finish(m.start(l)); state != Finished || err != nil {
		m.t.Fatalf("the dispatch ended in state %d with error %v", state, err)
	}
}

func le32(values ...uint32) (bytes []byte) {
	for _, v := range values {
		bytes = binary.LittleEndian.AppendUint32(bytes, v)
	}
	return bytes
}

func pointers(addresses ...Address) (bytes []byte) {
	for _, a := range addresses {
		bytes = binary.LittleEndian.AppendUint64(bytes, uint64(a))
	}
	return bytes
}

func (m *machine) word(addr Address) uint32 { return binary.LittleEndian.Uint32(m.bytes(addr, 4)) }

func targetNamed(name string) *Target {
	target, err := TargetByName(name)
	if err != nil {
		panic(err)
	}
	return target
}
