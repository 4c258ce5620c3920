package roc

import (
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/rocgo/rocgo/kfd"
)

const (
	// One core copies about a fifth of what PCIe 5 carries.
	maxCopiers = 8
	// minCopierShare takes several times as long as waking a thread.
	minCopierShare = 512 << 10
)

// copiers leaves half of the CPUs to the program.
func copiers(size int) int {
	if size < 2*minCopierShare {
		return 1
	}
	return max(min(size/minCopierShare, runtime.GOMAXPROCS(0)/2, maxCopiers), 1)
}

// copyInParallel is copy for slices of one length. A fault, as in a mapped file that has shrunk, is the caller's as it would be there.
func copyInParallel(dst, src []byte) {
	n, size := copiers(len(dst)), uint64(len(dst))
	if n == 1 || rangesOverlap(kfd.Mapped(dst).Addr(), kfd.Mapped(src).Addr(), size, size) {
		copy(dst, src)
		return
	}
	var copying sync.WaitGroup
	faulted := make([]bool, n)
	share := func(i int) {
		from, to := len(dst)*i/n, len(dst)*(i+1)/n
		copy(dst[from:to], src[from:to])
	}
	for i := range n {
		copying.Go(func() {
			debug.SetPanicOnFault(true)
			defer func() { faulted[i] = recover() != nil }()
			share(i)
		})
	}
	copying.Wait()
	for i := range n {
		if faulted[i] {
			share(i)
		}
	}
}
