package ops

import "github.com/rocgo/rocgo/hipapi"

// Sort orders keys in place. It is stable, and its workspace is about as large as they are.
func Sort[K Number](s *hipapi.Stream, keys *hipapi.Buffer[K], order Order) error {
	c := begin("Sort", s, operand{"keys", keys})
	c.sort(elementOf[K](), order, pairs{keys: keys, values: hipapi.DevicePtr(0)}, keys.Len(), 0)
	return c.end()
}

// SortPairs is [Sort], and moves each value with its key.
func SortPairs[K Number, V any](s *hipapi.Stream, keys *hipapi.Buffer[K], values *hipapi.Buffer[V], order Order) error {
	k, v := operand{"keys", keys}, operand{"values", values}
	c := begin("SortPairs", s, k, v)
	c.sameLength("keys", keys.Len(), "values", values.Len())
	c.apart(k, v)
	c.sort(elementOf[K](), order, pairs{keys, values}, keys.Len(), values.Size()/max(values.Len(), 1))
	return c.end()
}

// pairs has the null pointer where there are no values.
type pairs struct{ keys, values hipapi.Pointer }

// A pass orders elements by one byte of their keys.
type pass struct {
	count, partSize, shift int
	ordering               ordering
}

// sort goes from the lowest byte to the highest. Their number is even, so the last pass ends where the first began.
func (c *call) sort(key element, order Order, from pairs, count, valueSize int) {
	const digits = 256
	if order > Descending {
		c.refuse("the order %d is neither Ascending nor Descending", order)
	}
	if count < 2 {
		return
	}
	parts, partSize := cut(count)
	counter := elementOf[uint64]()
	// All is allocated before the first launch, so that a lack of memory leaves the keys as they were.
	to := pairs{c.allocate(count * key.size), c.allocate(count * valueSize)}
	offsets := c.allocate(digits * parts * counter.size)
	scanner := c.newScanner(counter, digits*parts)
	for shift := 0; shift < 8*key.size; shift += 8 {
		p, grid := pass{count, partSize, shift, key.ordering(order)}, hipapi.Dim3{X: parts}
		c.launch(sortKernels.named("count_digits_"+key.bitsName()), grid, offsets, from.keys, p)
		scanner.scan(offsets, offsets, false)
		c.launch(sortKernels.named("scatter_"+key.bitsName()), grid, to.keys, to.values, from.keys, from.values, valueSize, offsets, p)
		from, to = to, from
	}
}
