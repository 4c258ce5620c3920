package hip

import (
	"encoding/binary"
	"sync"
)

// loans is the memory in which answers lie that C reads through pointers.
var loans = loanTable{byHandle: map[handle][]loan{}}

type loanTable struct {
	mu       sync.Mutex
	byHandle map[handle][]loan // the largest last
}

type loan struct {
	memory []byte
	free   func()
}

// lend returns memory that lasts as long as a handle. A later call may return the same.
func (t *loanTable) lend(h handle, size int) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := t.byHandle[h]
	if len(all) == 0 || len(all[len(all)-1].memory) < size {
		memory, free := program.Allocate(2 * size)
		all = append(all, loan{memory, free})
		t.byHandle[h] = all
	}
	return all[len(all)-1].memory
}

func (t *loanTable) end(h handle) {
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

// lendText is lend for a string that never changes.
func (t *loanTable) lendText(h handle, text string) address {
	memory := t.lend(h, len(text)+1)
	putString(memory, text)
	return addressOf(memory)
}
