package realdriver

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// Evictions make the driver wait. If a signal ends such a wait in the first use of a GPU or in a free, the kernel crashes.
func TestGuestSignalsDuringEvictions(t *testing.T) {
	needGuest(t)
	if !testenv.InChild(t) {
		return
	}
	r := rig.Open(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := unix.Gettid()

	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, stop := context.WithTimeout(t.Context(), 4*time.Second)
	defer stop()
	repeat := func(action func() error) {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Microsecond) {
			if err := action(); err != nil {
				t.Error(err)
				return
			}
		}
	}
	helpers.Go(func() { repeat(func() error { return unix.Tgkill(os.Getpid(), thread, unix.SIGURG) }) })
	helpers.Go(func() { repeat(evictVRAM) })
	for ctx.Err() == nil {
		var blocks [8]*hipapi.PhysicalMemory
		for i := range blocks {
			block, err := r.MemCreate(2 * mib)
			if errors.Is(err, hipapi.ErrNotSupported) {
				t.Skip(err)
			}
			blocks[i] = value(block, err)
		}
		for _, block := range blocks {
			rig.Must(t, block.Release())
		}
	}
}
