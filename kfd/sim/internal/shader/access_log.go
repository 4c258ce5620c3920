package shader

import (
	"errors"
	"slices"
)

// errUncommitted refuses a unit's read of what it may have stored in this round.
var errUncommitted = errors.New("the bytes are not in memory yet")

// An accessLog is what a unit has done to memory in a round.
type accessLog struct {
	reads []Address // one in each span that it has read

	stores    []loggedStore
	bytes     []byte  // of all the stores, in their order
	low, high Address // of the bytes that they cover

	awaitsCommit bool // a read has been refused
}

type loggedStore struct{ start, end Address }

func (l *accessLog) reset() {
	*l = accessLog{reads: l.reads[:0], stores: l.stores[:0], bytes: l.bytes[:0]}
}

// store returns the place for size bytes that are to go to addr.
//
//go:norace
func (l *accessLog) store(addr Address, size int) []byte {
	end, last := addr+Address(size), len(l.stores)-1
	if last < 0 {
		l.low = addr
	}
	l.low, l.high = min(l.low, addr), max(l.high, end)
	if last >= 0 && l.stores[last].end == addr {
		l.stores[last].end = end
	} else {
		l.stores = append(l.stores, loggedStore{addr, end})
	}
	first := len(l.bytes)
	l.bytes = slices.Grow(l.bytes, size)[:first+size]
	return l.bytes[first:]
}

// mayHold reports whether size bytes at addr may be among those stored.
//
//go:norace
func (l *accessLog) mayHold(addr Address, size int) bool {
	const worthSearching = 64
	end := addr + Address(size)
	if addr >= l.high || end <= l.low {
		return false
	}
	return len(l.stores) > worthSearching || slices.ContainsFunc(l.stores, func(s loggedStore) bool { return addr < s.end && s.start < end })
}

// reportReads lets memory fill its caches and apply its rules.
func (l *accessLog) reportReads(memory Memory) {
	for _, addr := range l.reads {
		_, _ = memory.Translate(addr, Read) // Peek has allowed it.
	}
}

// commit makes the stores, and empties the log.
func (l *accessLog) commit(s *simd, d *Dispatch) error {
	defer l.reset()
	bytes := l.bytes
	for _, store := range l.stores {
		size := store.end - store.start
		if err := s.copy(d, store.start, bytes[:size], Write); err != nil {
			return err
		}
		bytes = bytes[size:]
	}
	return nil
}
