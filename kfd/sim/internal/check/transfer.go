package check

import "github.com/rocgo/rocgo/kfd/sim/internal/config"

// Move is told of bytes that a transfer reads or writes.
func (w *Work) Move(start, end Address, write bool) {
	for w.checker.has(config.Uninit|config.Races) && start < end {
		e, isNew := w.extentAt(start)
		r, next := e.region, min(end, e.end)
		if w.shadows(r) {
			next = min(next, start|(lineBytes-1)+1)
			use := access{work: w, wave: w.first, write: write, addr: start, size: int(end - start)}
			if isNew && w.command != nil && r.exact {
				w.checker.noteUse(r, use)
			}
			w.moveLine(r, use, next)
		}
		start = next
	}
}

func (w *Work) moveLine(r *region, use access, end Address) {
	start, l := use.addr, r.shadow.line(use.addr)
	if l.words == nil && end-start == lineBytes {
		w.moveWord(r, &l.common, use, allBytes)
		return
	}
	for word := start &^ (wordBytes - 1); word < end; word += wordBytes {
		use.addr = max(word, start)
		w.moveWord(r, l.word(word), use, byteMask(word, start, end))
	}
	if use.write && end-start == lineBytes {
		*l = line{common: history{write: l.words[0].write, written: uint8(allBytes)}}
	}
}

func (w *Work) moveWord(r *region, h *history, use access, bytes stamp) {
	conflicts := func(s stamp) bool {
		return s&bytes != 0 && s.wave() != w.first && !w.follows(s.wave()) && w.checker.has(config.Races)
	}
	mine := newStamp(w.first, progress{}) | bytes
	if conflicts(h.write) {
		w.checker.reportRace(r, use, h.write, h.writer, true)
	}
	if !use.write {
		slot := 0
		if conflicts(h.reads[0]) {
			slot = 1
		}
		h.reads[slot], h.readers[slot] = mine, 0
		return
	}
	for i, read := range h.reads {
		if conflicts(read) {
			w.checker.reportRace(r, use, read, h.readers[i], false)
		}
	}
	h.addWrite(mine, 0)
}
