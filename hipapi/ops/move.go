package ops

import "github.com/rocgo/rocgo/hipapi"

// Convert sets each element of dst from that of src. A float is rounded to the nearest, and a 16-bit one by
// way of float32. An integer takes a float without its fraction, clamped to its range and with 0 for a NaN,
// and another integer as in Go. dst may be src's memory if the types have one size.
func Convert[To, From Convertible](s *hipapi.Stream, dst *hipapi.Buffer[To], src *hipapi.Buffer[From]) error {
	const perThread = 4
	result, input := operand{"dst", dst}, operand{"src", src}
	c := begin("Convert", s, result, input)
	c.sameLength("dst", dst.Len(), "src", src.Len())
	c.apartOrSame(result, input)
	kernel := moveKernels.named("convert_" + elementOf[From]().name + "_" + elementOf[To]().name)
	c.launch(kernel, blocksFor(ceilDiv(src.Len(), perThread)), dst, src, src.Len())
	return c.end()
}

// Gather sets row i of dst to row indices[i] of src. A row has dst.Len()/indices.Len() elements, which
// may be one. An index outside src, such as the -1 of [ArgMax], gives a row of zeros.
func Gather[T any, I Integer](s *hipapi.Stream, dst, src *hipapi.Buffer[T], indices *hipapi.Buffer[I]) error {
	const bytesPerThread = 16
	result, input, places := operand{"dst", dst}, operand{"src", src}, operand{"indices", indices}
	c := begin("Gather", s, result, input, places)
	c.apart(result, input, places)
	cols := c.rowLength("dst", dst.Len(), indices.Len())
	if cols == 0 {
		return c.end()
	}
	if src.Len()%cols != 0 {
		c.refuse("the %d elements of src do not make rows of %d, as dst has", src.Len(), cols)
	}
	rowSize := dst.Size() / indices.Len()
	team := teamFor(ceilDiv(rowSize, bytesPerThread))
	c.launch(moveKernels.named("gather_"+elementOf[I]().name), blocksFor(indices.Len()*team),
		dst, src, indices, indices.Len(), src.Len()/cols, rowSize, team)
	return c.end()
}
