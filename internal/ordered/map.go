// Package ordered has a map that finds the keys nearest to a given one.
package ordered

import (
	"math"

	"github.com/tidwall/btree"
)

// A Map takes logarithmic time for each operation, and returns nil where it has no entry.
// Any number of goroutines may read at once, while none writes. It has no iterators because
// their loops would allocate.
type Map[K, V any] interface {
	Len() int
	Get(K) *V
	Set(K, *V)
	Delete(K)
	// AtOrBelow returns the value of the greatest key up to the given one.
	AtOrBelow(K) *V
	// AtOrAbove returns the value of the least key from the given one on.
	AtOrAbove(K) *V
}

// A Key orders entries by its first number, then its second, then its third.
type Key [3]uint64

// NewMap returns an empty map whose keys are numbers below 2⁶⁴-1.
func NewMap[K ~uint64, V any]() Map[K, V] {
	m := new(byNumber[K, V])
	m.entries.Set(math.MaxUint64, nil) // see newTree
	return m
}

// NewMapBy returns an empty map whose keys are in the order of what keyOf gives for them.
func NewMapBy[K, V any](keyOf func(K) Key) Map[K, V] { return &typed[K, V]{newTree(), keyOf} }

// typed puts types on a tree of untyped values. A tree for each type would be compiled into every program.
type typed[K, V any] struct {
	tree
	keyOf func(K) Key
}

func valueOf[V any](found any) *V {
	value, _ := found.(*V)
	return value
}

func (m *typed[K, V]) Get(key K) *V { return valueOf[V](m.get(m.keyOf(key))) }

func (m *typed[K, V]) Set(key K, value *V) { m.set(m.keyOf(key), value) }

func (m *typed[K, V]) Delete(key K) { m.delete(m.keyOf(key)) }

func (m *typed[K, V]) AtOrBelow(key K) *V { return valueOf[V](m.atOrBelow(m.keyOf(key))) }

func (m *typed[K, V]) AtOrAbove(key K) *V { return valueOf[V](m.atOrAbove(m.keyOf(key))) }

type entry struct {
	key   Key
	value any
}

func (a entry) less(b entry) bool {
	switch {
	case a.key[0] != b.key[0]:
		return a.key[0] < b.key[0]
	case a.key[1] != b.key[1]:
		return a.key[1] < b.key[1]
	}
	return a.key[2] < b.key[2]
}

type tree struct{ entries *btree.BTreeG[entry] }

func newTree() tree {
	entries := btree.NewBTreeGOptions(entry.less, btree.Options{NoLocks: true})
	// A last entry keeps the tree from dropping its root, and allocating another, each time it empties.
	entries.Set(entry{key: Key{math.MaxUint64, math.MaxUint64, math.MaxUint64}})
	return tree{entries}
}

func (t tree) Len() int { return t.entries.Len() - 1 }

func (t tree) get(key Key) any {
	found, _ := t.entries.Get(entry{key: key})
	return found.value
}

func (t tree) set(key Key, value any) { t.entries.Set(entry{key, value}) }

func (t tree) delete(key Key) { t.entries.Delete(entry{key: key}) }

func (t tree) atOrBelow(key Key) (value any) {
	t.entries.Descend(entry{key: key}, func(e entry) bool {
		value = e.value
		return false
	})
	return value
}

func (t tree) atOrAbove(key Key) (value any) {
	t.entries.Ascend(entry{key: key}, func(e entry) bool {
		value = e.value
		return false
	})
	return value
}
