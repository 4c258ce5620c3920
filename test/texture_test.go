package test

import (
	_ "embed"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd -targets gfx9-generic,gfx906,gfx908,gfx90a,gfx10-1-generic,gfx10-3-generic,gfx11-generic,gfx12-generic -o testdata/textures.co testdata/textures.hip

//go:embed testdata/textures.co
var textureKernels []byte

var oneFloat = hipapi.ChannelFormat{X: 32, Kind: hipapi.ChannelFloat}

// A textureModel samples as the appendix on texture fetching in CUDA's programming guide says.
type textureModel struct {
	hipapi.Sampling
	size   []int // of each axis
	texels []float32
}

func (m textureModel) index(axis, i int) (index int, inside bool) {
	n := m.size[axis]
	switch mode := m.Address[axis]; {
	case mode == hipapi.AddressBorder:
		return i, 0 <= i && i < n
	case mode == hipapi.AddressWrap && m.NormalizedCoordinates:
		return (i%n + n) % n, true
	case mode == hipapi.AddressMirror && m.NormalizedCoordinates:
		i = (i%(2*n) + 2*n) % (2 * n)
		return min(i, 2*n-1-i), true
	}
	return min(max(i, 0), n-1), true
}

// at blends along the axes up to one, from a texel on. The point counts texels.
func (m textureModel) at(point [3]float64, axis, outer int) float64 {
	if axis < 0 {
		return float64(m.texels[outer])
	}
	along := func(x float64) float64 {
		if i, inside := m.index(axis, int(math.Floor(x))); inside {
			return m.at(point, axis-1, outer*m.size[axis]+i)
		}
		return 0
	}
	if !m.Linear {
		return along(point[axis])
	}
	x := point[axis] - 0.5
	weight := x - math.Floor(x)
	return (1-weight)*along(x) + weight*along(x+1)
}

// check takes points on a lattice of eighths, whose weights every GPU has exactly.
func (m textureModel) check(t *testing.T, r *rig.Rig, k *hipapi.Kernel, texture *hipapi.Texture) {
	t.Helper()
	const threads = 64
	random := rand.New(rand.NewPCG(1, 1))
	points, want := make([][4]float32, threads), make([]float64, threads)
	for i := range points {
		var point [3]float64
		for axis, n := range m.size {
			point[axis] = float64(2*random.IntN(12*n)+1-8*n) / 8
			points[i][axis] = float32(point[axis])
			if m.NormalizedCoordinates {
				points[i][axis] /= float32(n)
			}
		}
		want[i] = m.at(point, len(m.size)-1, 0)
	}
	host := hipapi.Host(points)
	p := r.Filled(host.Bytes())
	must(t, r.NullStream().Launch(k, hipapi.Cover(threads, threads), texture, p), r.Memcpy(host, p, 16*threads, hipapi.MemcpyDefault))
	for i, got := range points {
		if math.Abs(float64(got[0])-want[i]) > 1e-3 {
			t.Fatalf("%v texels with %+v: point %d gives %v, want %v", m.size, m.Sampling, i, got[0], want[i])
		}
	}
	must(t, texture.Destroy())
}

func openTextures(t *testing.T, variant string) (*rig.Rig, *hipapi.Module) {
	r := rig.OpenVariant(t, variant)
	if !value(r.Properties()).ImageSupport {
		t.Skip("the GPU has no images")
	}
	return r, value(r.LoadModule(textureKernels))
}

func TestTexturesOfArrays(t *testing.T) {
	eachTarget(t, func(t *testing.T, variant string) {
		r, module := openTextures(t, variant)
		texels := make([]float32, 8*4*2)
		for i := range texels {
			texels[i] = float32(i * i % 61)
		}
		for _, size := range [][]int{{8}, {8, 4}, {8, 4, 2}} {
			var sides [3]int
			copy(sides[:], size)
			array := value(r.MallocArray(hipapi.ArrayInfo{Format: oneFloat, Width: sides[0], Height: sides[1], Depth: sides[2]}))
			box := hipapi.Extent{Width: 32, Height: max(sides[1], 1), Depth: max(sides[2], 1)}
			must(t, r.NullStream().Memcpy3D(r.Context(), hipapi.Pitched{Ptr: array}, hipapi.Pitched{Ptr: hipapi.Host(texels), Pitch: 32, Rows: 4}, box, hipapi.MemcpyDefault))
			k := value(module.Kernel(fmt.Sprintf("sample_%dd", len(size))))
			for bits := range hipapi.AddressMode(16) {
				s := hipapi.Sampling{Address: [3]hipapi.AddressMode{bits % 4, (bits + 1) % 4, (bits + 2) % 4}, Linear: bits&4 != 0, NormalizedCoordinates: bits&8 != 0}
				texture, err := array.NewTexture(s)
				if s.Linear && len(size) == 3 && value(r.Properties()).Processor == "gfx90a" {
					fails(t, err, hipapi.ErrNotSupported, "filter")
					continue
				}
				textureModel{s, size, texels}.check(t, r, k, value(texture, err))
			}
		}
	})
}

func TestTextureOfNormalizedBytesInRows(t *testing.T) {
	eachTarget(t, func(t *testing.T, variant string) {
		r, module := openTextures(t, variant)
		const pitch, width, height = 256, 8, 4
		rows := rig.Noise(1, pitch*height)
		m := textureModel{Sampling: hipapi.Sampling{Linear: true, NormalizedValues: true}, size: []int{width, height}}
		for i := range width * height {
			m.texels = append(m.texels, float32(rows[i/width*pitch+i%width])/255)
		}
		format := hipapi.ChannelFormat{X: 8, Kind: hipapi.ChannelUnsigned}
		m.check(t, r, value(module.Kernel("sample_2d")), value(r.NewTexture2D(r.Filled(rows), pitch, format, width, height, m.Sampling)))
	})
}

func TestTextureRefusals(t *testing.T) {
	r, module := openTextures(t, "")
	const invalid = hipapi.ErrInvalidValue
	p := r.Alloc(1024)
	fails(t, errOf(r.NewTexture2D(p, 256, oneFloat, 8, 5, hipapi.Sampling{})), invalid, "texels")
	fails(t, errOf(r.NewTexture2D(p, 100, oneFloat, 8, 4, hipapi.Sampling{})), invalid)
	fails(t, errOf(r.NewTexture2D(p, 256, oneFloat, 8, 4, hipapi.Sampling{Address: [3]hipapi.AddressMode{9}})), invalid, "address mode")
	texture := value(r.NewBufferTexture(p, oneFloat, 256, hipapi.Sampling{}))
	must(t, texture.Destroy())
	fails(t, texture.Destroy(), invalid, "destroyed")
	fails(t, r.NullStream().Launch(value(module.Kernel("sample_1d")), one, texture, p), invalid, "destroyed")
}
