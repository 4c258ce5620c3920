package kernel

import (
	"bufio"
	"fmt"
	"os"

	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// retryBytes is the default granularity of shared virtual memory.
const retryBytes = 2 << 20

// supply is svm_range_create_unregistered_range. It refuses a registered page. Any
// other becomes shared virtual memory, which cannot be registered, and so do its
// neighbours unless one of them is a buffer's.
func (p *Process) supply(page gpu.Address) bool {
	if p.retried.Find(page) != nil {
		return true
	}
	start, end := page, page+pageBytes
	if p.holdsBuffer(start, end) {
		return false
	}
	if first, last := p.retryRange(page); !p.holdsBuffer(first, last) {
		start, end = first, last
	}
	p.checkAcquired(ruleAcquiredForSVM, anyDevice)
	p.retried.Set(start, end, struct{}{})
	return true
}

// retryRange is svm_range_get_range_boundaries.
func (p *Process) retryRange(page gpu.Address) (start, end gpu.Address) {
	start, end = areaAround(page)
	start, end = max(start, page&^(retryBytes-1)), min(end, page&^(retryBytes-1)+retryBytes)
	for _, e := range p.svm.Overlapping(start, page) {
		start = e.End
	}
	if later := p.svm.Overlapping(page+pageBytes, end); len(later) > 0 {
		end = later[0].Start
	}
	return min(start, page), max(end, page+pageBytes)
}

// areaAround returns the process's mapping that holds a page, or else the page.
func areaAround(page gpu.Address) (start, end gpu.Address) {
	maps, err := os.Open("/proc/self/maps")
	if err != nil {
		return page, page + pageBytes
	}
	defer maps.Close()
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		if _, err := fmt.Sscanf(lines.Text(), "%x-%x", &start, &end); err == nil && start <= page && page < end {
			return start, end
		}
	}
	return page, page + pageBytes
}

// holdsBuffer is svm_range_check_vm and svm_range_check_vm_userptr.
func (p *Process) holdsBuffer(start, end gpu.Address) bool {
	for b := range p.registered {
		if b.host < hostmem.Addr(end) && hostmem.Addr(start) < b.host+hostmem.Addr(b.size) {
			return true
		}
	}
	for _, d := range p.devices {
		if len(d.mapped.Overlapping(start, end)) > 0 {
			return true
		}
	}
	return false
}

// wasRetried is asked only of memory to be registered. The driver does not see every
// munmap, so an entry can outlive its page, and must not block new addresses.
func (p *Process) wasRetried(start, size uint64) bool {
	return len(p.retried.Overlapping(gpu.Address(start), gpu.Address(start+size))) > 0
}
