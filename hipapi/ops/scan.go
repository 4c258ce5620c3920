package ops

import "github.com/rocgo/rocgo/hipapi"

// InclusiveScan sets dst[i] to the sum of src[:i+1], added as in [Sum]. dst may be src.
func InclusiveScan[T Number](s *hipapi.Stream, dst, src *hipapi.Buffer[T]) error {
	return scanBuffer("InclusiveScan", s, dst, src, true)
}

// ExclusiveScan sets dst[i] to the sum of src[:i], added as in [Sum]. dst may be src.
func ExclusiveScan[T Number](s *hipapi.Stream, dst, src *hipapi.Buffer[T]) error {
	return scanBuffer("ExclusiveScan", s, dst, src, false)
}

func scanBuffer[T Number](op string, s *hipapi.Stream, dst, src *hipapi.Buffer[T], inclusive bool) error {
	result, input := operand{"dst", dst}, operand{"src", src}
	c := begin(op, s, result, input)
	c.sameLength("dst", dst.Len(), "src", src.Len())
	c.apartOrSame(result, input)
	if src.Len() > 0 {
		c.newScanner(elementOf[T](), src.Len()).scan(dst, src, inclusive)
	}
	return c.end()
}

// A scanner reads its input twice, first for the sums of the parts. A single pass would have
// blocks wait for each other, and add floats in an order that depends on timing.
type scanner struct {
	call     *call
	element  element
	split    split
	partials hipapi.DevicePtr
}

func (c *call) newScanner(e element, count int) scanner {
	s := splitRows(1, count, e.size)
	return scanner{c, e, s, c.partials(s, e.sumSize())}
}

func (s scanner) scan(dst, src hipapi.Pointer, inclusive bool) {
	name := s.element.sumName()
	if s.split.parts > 1 {
		s.call.launch(reduceKernels.named("sum_"+name), s.split.grid(), nil, src, s.partials, s.split)
	}
	s.call.launch(reduceKernels.named("scan_"+name), hipapi.Dim3{X: s.split.parts}, dst, src, s.partials, s.split, inclusive)
}
