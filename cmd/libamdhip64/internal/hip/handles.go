package hip

import (
	"iter"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hipapi"
)

// A handle is what C holds in place of a pointer to an object. None is given out
// twice, for objects of any kind, so a stale or mistaken one is always found out.
type handle uintptr

const (
	// firstHandle is no address, so that a kernel's handle and its stub cannot be confused.
	firstHandle = 1 << 60
	handleStep  = 16 // as a pointer's alignment
)

var handlesGiven atomic.Uint64

func newHandle() handle { return handle(firstHandle + handleStep*handlesGiven.Add(1)) }

// A table holds the live objects of one kind. Looking one up takes no lock.
type table[T any] struct {
	// ifNull and ifUnknown are the errors that HIP gives for this kind.
	ifNull, ifUnknown hipapi.Code
	rows              sync.Map // of *row[T], by handle
	// shortcuts has the rows that found their place empty, and spares them the map's
	// hashing. A program's busiest streams, events and kernels are mostly its first.
	shortcuts [256]atomic.Pointer[row[T]]
}

type row[T any] struct {
	handle handle
	object *T
}

func (t *table[T]) shortcut(h handle) *atomic.Pointer[row[T]] {
	return &t.shortcuts[h/handleStep%handle(len(t.shortcuts))]
}

func (t *table[T]) add(object *T) handle {
	h := newHandle()
	t.put(h, object)
	return h
}

func (t *table[T]) put(h handle, object *T) {
	r := &row[T]{h, object}
	// The shortcut comes first, so that whoever takes the row from the map can clear it.
	t.shortcut(h).CompareAndSwap(nil, r)
	if old, replaced := t.rows.Swap(h, r); replaced {
		t.shortcut(h).CompareAndSwap(old.(*row[T]), nil)
	}
}

func (t *table[T]) drop(h handle) { _, _ = t.take(h) }

func (t *table[T]) get(h handle) (*T, error) {
	if r := t.shortcut(h).Load(); r != nil && r.handle == h {
		return r.object, nil
	}
	if r, ok := t.rows.Load(h); ok {
		return r.(*row[T]).object, nil
	}
	return nil, t.refusal(h)
}

// take is get and drop in one step, so that only one of two threads destroys an object.
func (t *table[T]) take(h handle) (*T, error) {
	found, ok := t.rows.LoadAndDelete(h)
	if !ok {
		return nil, t.refusal(h)
	}
	r := found.(*row[T])
	t.shortcut(h).CompareAndSwap(r, nil)
	return r.object, nil
}

func (t *table[T]) refusal(h handle) error {
	if h == 0 {
		return t.ifNull
	}
	return t.ifUnknown
}

// with calls use with a handle's object.
func (t *table[T]) with(h handle, use func(*T) error) error {
	object, err := t.get(h)
	if err != nil {
		return err
	}
	return use(object)
}

func (t *table[T]) all() iter.Seq2[handle, *T] {
	return func(yield func(handle, *T) bool) {
		t.rows.Range(func(h, r any) bool { return yield(h.(handle), r.(*row[T]).object) })
	}
}

// A reverseTable has the handles of objects that hipapi may hand back.
type reverseTable[T any] struct{ handles sync.Map } // by *T

func (r *reverseTable[T]) set(object *T, h handle) { r.handles.Store(object, h) }

func (r *reverseTable[T]) drop(object *T) { r.handles.Delete(object) }

// get returns the null handle for an object that has none.
func (r *reverseTable[T]) get(object *T) handle {
	found, _ := r.handles.Load(object)
	h, _ := found.(handle)
	return h
}

// A lazyTable gives an object its handle when C is first told of it.
type lazyTable[T any] struct {
	table[T]
	mu      sync.Mutex
	reverse map[*T]handle
}

func (t *lazyTable[T]) handleOf(object *T) handle {
	if object == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	h, known := t.reverse[object]
	if !known {
		if t.reverse == nil {
			t.reverse = make(map[*T]handle)
		}
		h = t.add(object)
		t.reverse[object] = h
	}
	return h
}

func (t *lazyTable[T]) knows(object *T) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reverse[object] != 0
}

// forget ends an object's handle, if it has one, and what has been stored with that.
func (t *lazyTable[T]) forget(object *T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h, known := t.reverse[object]; known {
		delete(t.reverse, object)
		t.drop(h)
		answers.free(h)
	}
}
