package ops

import "github.com/rocgo/rocgo/hipapi"

// MatMul sets c to the product of a and b. Sums are float32, and c holds that or the type of the others.
// Each of a and b has as many batches as c, or a single one that serves all.
func MatMul[R, T Float](s *hipapi.Stream, c Matrix[R], a, b Matrix[T]) error {
	return multiply("MatMul", s, c, a, b, 1, 0)
}

// Gemm is [MatMul] for c = alpha·a·b + beta·c. As in BLAS, a factor of 0 leaves its matrices unread, NaNs and all.
func Gemm[R, T Float](s *hipapi.Stream, c Matrix[R], a, b Matrix[T], alpha, beta float32) error {
	return multiply("Gemm", s, c, a, b, alpha, beta)
}

func multiply[R, T Float](op string, s *hipapi.Stream, result Matrix[R], left, right Matrix[T], alpha, beta float32) error {
	call := begin(op, s)
	c, a, b := viewOf(call, "c", result), viewOf(call, "a", left), viewOf(call, "b", right)
	in, out := elementOf[T](), elementOf[R]()
	switch {
	case out != in && out != elementOf[float32]():
		call.refuse("c holds %T, but must hold float32 or the %T of a and b", R(0), T(0))
	case a.cols != b.rows || c.rows != a.rows || c.cols != b.cols:
		call.refuse("a is %d×%d and b is %d×%d, which do not multiply to c's %d×%d", a.rows, a.cols, b.rows, b.cols, c.rows, c.cols)
	case a.batches != 1 && a.batches != c.batches || b.batches != 1 && b.batches != c.batches:
		call.refuse("a has %d batches and b %d, but each needs 1 or the %d of c", a.batches, b.batches, c.batches)
	case c.Size() > 0 && !c.batchesAreApart():
		call.refuse("the batches of c overlap")
	}
	call.apart(c.operand, a.operand, b.operand)
	if call.err == nil && c.Size() > 0 {
		p := product{k: a.cols, alpha: alpha, beta: beta}
		if alpha == 0 {
			p.k = 0
		}
		if out == elementOf[float32]() {
			p.cIsFloat32 = 1
		}
		call.product(p, in, c, a, b)
	}
	return call.end()
}

// A product is what the kernels take. A's lines are its rows, and B's its columns.
type product struct {
	a, b, c                        steps
	m, n, k                        int
	firstCol, firstRow, firstBatch int
	alpha, beta                    float32
	cIsFloat32                     int
}

// steps are in elements: from line to line, along one, and from batch to batch.
type steps struct{ line, along, batch int }

func (v view) steps() steps { return steps{v.rowStep, v.colStep, v.batchStep} }

// layout is a letter of a kernel's name.
func (s steps) layout() string {
	if s.along == 1 {
		return "k"
	}
	return "l"
}

const (
	fewRows  = 8
	tileSide = 128
)

// minTallResults gives most compute units a block that is twice as tall. Tests lower it.
var minTallResults = 2048 * 2048

func (call *call) product(p product, e element, c, a, b view) {
	// The transposed product is the same work. The kernel for few rows thus
	// serves few columns, and the tiled one needs to write only rows.
	hasFewCols := c.cols <= fewRows && c.cols < c.rows
	if hasFewCols || c.rows > fewRows && c.colStep != 1 {
		c, a, b = c.transposed(), b.transposed(), a.transposed()
	}
	p.a, p.b, p.c, p.m, p.n = a.steps(), b.transposed().steps(), c.steps(), c.rows, c.cols
	variant := p.a.layout() + p.b.layout() + "_" + e.name
	name, blockRows, blockCols := "tiled_"+variant, tileSide, tileSide
	switch {
	case p.m <= fewRows && p.b.along == 1:
		name, blockCols = "few_rows_k_"+e.name, 16
	case p.m <= fewRows:
		name, blockCols = "few_rows_l_"+e.name, 32
	case p.m > tileSide && p.m*p.n*c.batches >= minTallResults && matmulKernels.has(call.stream.Device(), "tall_"+variant):
		name, blockRows = "tall_"+variant, 2*tileSide
	}
	kernel := matmulKernels.named(name)

	const maxAxis = 1<<16 - 1 // gfx12 has 16 bits for a block's Y and Z
	for p.firstBatch = 0; p.firstBatch < c.batches; p.firstBatch += maxAxis {
		for p.firstRow = 0; p.firstRow < p.m; p.firstRow += maxAxis * blockRows {
			for p.firstCol = 0; p.firstCol < p.n; p.firstCol += maxAxis * blockCols {
				call.launch(kernel, hipapi.Dim3{
					X: min(ceilDiv(p.n-p.firstCol, blockCols), maxAxis),
					Y: min(ceilDiv(p.m-p.firstRow, blockRows), maxAxis),
					Z: min(c.batches-p.firstBatch, maxAxis),
				}, c.data, a.data, b.data, p)
			}
		}
	}
}
