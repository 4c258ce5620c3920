package timeline

// fifo is a queue that stops allocating once it has reached its working size.
type fifo[T any] struct {
	storage []T
	head    int
}

// maxIdleCapacity is the most storage that an empty fifo keeps after a burst.
const maxIdleCapacity = 256

func (f *fifo[T]) items() []T { return f.storage[f.head:] }

func (f *fifo[T]) len() int { return len(f.storage) - f.head }

func (f *fifo[T]) first() *T { return &f.storage[f.head] }

func (f *fifo[T]) last() *T { return &f.storage[len(f.storage)-1] }

func (f *fifo[T]) push(item T) {
	if len(f.storage) == cap(f.storage) && f.head > f.len() {
		n := copy(f.storage, f.items())
		clear(f.storage[n:])
		f.storage, f.head = f.storage[:n], 0
	}
	f.storage = append(f.storage, item)
}

func (f *fifo[T]) pop() T {
	var zero T
	item := f.storage[f.head]
	f.storage[f.head] = zero
	f.head++
	if f.len() == 0 {
		f.storage, f.head = f.storage[:0], 0
		if cap(f.storage) > maxIdleCapacity {
			f.storage = nil
		}
	}
	return item
}
