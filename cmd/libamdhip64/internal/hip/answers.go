package hip

import (
	"encoding/binary"
	"sync"
)

// answers holds the C memory that calls return pointers into, such as a name or a list of nodes.
var answers = answerTable{byHandle: map[handle][]answerMemory{}}

type answerTable struct {
	mu       sync.Mutex
	byHandle map[handle][]answerMemory // the largest last
}

type answerMemory struct {
	memory []byte
	free   func()
}

// allocate returns memory that lasts as long as a handle. A later call may return the same.
func (t *answerTable) allocate(h handle, size int) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := t.byHandle[h]
	if len(all) == 0 || len(all[len(all)-1].memory) < size {
		memory, free := program.Allocate(2 * size)
		all = append(all, answerMemory{memory, free})
		t.byHandle[h] = all
	}
	return all[len(all)-1].memory
}

func (t *answerTable) free(h handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.byHandle[h] {
		l.free()
	}
	delete(t.byHandle, h)
}

func putWord[T ~uintptr](memory []byte, index int, value T) {
	binary.NativeEndian.PutUint64(memory[8*index:], uint64(value))
}

// storeText is allocate for a string that never changes.
func (t *answerTable) storeText(h handle, text string) address {
	memory := t.allocate(h, len(text)+1)
	putString(memory, text)
	return addressOf(memory)
}
