package ops_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi/ops"
	"github.com/rocgo/rocgo/simtest"
)

// A hostMatrix has NaNs in its gaps, which must neither be changed nor reach a result.
type hostMatrix[T ops.Float] struct {
	ops.Matrix[T]
	data              []T
	stride, batchStep int
}

func newMatrix[T ops.Float](r *rig, rows, cols, batches int, columnMajor bool) *hostMatrix[T] {
	m := &hostMatrix[T]{Matrix: ops.Matrix[T]{Rows: rows, Cols: cols, Batches: batches, ColumnMajor: columnMajor}}
	lines, length := rows, cols
	if columnMajor {
		lines, length = cols, rows
	}
	m.stride, m.batchStep = length, lines*length
	switch r.IntN(3) {
	case 1:
		m.stride += 1 + r.IntN(5)
		m.batchStep = lines*m.stride + r.IntN(5)
		m.Stride, m.BatchStride = m.stride, m.batchStep
	case 2: // side by side, as the heads of an attention layer
		m.stride, m.batchStep = batches*length, length
		m.Stride, m.BatchStride = m.stride, m.batchStep
	}
	if rows*cols > 0 {
		m.data = slices.Repeat([]T{fromFloat[T](math.NaN())}, (batches-1)*m.batchStep+(lines-1)*m.stride+length)
	}
	m.each(func(batch, i, j int) { *m.at(batch, i, j) = fromFloat[T](float64(r.IntN(17)-8) / 4) })
	return m
}

func (m *hostMatrix[T]) at(batch, i, j int) *T {
	if m.ColumnMajor {
		i, j = j, i
	}
	return &m.data[batch%m.Batches*m.batchStep+i*m.stride+j]
}

func (m *hostMatrix[T]) each(visit func(batch, i, j int)) {
	for at := range m.Batches * m.Rows * m.Cols {
		visit(at/m.Cols/m.Rows, at/m.Cols%m.Rows, at%m.Cols)
	}
}

func (m *hostMatrix[T]) upload(r *rig) ops.Matrix[T] {
	m.Data = upload(r, m.data)
	return m.Matrix
}

// A problem has in layouts a bit for each of A, B and C that is column-major.
type problem struct{ m, n, k, batches, layouts int }

// checkProduct has numbers whose sums are exact, so that every target must give the same.
func checkProduct[R, T ops.Float](r *rig, p problem) {
	batchesOfInput := func() int { return []int{1, p.batches, p.batches}[r.IntN(3)] }
	a, b := newMatrix[T](r, p.m, p.k, batchesOfInput(), p.layouts&1 != 0), newMatrix[T](r, p.k, p.n, batchesOfInput(), p.layouts&2 != 0)
	c := newMatrix[R](r, p.m, p.n, p.batches, p.layouts&4 != 0)
	alpha, beta := []float64{1, 1, -0.5}[r.IntN(3)], []float64{0, 0, 2}[r.IntN(3)]
	if beta == 0 {
		c.each(func(batch, i, j int) { *c.at(batch, i, j) = fromFloat[R](math.NaN()) })
	}
	must(r, ops.Gemm(r.stream, c.upload(r), a.upload(r), b.upload(r), float32(alpha), float32(beta)))
	got := *c
	got.data = download(r, c.Data)
	c.each(func(batch, i, j int) {
		sum := 0.0
		for l := range p.k {
			sum += toFloat(*a.at(batch, i, l)) * toFloat(*b.at(batch, l, j))
		}
		sum *= alpha
		if beta != 0 {
			sum += beta * toFloat(*c.at(batch, i, j))
		}
		if sum == 0 { // whose sign LLVM loses where it multiplies with v_fma_mix
			sum = math.Copysign(0, toFloat(*got.at(batch, i, j)))
		}
		*c.at(batch, i, j) = fromFloat[R](sum)
	})
	expect(r, fmt.Sprintf("%+v with alpha %v and beta %v", p, alpha, beta), c.Data, c.data)
}

func ofProducts[R, T ops.Float]() []property {
	return []property{{"products of " + nameOf[T]() + " to " + nameOf[R](), func(r *rig) {
		c := r.IntN(2) * 4
		// Every layout has a kernel, and one of them gets whole tiles.
		for i, layouts := range r.Perm(4) {
			p := problem{9 + r.size(30), 9 + r.size(30), r.size(70), 1 + i/3, layouts | c}
			if i == 0 {
				p.m, p.n, p.k = 128+r.IntN(2)*r.size(20), 128+r.IntN(2)*r.size(20), 64+r.size(20)
			}
			checkProduct[R, T](r, p)
			p = problem{r.size(8), r.size(70), r.size(300), 1 + r.IntN(2), layouts | r.IntN(2)*4}
			if r.IntN(2) == 0 {
				p.m, p.n = p.n, p.m
			}
			checkProduct[R, T](r, p)
		}
	}}}
}

func TestAFactorOfZeroLeavesItsMatricesUnread(t *testing.T) {
	r := newRig(t, "sim://gfx942", 0)
	for _, side := range []int{2, 20} {
		unwritten, c := ops.MatrixOf(result[float32](r, side*side), side, side), upload(r, slices.Repeat([]float32{3}, side*side))
		must(t, ops.Gemm(r.stream, ops.MatrixOf(c, side, side), unwritten, unwritten.T(), 0, 2))
		expect(r, "c", c, slices.Repeat([]float32{6}, side*side))
	}
}

func TestHalvesUseMatrixInstructions(t *testing.T) {
	for _, target := range []string{"gfx90a", "gfx942", "gfx1100", "gfx1201"} {
		r := newRig(t, "sim://"+target, 0)
		checkProduct[f16, f16](r, problem{m: 16, n: 16, k: 16, batches: 1})
		checkProduct[bf16, bf16](r, problem{m: 16, n: 16, k: 16, batches: 1})
		if counts := simtest.Counts(t, r.device); len(counts) != 2 || counts[0].Matrix == 0 || counts[1].Matrix == 0 {
			t.Errorf("%s: %+v", target, counts)
		}
	}
}

func TestTallBlocks(t *testing.T) {
	ops.PreferTallBlocks(t)
	for seed, target := range []string{"gfx90a", "gfx942"} {
		r := newRig(t, "sim://"+target, uint64(seed))
		for layouts, m := range []int{256, 257, 130, 400} {
			checkProduct[f16, f16](r, problem{m, 9 + r.IntN(9), 70, 1, layouts})
			checkProduct[float32, bf16](r, problem{m, 9, 1 + r.IntN(9), 2, 3 - layouts})
		}
		for _, c := range simtest.Counts(t, r.device) {
			if !strings.HasPrefix(c.Kernel, "tall_") {
				t.Errorf("%s has run %s", target, c.Kernel)
			}
		}
	}
}
