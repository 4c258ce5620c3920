package graph

// A list is doubly linked through fields of its items, so it adds and removes in constant time
// and allocates nothing.
type list[T any] struct {
	first, last *link[T]
	len         int
}

// A link is an item's place in one list.
type link[T any] struct {
	prev, next *link[T]
	item       *T // nil unless it is in the list
}

func (l *list[T]) push(place *link[T], item *T) {
	*place = link[T]{prev: l.last, item: item}
	if l.last != nil {
		l.last.next = place
	} else {
		l.first = place
	}
	l.last = place
	l.len++
}

// remove does nothing for an item that is not in the list.
func (l *list[T]) remove(place *link[T]) {
	if place.item == nil {
		return
	}
	if place.prev != nil {
		place.prev.next = place.next
	} else {
		l.first = place.next
	}
	if place.next != nil {
		place.next.prev = place.prev
	} else {
		l.last = place.prev
	}
	*place = link[T]{}
	l.len--
}

// all yields the items in order. The loop may remove the one that it is at.
func (l *list[T]) all(yield func(*T) bool) {
	for place := l.first; place != nil; {
		item := place.item
		place = place.next
		if !yield(item) {
			return
		}
	}
}
