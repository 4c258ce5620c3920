package check

const (
	pageBytes = 4096
	wordBytes = 4
	lineBytes = 128
)

// A waveID numbers the waves of all dispatches, from 1. Those of a group are consecutive.
type waveID uint64

// A stamp says when a word was accessed: by which wave, after how many barriers of its group (the
// phase) and releases of its own (the step), and in which bytes. Zero is no access.
type stamp uint64

const (
	maskBits, stepBits, phaseBits = 4, 10, 14

	allBytes stamp = 1<<maskBits - 1
	// Counts stay at these, and what happens from then on counts as in order.
	lastStep, lastPhase = 1<<stepBits - 1, 1<<phaseBits - 1
)

// A progress is a wave's phase and step.
type progress struct{ phase, step uint16 }

func newStamp(wave waveID, p progress) stamp {
	return ((stamp(wave)<<phaseBits|stamp(p.phase))<<stepBits | stamp(p.step)) << maskBits
}

func (s stamp) wave() waveID  { return waveID(s >> (maskBits + stepBits + phaseBits)) }
func (s stamp) phase() uint16 { return uint16(s>>(maskBits+stepBits)) & lastPhase }
func (s stamp) step() uint16  { return uint16(s>>maskBits) & lastStep }

// byteMask returns the bytes of the word at some address that lie from start to end.
func byteMask(word, start, end Address) stamp {
	return allBytes << (max(start, word) - word) & (allBytes >> (word + wordBytes - min(end, word+wordBytes)))
}

// An origin is the rest of what a report says of an access: the instruction, as a distance from
// the kernel's entry, the lane, and whether it was atomic. In a whole line, the lane is that of
// the first byte, and the origin also has the power of two that is each lane's size.
type origin int32

const atomicOrigin origin = 1

func newOrigin(distance Address) origin  { return origin(distance/4) << 10 }
func (o origin) inLane(lane int) origin  { return o | origin(lane)<<1 }
func (o origin) inLine(power int) origin { return o | origin(power+1)<<7 }
func (o origin) lane() int               { return int(o >> 1 & 63) }
func (o origin) distance() Address       { return Address(o>>10) * 4 }

// at returns the origin of one word of a whole line.
func (o origin) at(a Address) origin {
	if power := o >> 7 & 7; power != 0 {
		return o&^(7<<7) + origin(a%lineBytes>>(power-1))<<1
	}
	return o
}

// A history is what is remembered of a word. Two reads are enough for most races: a write by
// the wave of one meets the other.
type history struct {
	write   stamp
	reads   [2]stamp
	writer  origin
	readers [2]origin
	written uint8 // the bytes that ever have been
}

func (h *history) addWrite(s stamp, o origin) {
	if h.write&^allBytes == s&^allBytes {
		s |= h.write
	}
	h.write, h.writer = s, o
	h.written |= uint8(s & allBytes)
}

// A line has one history for all its words, for as long as it is only accessed whole.
type line struct {
	common history
	words  *[lineBytes / wordBytes]history
}

// word returns the history of the one that holds an address.
func (l *line) word(a Address) *history {
	if l.words == nil {
		l.split()
	}
	return &l.words[a%lineBytes/wordBytes]
}

func (l *line) split() {
	l.words = new([lineBytes / wordBytes]history)
	if l.common == (history{}) {
		return
	}
	for i := range l.words {
		h, at := &l.words[i], Address(i*wordBytes)
		*h = l.common
		h.writer, h.readers = h.writer.at(at), [2]origin{h.readers[0].at(at), h.readers[1].at(at)}
	}
}

type page [pageBytes / lineBytes]line

// A shadow has the pages of some memory that have been touched. The zero value has none.
type shadow struct {
	pages     map[Address]*page
	last      *page
	lastIndex Address
}

// line returns the one that holds an address.
func (s *shadow) line(a Address) *line {
	if s.last == nil || s.lastIndex != a/pageBytes {
		s.turnTo(a / pageBytes)
	}
	return &s.last[a%pageBytes/lineBytes]
}

func (s *shadow) turnTo(index Address) {
	if s.pages == nil {
		s.pages = map[Address]*page{}
	}
	s.last, s.lastIndex = s.pages[index], index
	if s.last == nil {
		s.last = new(page)
		s.pages[index] = s.last
	}
}

// markPage counts all of the page that holds an address as written.
func (s *shadow) markPage(a Address) {
	s.line(a)
	for i := range s.last {
		l := &s.last[i]
		l.common.written = uint8(allBytes)
		for j := 0; l.words != nil && j < len(l.words); j++ {
			l.words[j].written = uint8(allBytes)
		}
	}
}
