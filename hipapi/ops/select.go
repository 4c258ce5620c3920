package ops

import "github.com/rocgo/rocgo/hipapi"

// TopK finds the k greatest elements of each row of src, which has indices.Len()/k rows. It gives them and their
// places in the row, greatest first, as a stable [Descending] sort would. So a NaN comes first. values may be nil.
func TopK[T Number](s *hipapi.Stream, values *hipapi.Buffer[T], indices *hipapi.Buffer[int64], src *hipapi.Buffer[T], k int) error {
	return firstK("TopK", s, values, indices, src, k, Descending)
}

// BottomK is [TopK] for the least elements, least first. A NaN comes last.
func BottomK[T Number](s *hipapi.Stream, values *hipapi.Buffer[T], indices *hipapi.Buffer[int64], src *hipapi.Buffer[T], k int) error {
	return firstK("BottomK", s, values, indices, src, k, Ascending)
}

// maxStreamedK is half of the candidates that a block can hold.
const maxStreamedK = 1024

// A selection is the first k of each row.
type selection struct {
	element              element
	order                Order
	values, indices, src hipapi.Pointer
	rows, cols, k        int
}

func firstK[T Number](op string, s *hipapi.Stream, values *hipapi.Buffer[T], indices *hipapi.Buffer[int64], src *hipapi.Buffer[T], k int, order Order) error {
	places, input := operand{"indices", indices}, operand{"src", src}
	c := begin(op, s, places, input)
	c.apart(places, input)
	job := selection{element: elementOf[T](), order: order, values: hipapi.DevicePtr(0), indices: indices, src: src, k: k}
	if values != nil {
		job.values = values
		c.record("values: ", values.Err())
		c.sameLength("values", values.Len(), "indices", indices.Len())
		c.apart(operand{"values", values}, places, input)
	}
	switch {
	case k == 0 && indices.Len() == 0:
		return c.end()
	case k <= 0 || indices.Len()%k != 0:
		c.refuse("the %d elements of indices are not k = %d for each row", indices.Len(), k)
		return c.end()
	}
	job.rows = indices.Len() / k
	job.cols = c.rowLength("src", src.Len(), job.rows)
	switch {
	case job.rows == 0:
	case k > job.cols:
		c.refuse("k is %d, but a row of src has %d elements", k, job.cols)
	case k > maxStreamedK:
		c.selectBySorting(job)
	default:
		c.selectByStreaming(job, 0)
	}
	return c.end()
}

// selectByStreaming takes k from each part of a long row, and then selects among those.
func (c *call) selectByStreaming(job selection, srcIndices hipapi.DevicePtr) {
	kernel := selectKernels.named("select_" + job.element.bitsName())
	ordering := job.element.ordering(job.order)
	grid := hipapi.Dim3{X: min(job.rows, maxBlocks), Y: min(job.cols/minPartSize, maxParts)}
	if grid.Y <= 1 {
		c.launch(kernel, grid, job.values, job.indices, job.src, srcIndices, job.rows, job.cols, job.k, ordering)
		return
	}
	chosen := grid.Y * job.k
	values, indices := c.allocate(job.rows*chosen*job.element.size), c.allocate(job.rows*chosen*8)
	c.launch(kernel, grid, values, indices, job.src, srcIndices, job.rows, job.cols, job.k, ordering)
	job.src, job.cols = values, chosen
	c.selectByStreaming(job, indices)
}

// selectBySorting sorts all elements by value, and then by row.
func (c *call) selectBySorting(job selection) {
	place, count := elementOf[uint64](), job.rows*job.cols
	keys, places := c.allocate(count*max(job.element.size, 4)), c.allocate(count*place.size)
	if c.err == nil {
		c.record("", c.stream.MemcpyAsync(keys, job.src, count*job.element.size, hipapi.MemcpyDefault))
	}
	c.launch(selectKernels.named("count_up"), blocksFor(count), places, count)
	c.sort(job.element, job.order, pairs{keys, places}, count, place.size)
	if job.rows > 1 {
		c.launch(selectKernels.named("rows_of"), blocksFor(count), keys, places, count, job.cols)
		c.sort(elementOf[uint32](), Ascending, pairs{keys, places}, count, place.size)
	}
	c.launch(selectKernels.named("take_first_"+job.element.bitsName()), blocksFor(job.rows*job.k),
		job.values, job.indices, job.src, places, job.rows, job.cols, job.k)
}
