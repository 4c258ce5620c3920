package kernel

import (
	"bytes"
	"encoding/binary"
	"net/url"
	"os"
	"strconv"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim/internal/check"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// NewTracker implements [kfd.TrackingDriver].
func (p *Process) NewTracker() kfd.Tracker {
	if p.checker == nil {
		return nil
	}
	return p.checker.NewTracker()
}

// TakeLaunches returns the counts of those that have ended since the last call.
func (p *Process) TakeLaunches() []check.Counts {
	p.engine.Lock()
	defer p.engine.Unlock()
	if p.checker == nil {
		return nil
	}
	return p.checker.TakeLaunches()
}

// inspector is the process as its checker sees it.
type inspector struct{ *Process }

// CPUTouched asks whether the program's mapping has the page. The GPUs use a mapping of their own.
func (p inspector) CPUTouched(a check.Address) bool {
	const presentOrSwapped = 3 << 62
	pagemap, err := os.Open("/proc/self/pagemap")
	if err != nil {
		return true
	}
	defer pagemap.Close()
	var entry [8]byte
	_, err = pagemap.ReadAt(entry[:], int64(a/pageBytes*8))
	return err != nil || binary.NativeEndian.Uint64(entry[:])&presentOrSwapped != 0
}

// CodeObjectAt reads the list that ROCr keeps for debuggers: a link_map for each code object, whose
// name is a URI as in LLVM's AMDGPUUsage, under "Loaded Code Object Path Uniform Resource Identifier".
func (p inspector) CodeObjectAt(image check.Address) []byte {
	const firstMap, mapBase, mapName, mapNext, mostObjects = 8, 0, 8, 24, 1 << 16
	link := readPointer(p.debugState + firstMap)
	for n := 0; link != 0 && n < mostObjects; n, link = n+1, readPointer(link+mapNext) {
		if readPointer(link+mapBase) == hostmem.Addr(image) {
			return readCodeObject(readString(readPointer(link + mapName)))
		}
	}
	return nil
}

// readPointer gives zero for one that cannot be read.
func readPointer(at hostmem.Addr) hostmem.Addr {
	var word [8]byte
	_ = hostmem.Read(word[:], at)
	return hostmem.Addr(binary.NativeEndian.Uint64(word[:]))
}

func readString(at hostmem.Addr) string {
	text := make([]byte, 4*pageBytes)
	for i := range text {
		if hostmem.Read(text[i:i+1], at+hostmem.Addr(i)) != nil || text[i] == 0 {
			return string(text[:i])
		}
	}
	return ""
}

func readCodeObject(name string) []byte {
	const largest = 1 << 30
	uri, err := url.Parse(name)
	if err != nil {
		return nil
	}
	place, _ := url.ParseQuery(uri.Fragment)
	offset, _ := strconv.ParseInt(place.Get("offset"), 0, 64)
	size, _ := strconv.ParseInt(place.Get("size"), 0, 64)
	if size <= 0 || size > largest {
		return nil
	}
	object := make([]byte, size)
	if uri.Scheme == "memory" {
		err = hostmem.Read(object, hostmem.Addr(offset))
	} else {
		err = readFileAt(uri.Path, object, offset)
	}
	if err != nil || !bytes.HasPrefix(object, []byte("\x7fELF")) {
		return nil
	}
	return object
}

func readFileAt(path string, part []byte, offset int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(part, offset)
	return err
}
