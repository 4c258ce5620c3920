package ops

import (
	"cmp"
	"math/bits"

	"github.com/rocgo/rocgo/hipapi"
)

// A Matrix says how one or several lie in a buffer. For a part of a larger one, slice the buffer at
// the part's first element and keep the stride.
type Matrix[T Float] struct {
	Data       *hipapi.Buffer[T]
	Rows, Cols int
	// ColumnMajor makes the elements of a column neighbours, as in BLAS, and not those of a row.
	ColumnMajor bool
	// Stride is BLAS's leading dimension: the elements from one row to the next, or with
	// ColumnMajor from one column to the next. With 0 there is no gap.
	Stride int
	// Batches is the number of matrices, and 0 stands for 1. BatchStride is the elements from
	// one to the next. With 0 each follows the last stride of the one before.
	Batches, BatchStride int
}

// MatrixOf returns one whose rows follow each other.
func MatrixOf[T Float](data *hipapi.Buffer[T], rows, cols int) Matrix[T] {
	return Matrix[T]{Data: data, Rows: rows, Cols: cols}
}

// T returns the transpose, which shares the data.
func (m Matrix[T]) T() Matrix[T] {
	m.Rows, m.Cols, m.ColumnMajor = m.Cols, m.Rows, !m.ColumnMajor
	return m
}

// A view is a matrix that has been checked, and has its defaults filled in.
type view struct {
	operand                     // from the first element to the last
	data                        hipapi.Pointer
	rows, cols, batches         int
	rowStep, colStep, batchStep int
}

func (v view) transposed() view {
	v.rows, v.cols, v.rowStep, v.colStep = v.cols, v.rows, v.colStep, v.rowStep
	return v
}

func viewOf[T Float](c *call, name string, m Matrix[T]) view {
	if m.ColumnMajor {
		return viewOf(c, name, m.T()).transposed()
	}
	c.record(name+": ", m.Data.Err())
	v := view{data: m.Data, rows: m.Rows, cols: m.Cols, batches: max(m.Batches, 1), rowStep: cmp.Or(m.Stride, m.Cols), colStep: 1}
	if v.batches > 1 {
		v.batchStep = cmp.Or(m.BatchStride, boundedProduct(v.rows, v.rowStep))
	}
	length := 0
	switch {
	case min(m.Rows, m.Cols, m.Stride, m.Batches, m.BatchStride) < 0:
		c.refuse("%s has a negative size or stride", name)
	case max(m.Rows, m.Cols, m.Stride, m.Batches, m.BatchStride) >= tooMany:
		c.refuse("%s has a size or stride of 2^%d or more", name, bits.Len(tooMany)-1)
	case v.rowStep < v.cols:
		c.refuse("%s has a stride of %d, but %d elements between strides", name, v.rowStep, v.cols)
	case v.rows > 0 && v.cols > 0:
		length = boundedProduct(v.batches-1, v.batchStep) + boundedProduct(v.rows-1, v.rowStep) + v.cols
	}
	if length > m.Data.Len() {
		c.refuse("%s needs at least %d elements, and its buffer has %d", name, length, m.Data.Len())
	}
	v.operand = operand{name, m.Data.Slice(0, length)}
	return v
}

// tooMany is more elements than any address space has.
const tooMany = 1 << 56

func boundedProduct(a, b int) int {
	if a > 0 && b > tooMany/a {
		return tooMany
	}
	return a * b
}

// batchesAreApart allows one after another, and side by side within a stride.
func (v view) batchesAreApart() bool {
	if v.colStep != 1 {
		v = v.transposed()
	}
	return v.batches == 1 || v.batchStep >= (v.rows-1)*v.rowStep+v.cols ||
		v.batchStep >= v.cols && (v.batches-1)*v.batchStep+v.cols <= v.rowStep
}
