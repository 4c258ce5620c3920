package shader

import (
	"math"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// sampleInstruction reads an image through a sampler. Images have one level, so neither a level nor
// derivatives change the result.
type sampleInstruction struct {
	texelInstruction
	derivatives bool // two for each axis come before the coordinates
	gathers     bool // it gives one component of each of the four texels, unblended
}

// bindSample returns nil for any other instruction.
func bindSample(in *isa.Instruction) operation {
	s := &sampleInstruction{texelInstruction: texelInstruction{Memory: in.Memory, image: in.Image, components: in.Image.Channels}}
	switch in.Name {
	case "image_sample", "image_sample_lz", "image_sample_l":
	case "image_sample_d":
		s.derivatives = true
	case "image_gather4", "image_gather4_lz", "image_gather4_l":
		s.gathers, s.components = true, 0xf
	default:
		return nil
	}
	if _, plain := axesOf(in.Image.Dimension); in.Image.Extended || !plain && in.Image.Dimension < isa.DimOfResource {
		return nil
	}
	return s.run
}

// The values of a sampler's CLAMP fields that are implemented.
const (
	clampWrap      = 0
	clampMirror    = 1
	clampLastTexel = 2
	clampBorder    = 6
)

// A sampler is a decoded sampler resource.
type sampler struct {
	clamp      [3]uint32
	normalized bool
	linear     bool
}

// sampler decodes the first four words, or names what about them is not implemented.
func (r *resourceWords) sampler() (s sampler, missing string) {
	s = sampler{[3]uint32{r.bits(0, 2, 0), r.bits(0, 5, 3), r.bits(0, 8, 6)}, r.bits(0, 15, 15) == 0, r.bits(2, 21, 20) == 1}
	for _, mode := range s.clamp {
		if mode > clampLastTexel && mode != clampBorder {
			return s, "with this address mode"
		}
	}
	switch {
	case r.bits(2, 21, 20) > 1 || r.bits(2, 23, 22) != r.bits(2, 21, 20) || r.bits(2, 25, 24) != 0 || r.bits(0, 30, 27) != 0:
		return s, "with this filter"
	case r.bits(3, 31, 30) != 0:
		return s, "with a border colour"
	}
	return s, ""
}

// A footprint is the two texels along one axis that a sample lies between, and the second's weight.
// An index past the image is the border.
type footprint struct {
	index  [2]uint32
	weight float64
}

// footprint works in 256ths of a texel, as the hardware does.
func (s *sampler) footprint(axis int, coordinate float32, size uint32, blends bool) (f footprint) {
	position := float64(coordinate)
	if s.normalized {
		position *= float64(size)
	}
	if blends {
		position -= 0.5
	}
	if math.IsNaN(position) {
		position = 0
	}
	steps := int64(math.Round(min(max(position, -1<<40), 1<<40) * 256))
	for i := range f.index {
		f.index[i] = address(s.clamp[axis], steps>>8+int64(i), int64(size))
	}
	if blends {
		f.weight = float64(steps&255) / 256
	}
	return f
}

func address(clamp uint32, index, size int64) uint32 {
	switch clamp {
	case clampWrap:
		return uint32((index%size + size) % size)
	case clampMirror:
		index = (index%(2*size) + 2*size) % (2 * size)
		return uint32(min(index, 2*size-1-index))
	case clampLastTexel:
		return uint32(min(max(index, 0), size-1))
	}
	return uint32(min(max(index, -1), size))
}

// sampling is one wave's run of an instruction.
type sampling struct {
	*sampleInstruction
	wave    *wave
	lane    int
	surface surface
	sampler sampler
	selects channelSelect
}

func (t *sampleInstruction) run(w *wave) {
	if w.exec() == 0 {
		return
	}
	words, samplerWords := w.resourceWords(t.Base), w.resourceWords(t.image.Sampler)
	s := sampling{sampleInstruction: t, wave: w, selects: words.channelSelect()}
	var missing string
	s.surface, missing = words.surface(w.target.processor.Generation)
	if missing == "" {
		s.sampler, missing = samplerWords.sampler()
	}
	if missing != "" {
		w.fail(&UnimplementedError{Detail: missing})
		return
	}
	s.sampler.normalized = s.sampler.normalized && !t.image.Unnormalized
	s.sampler.linear = s.sampler.linear && !s.surface.format.isInteger()

	// No register changes until all lanes have their texels, since a fault may make the wave try again.
	var results [64][4]uint32
	for lanes := w.exec(); lanes != 0; lanes = lanes.withoutFirst() {
		s.lane = lanes.first()
		if !s.sample(s.footprints(s.lane), &results[s.lane]) {
			return
		}
	}
	for lanes := w.exec(); lanes != 0; lanes = lanes.withoutFirst() {
		t.eachComponent(w, func(i int, r *register) { r[lanes.first()] = results[lanes.first()][i] })
	}
}

func (s *sampling) footprints(lane int) (f [3]footprint) {
	given, is3D := s.surface.axesFor(s.image.Dimension), s.surface.dimension == isa.Dim3D
	registers := s.image.Coordinates[:]
	if s.derivatives {
		registers = registers[2*(1+bit(given.rows)+bit(is3D)):]
	}
	next := func() float32 {
		bits := s.wave.vector(registers[0])[lane]
		registers = registers[1:]
		return math.Float32frombits(bits)
	}
	blends := s.sampler.linear || s.gathers
	f[0] = s.sampler.footprint(0, next(), s.surface.width, blends)
	if given.rows {
		f[1] = s.sampler.footprint(1, next(), s.surface.height, blends)
	}
	if is3D {
		f[2] = s.sampler.footprint(2, next(), s.surface.slices, blends)
	} else if given.slices {
		layer := max(math.RoundToEven(float64(next())), 0)
		f[2].index[0] = uint32(min(layer, float64(s.surface.slices-s.surface.firstSlice-1)))
	}
	return f
}

// sample reports whether the wave could read the texels.
func (s *sampling) sample(f [3]footprint, result *[4]uint32) (ok bool) {
	switch {
	case s.gathers:
		component := laneMask(s.image.Channels).first() % 4
		for i, corner := range [4][2]int{{0, 1}, {1, 1}, {1, 0}, {0, 0}} {
			texel, ok := s.fetch(f[0].index[corner[0]], f[1].index[corner[1]], f[2].index[0])
			if !ok {
				return false
			}
			result[i] = texel[component]
		}
		return true
	case s.sampler.linear:
		return s.blend(f, result)
	}
	*result, ok = s.fetch(f[0].index[0], f[1].index[0], f[2].index[0])
	return ok
}

func (s *sampling) blend(f [3]footprint, result *[4]uint32) bool {
	var sums [4]float64
	for corner := range 8 {
		var index [3]uint32
		weight := 1.0
		for axis := range f {
			side := corner >> axis & 1
			index[axis], weight = f[axis].index[side], weight*[2]float64{1 - f[axis].weight, f[axis].weight}[side]
		}
		if weight == 0 {
			continue
		}
		texel, ok := s.fetch(index[0], index[1], index[2])
		if !ok {
			return false
		}
		for i, bits := range texel {
			sums[i] += weight * float64(math.Float32frombits(bits))
		}
	}
	for i, sum := range sums {
		result[i] = math.Float32bits(float32(sum))
	}
	return true
}

func (s *sampling) fetch(x, y, z uint32) (components [4]uint32, ok bool) {
	var buffer [16]byte
	w, texel := s.wave, buffer[:s.surface.format.size()]
	if addr, inside := s.surface.locate(x, y, z); inside {
		if w.dispatch.queue.Replays && !w.probe(addr, len(texel), Read) {
			return components, false
		}
		w.observeOne(Read, s.lane, addr, len(texel), false)
		if !w.copy(addr, texel, Read) {
			return components, false
		}
	}
	return s.surface.format.unpack(texel, s.selects), true
}
