package isa

// Dimension is the DIM field, which says what an image instruction's address
// registers hold.
type Dimension uint8

// The dimensions, other than cubes and multisampled images.
const (
	Dim1D      Dimension = 0
	Dim2D      Dimension = 1
	Dim3D      Dimension = 2
	Dim1DArray Dimension = 4
	Dim2DArray Dimension = 5
	// gfx9 has no such field. The resource's type decides, and the DA bit says
	// whether a layer follows the coordinates.
	DimOfResource      Dimension = 8
	DimOfResourceArray Dimension = 9
)

// Image holds what an image instruction has beyond its [Memory] operands.
type Image struct {
	// Coordinates has any derivatives, then as many coordinates as the dimension has, and then any level.
	Coordinates [9]Operand
	Sampler     Operand // the first of four registers
	// Unnormalized makes a sampler's coordinates count texels, whatever that says.
	Unnormalized bool
	Dimension    Dimension
	Channels     uint8 // DMASK
	// Extended is set by 16-bit data or addresses, a short resource, a status
	// result, or the opcode bit that gfx9 and gfx10 keep apart from the rest.
	Extended bool
}

func (d *decoder) image() {
	w, x, m, image := d.words[0], d.words[1], &d.Memory, &d.Image
	d.Dst = x.vgpr(8)
	*m = Memory{Address: x.vgpr(0), Base: Operand(4 * x.bits(20, 16)), SOffset: Null, Data: [2]Operand{d.Dst}}
	image.setCoordinates(m.Address)
	image.Sampler, image.Unnormalized = Operand(4*x.bits(25, 21)), w.bit(12)
	image.Channels = uint8(w.bits(11, 8))
	switch d.processor.Generation {
	case GFX9:
		image.Dimension = DimOfResource + Dimension(w.bits(14, 14))
		image.Extended = w.bit(0) || w.bit(15) || w.bit(17) || x.bit(31)
		d.coherence(w.bit(13))
		d.accumulationData(w.bit(16))
	case GFX10:
		image.Dimension = Dimension(w.bits(5, 3))
		image.Extended = w.bit(0) || w.bits(17, 15) != 0 || x.bits(31, 30) != 0
		d.coherence(w.bit(13))
		d.scatteredCoordinates(w.bits(2, 1))
	case GFX11:
		image.Dimension = Dimension(w.bits(4, 2))
		image.Extended = w.bits(17, 15) != 0 || x.bits(22, 21) != 0
		d.coherence(w.bit(14))
		image.Sampler, image.Unnormalized = Operand(4*x.bits(30, 26)), w.bit(7)
		d.scatteredCoordinates(w.bits(0, 0))
	case GFX12:
		y := d.words[2]
		d.Dst, m.Data[0], m.Address, m.Base = x.vgpr(0), x.vgpr(0), y.vgpr(0), Operand(x.bits(15, 9))
		m.Scope = gfx12Scopes[x.bits(19, 18)]
		*image = Image{
			Dimension: Dimension(w.bits(2, 0)),
			Channels:  uint8(w.bits(25, 22)),
			Extended:  w.bits(6, 4) != 0 || x.bit(23),
		}
		image.setCoordinates(y.vgpr(0), y.vgpr(8), y.vgpr(16), y.vgpr(24))
		if d.Format == VSAMPLE {
			image.Sampler, image.Unnormalized, image.Extended = Operand(x.bits(29, 23)), w.bit(13), w.bits(6, 3) != 0 || x.bit(8)
		}
	}
}

// setCoordinates takes the registers that are listed. Any further ones follow the last.
func (i *Image) setCoordinates(listed ...Operand) {
	for n := copy(i.Coordinates[:], listed); n < len(i.Coordinates); n++ {
		i.Coordinates[n] = i.Coordinates[n-1] + 1
	}
}

// scatteredCoordinates decodes the words that list address registers one by one.
func (d *decoder) scatteredCoordinates(words uint32) {
	listed := append(make([]Operand, 0, 13), d.Memory.Address)
	for _, list := range d.words[d.used:][:words] {
		listed = append(listed, list.vgpr(0), list.vgpr(8), list.vgpr(16), list.vgpr(24))
	}
	d.Image.setCoordinates(listed...)
	d.used += int(words)
}
