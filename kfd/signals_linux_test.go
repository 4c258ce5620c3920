//go:build amd64 || arm64

package kfd

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

func TestSignalsReachOnlyTheCallsForEvents(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	blocked := func() uint64 {
		var set unix.Sigset_t
		must(t, unix.PthreadSigmask(unix.SIG_BLOCK, nil, &set))
		return set.Val[0]
	}
	f, p, _ := openFake(t, 17)
	for request, held := range map[Request]bool{
		uapi.AMDKFD_IOC_ACQUIRE_VM: true, uapi.AMDKFD_IOC_FREE_MEMORY_OF_GPU: true, uapi.AMDKFD_IOC_DESTROY_QUEUE: true,
		uapi.AMDKFD_IOC_WAIT_EVENTS: false, uapi.AMDKFD_IOC_SET_EVENT: false,
	} {
		before, during := blocked(), uint64(0)
		f.handlers[request] = func([]byte) { during = blocked() }
		must(t, p.ioctl("", request, make([]byte, uapi.ArgumentSize(request))))
		for s, want := range map[unix.Signal]bool{unix.SIGURG: held, unix.SIGPROF: held, unix.SIGSEGV: false} {
			if got := during>>(s-1)&1 == 1; got != want {
				t.Errorf("request %#x: %v is blocked: %v, want %v", request, s, got, want)
			}
		}
		expectEqual(t, blocked(), before)
	}
}
