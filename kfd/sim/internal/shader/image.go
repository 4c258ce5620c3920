package shader

import (
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// texelInstruction is a load or a store that converts by its resource's format:
// image_load, image_store, or a buffer instruction with "format" in its name.
type texelInstruction struct {
	isa.Memory
	image      isa.Image
	access     Access
	components uint8 // a mask; those in it have consecutive registers
	soffset    scalarSource
}

// bindTexel returns nil for any other instruction.
func bindTexel(in *isa.Instruction) operation {
	t := &texelInstruction{Memory: in.Memory, image: in.Image, components: in.Image.Channels}
	run := t.runImage
	name, components, isBuffer := strings.Cut(in.Name, "_format_")
	if isBuffer {
		run, t.components = t.runBuffer, 1<<len(components)-1
		t.soffset = newScalarSource(in, in.Memory.SOffset, alu.B32)
	}
	_, plain := axesOf(in.Image.Dimension)
	switch {
	case in.Image.Extended || in.Memory.OtherSpace || strings.Contains(components, "_"):
		return nil
	case !plain && in.Image.Dimension < isa.DimOfResource:
		return nil
	case name == "image_load" || name == "buffer_load":
		t.access = Read
	case name == "image_store" || name == "buffer_store":
		t.access = Write
	default:
		return nil
	}
	if in.Memory.Scope == isa.SystemScope {
		t.access |= System
	}
	if t.access&Write != 0 || in.Memory.Scope == isa.GroupScope {
		return run
	}
	return func(w *wave) {
		run(w)
		w.poll()
	}
}

func (t *texelInstruction) runImage(w *wave) {
	if w.exec() == 0 {
		return
	}
	words := w.resourceWords(t.Base)
	s, missing := words.surface(w.target.processor.Generation)
	if s.format.kind == srgb && t.access&Write != 0 {
		missing = "to an sRGB image"
	}
	if missing != "" {
		w.fail(&UnimplementedError{Detail: missing})
		return
	}
	given, registers := s.axesFor(t.image.Dimension), t.image.Coordinates
	t.move(w, s.format, words.channelSelect(), func(lane int) (Address, bool) {
		var y, z uint32
		if given.rows {
			y = w.vector(registers[1])[lane]
		}
		if given.slices {
			z = w.vector(registers[1+bit(given.rows)])[lane]
		}
		return s.locate(w.vector(registers[0])[lane], y, z)
	})
}

func (t *texelInstruction) runBuffer(w *wave) {
	if w.exec() == 0 {
		return
	}
	words, r := w.resourceWords(t.Base), w.resource(t.Base, t.Indexed)
	format := words.bufferFormat(w.target.processor.Generation)
	if format.size() == 0 || r.interleaved != 0 {
		w.fail(&UnimplementedError{Detail: "of this format, or of a swizzled buffer"})
		return
	}
	soffset := uint32(t.soffset.read(w))
	base := r.base + Address(soffset)
	t.move(w, format, words.channelSelect(), func(lane int) (Address, bool) {
		index, offset := r.position(w, &t.Memory, lane)
		return base + r.locate(index, offset), r.holds(index, offset+uint64(format.size()), soffset)
	})
}

// move loads or stores each active lane's texel. Outside the resource a store is
// dropped, and a load gives what a texel of zeros would.
//
//go:norace
func (t *texelInstruction) move(w *wave, format texelFormat, s channelSelect, locate func(lane int) (addr Address, inside bool)) {
	for lanes := w.exec(); lanes != 0 && w.dispatch.queue.Replays; lanes = lanes.withoutFirst() {
		if addr, inside := locate(lanes.first()); inside && !w.probe(addr, format.size(), t.access) {
			return
		}
	}
	storing := t.access&Write != 0
	for lanes := w.exec(); lanes != 0; lanes = lanes.withoutFirst() {
		var buffer [16]byte
		lane, texel := lanes.first(), buffer[:format.size()]
		addr, inside := locate(lane)
		if storing {
			var components [4]uint32
			if w.target.storesBroadcast {
				first := w.vector(t.Data[0])[lane]
				components = [4]uint32{first, first, first, first}
			}
			t.eachComponent(w, func(i int, r *register) { components[i] = r[lane] })
			format.pack(texel, s, components)
		}
		if inside {
			w.observeOne(t.access, lane, addr, len(texel), false)
		}
		if inside && !w.copy(addr, texel, t.access) {
			return
		}
		if !storing {
			components := format.unpack(texel, s)
			t.eachComponent(w, func(i int, r *register) { r[lane] = components[i] })
		}
	}
}

func (t *texelInstruction) eachComponent(w *wave, visit func(component int, r *register)) {
	next := t.Data[0]
	for i := range 4 {
		if t.components>>i&1 != 0 {
			visit(i, w.vector(next))
			next++
		}
	}
}
