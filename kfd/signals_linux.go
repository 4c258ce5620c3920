//go:build amd64 || arm64

package kfd

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// asynchronousSignals are all but those of a faulting instruction, which kill if they are blocked.
var asynchronousSignals = func() (set unix.Sigset_t) {
	set.Val[0] = ^uint64(0)
	for _, s := range []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.SIGSYS} {
		set.Val[0] &^= 1 << (s - 1)
	}
	return set
}()

// withoutSignals makes a call with signals held back from its thread.
func withoutSignals(call func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var previous unix.Sigset_t
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &asynchronousSignals, &previous); err != nil {
		return err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &previous, nil) }() // it has just taken such a set
	return call()
}
