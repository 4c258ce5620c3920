package ops

import "github.com/rocgo/rocgo/hipapi"

// Sum divides src into as many rows as dst has elements, and adds up each. A dst of one element thus gets
// the sum of all. Integers wrap around. The 16-bit floats are added as float32 and rounded once.
func Sum[T Number](s *hipapi.Stream, dst, src *hipapi.Buffer[T]) error {
	e := elementOf[T]()
	c, first := beginReduction("Sum", s, dst, src)
	partials := c.partials(first, e.sumSize())
	c.launch(reduceKernels.named("sum_"+e.sumName()), first.grid(), dst, src, partials, first)
	if first.parts > 1 {
		second := splitRows(first.rows, first.parts, e.sumSize())
		c.launch(reduceKernels.named("sum_partials_"+e.sumName()), second.grid(), dst, partials, second)
	}
	return c.end()
}

// Min gives the least element of each row, with rows as in [Sum]. A row with a NaN gives
// its first NaN, and an empty one +Inf or the greatest integer.
func Min[T Number](s *hipapi.Stream, dst, src *hipapi.Buffer[T]) error {
	c, rows := beginReduction("Min", s, dst, src)
	return extreme(c, dst, nil, src, rows, Ascending)
}

// Max is like [Min]. An empty row gives -Inf or the least integer.
func Max[T Number](s *hipapi.Stream, dst, src *hipapi.Buffer[T]) error {
	c, rows := beginReduction("Max", s, dst, src)
	return extreme(c, dst, nil, src, rows, Descending)
}

// ArgMin gives the first place in each row of what [Min] would. An empty row gives -1.
func ArgMin[T Number](s *hipapi.Stream, dst *hipapi.Buffer[int64], src *hipapi.Buffer[T]) error {
	c, rows := beginReduction("ArgMin", s, dst, src)
	return extreme(c, nil, dst, src, rows, Ascending)
}

// ArgMax gives the first place in each row of what [Max] would. An empty row gives -1.
func ArgMax[T Number](s *hipapi.Stream, dst *hipapi.Buffer[int64], src *hipapi.Buffer[T]) error {
	c, rows := beginReduction("ArgMax", s, dst, src)
	return extreme(c, nil, dst, src, rows, Descending)
}

func beginReduction[R, T Number](op string, s *hipapi.Stream, dst *hipapi.Buffer[R], src *hipapi.Buffer[T]) (*call, split) {
	result, input := operand{"dst", dst}, operand{"src", src}
	c := begin(op, s, result, input)
	c.apart(result, input)
	return c, splitRows(dst.Len(), c.rowLength("src", src.Len(), dst.Len()), elementOf[T]().size)
}

func extreme[T Number](c *call, values *hipapi.Buffer[T], indices *hipapi.Buffer[int64], src *hipapi.Buffer[T], first split, order Order) error {
	const winnerSize = 16 // a key and an index
	e := elementOf[T]()
	o := e.ordering(order)
	o.nanKey = 0 // it wins in both directions
	partials := c.partials(first, winnerSize)
	c.launch(reduceKernels.named("extreme_"+e.bitsName()), first.grid(),
		hipapi.Nullable(values), hipapi.Nullable(indices), src, partials, first, o, o.last())
	if first.parts > 1 {
		second := splitRows(first.rows, first.parts, winnerSize)
		c.launch(reduceKernels.named("extreme_partials_"+e.bitsName()), second.grid(),
			hipapi.Nullable(values), hipapi.Nullable(indices), src, partials, second, first.cols)
	}
	return c.end()
}

// A split gives each part of each row to a team of threads.
type split struct{ rows, cols, parts, partSize, team int }

func splitRows(rows, cols, elementSize int) split {
	const bytesPerThread = 64
	parts, partSize := cut(cols)
	return split{rows, cols, parts, partSize, teamFor(ceilDiv(cols*elementSize, bytesPerThread))}
}

func (s split) grid() hipapi.Dim3 {
	return hipapi.Dim3{X: blocksFor(s.rows * s.team).X, Y: s.parts}
}

// partials returns room for the result of each part, or the null pointer if rows are not cut.
func (c *call) partials(s split, resultSize int) hipapi.DevicePtr {
	if s.parts == 1 {
		return 0
	}
	return c.allocate(s.rows * s.parts * resultSize)
}
