package include_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/kfd/sim"
)

// A formula is an expression of x and y, which have a type of C.
type formula struct {
	ctype, text string
	want        func(x, y float64) float64
	operand     func(*rand.Rand) float64
	ulps        float64 // how far it may lie from the rounded answer
	absolute    float64 // and how much farther
}

func between(low, high float64) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 { return low + (high-low)*r.Float64() }
}

// anyPositive covers the exponents of a float, the subnormal ones too.
func anyPositive(r *rand.Rand) float64 { return math.Exp2(between(-149, 127)(r)) }

// quarters has the ties on which the roundings differ.
func quarters(r *rand.Rand) float64 { return float64(r.IntN(81)-40) / 4 }

func ofX(f func(float64) float64) func(x, y float64) float64 {
	return func(x, _ float64) float64 { return f(x) }
}

// productError is the part of x*y that is lost in rounding to this many bits.
func productError(bits uint) func(x, y float64) float64 {
	return func(x, y float64) float64 {
		rounded, _ := new(big.Float).SetPrec(bits).Mul(big.NewFloat(x), big.NewFloat(y)).Float64()
		return math.FMA(x, y, -rounded)
	}
}

func formulas() []formula {
	all := []formula{
		{"float", "expf(x)", ofX(math.Exp), between(-103, 88), 2, 0},
		{"float", "exp2f(x)", ofX(math.Exp2), between(-149, 127), 1, 0},
		{"float", "logf(x)", ofX(math.Log), anyPositive, 2, 0},
		{"float", "log2f(x)", ofX(math.Log2), anyPositive, 1, 0},
		{"float", "log10f(x)", ofX(math.Log10), anyPositive, 2, 0},
		{"float", "rsqrtf(x)", func(x, _ float64) float64 { return 1 / math.Sqrt(x) }, anyPositive, 2, 0},
		{"float", "__sinf(x)", ofX(math.Sin), between(-math.Pi, math.Pi), 0, 1e-6},
		{"float", "__cosf(x)", ofX(math.Cos), between(-math.Pi, math.Pi), 0, 1e-6},
		{"float", "fmaf(x, y, -(x * y))", productError(24), between(1, 2), 0, 0},
		{"double", "fma(x, y, -(x * y))", productError(53), between(1, 2), 0, 0},
	}
	for _, size := range []struct{ ctype, suffix string }{{"float", "f"}, {"double", ""}} {
		exact := func(name, operands string, want func(x, y float64) float64, operand func(*rand.Rand) float64) {
			all = append(all, formula{size.ctype, name + size.suffix + operands, want, operand, 0, 0})
		}
		exact("sqrt", "(x)", ofX(math.Sqrt), anyPositive)
		exact("fabs", "(x)", ofX(math.Abs), quarters)
		exact("floor", "(x)", ofX(math.Floor), quarters)
		exact("ceil", "(x)", ofX(math.Ceil), quarters)
		exact("trunc", "(x)", ofX(math.Trunc), quarters)
		exact("rint", "(x)", ofX(math.RoundToEven), quarters)
		exact("round", "(x)", ofX(math.Round), quarters)
		exact("fmin", "(x, y)", math.Min, quarters)
		exact("fmax", "(x, y)", math.Max, quarters)
		exact("copysign", "(x, y)", math.Copysign, quarters)
	}
	for ctype, bounds := range map[string][2]float64{
		"i32": {-1 << 30, 1 << 30}, "u32": {0, 1<<32 - 1<<10}, "i64": {-1 << 62, 1 << 62}, "u64": {0, 1<<64 - 1<<42},
		"float": {-1e9, 1e9}, "double": {-1e9, 1e9},
	} {
		whole := func(r *rand.Rand) float64 { return math.Trunc(between(bounds[0], bounds[1])(r)) }
		all = append(all, formula{ctype, "min(x, y)", math.Min, whole, 0, 0}, formula{ctype, "max(x, y)", math.Max, whole, 0, 0})
	}
	return all
}

func (f formula) round(x float64) float64 {
	if f.ctype == "float" {
		return float64(float32(x))
	}
	return x
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// TestLongMaths holds the bounds in docs/reference/gpucc.md. Compiling for every GPU shows
// that no function needs a library.
func TestLongMaths(t *testing.T) {
	gpucc.Require(t)
	all := formulas()
	source := []byte("#include \"rocgo.h\"\n")
	for i, f := range all {
		source = fmt.Appendf(source, `extern "C" __global__ void formula%d(double *xs, const double *ys) {
			int i = blockIdx.x * blockDim.x + threadIdx.x;
			[[maybe_unused]] %s x = xs[i], y = ys[i];
			xs[i] = %s;
		}`+"\n", i, f.ctype, f.text)
	}
	bundle := must(gpucc.Bundle(t.Context(), gpucc.Source{Name: "maths.hip", Text: source}, gpucc.Portable, gpucc.Plain))
	for _, processor := range gpucc.Simulated {
		t.Run(processor, func(t *testing.T) {
			machine := must(sim.Fresh("sim://" + processor))
			defer machine.Close()
			rt := must(hipapi.Open(hipapi.WithDriver(machine.URI())))
			defer rt.Close()
			module := must(rt.DefaultDevice().LoadModule(bundle))
			for i, f := range all {
				f.check(t, rt.DefaultDevice(), must(module.Kernel(fmt.Sprint("formula", i))))
			}
		})
	}
}

func (f formula) check(t *testing.T, dev *hipapi.Device, kernel *hipapi.Kernel) {
	const n = 4096
	xs, ys, got := make([]float64, n), make([]float64, n), make([]float64, n)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		xs[i], ys[i] = f.round(f.operand(random)), f.round(f.operand(random))
	}
	results := must(hipapi.Upload(dev, xs))
	check(dev.NullStream().Launch(kernel, hipapi.Cover(n, 256), results, must(hipapi.Upload(dev, ys))))
	check(results.Download(got))
	for i := range n {
		want := f.round(f.want(xs[i], ys[i]))
		size := float32(math.Abs(want))
		ulp := float64(math.Nextafter32(size, math.MaxFloat32) - size)
		if math.IsNaN(got[i]) || math.Abs(got[i]-want) > f.ulps*ulp+f.absolute {
			t.Errorf("%s %s of %v and %v is %v, want %v", f.ctype, f.text, xs[i], ys[i], got[i], want)
			return
		}
	}
}
