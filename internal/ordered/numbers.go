package ordered

import "github.com/tidwall/btree"

// byNumber compares its keys without a call, which halves the time of each operation.
type byNumber[K ~uint64, V any] struct{ numberTree }

func (m *byNumber[K, V]) Get(key K) *V { return valueOf[V](m.get(uint64(key))) }

func (m *byNumber[K, V]) Set(key K, value *V) { m.set(uint64(key), value) }

func (m *byNumber[K, V]) Delete(key K) { m.delete(uint64(key)) }

func (m *byNumber[K, V]) AtOrBelow(key K) *V { return valueOf[V](m.atOrBelow(uint64(key))) }

func (m *byNumber[K, V]) AtOrAbove(key K) *V { return valueOf[V](m.atOrAbove(uint64(key))) }

type numberTree struct{ entries btree.Map[uint64, any] }

func (t *numberTree) Len() int { return t.entries.Len() - 1 }

func (t *numberTree) get(key uint64) any {
	value, _ := t.entries.Get(key)
	return value
}

func (t *numberTree) set(key uint64, value any) { t.entries.Set(key, value) }

func (t *numberTree) delete(key uint64) { t.entries.Delete(key) }

func (t *numberTree) atOrBelow(key uint64) (found any) {
	t.entries.Descend(key, func(_ uint64, value any) bool {
		found = value
		return false
	})
	return found
}

func (t *numberTree) atOrAbove(key uint64) (found any) {
	t.entries.Ascend(key, func(_ uint64, value any) bool {
		found = value
		return false
	})
	return found
}
