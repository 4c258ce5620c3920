package hip

import "syscall"

// canRead asks the kernel, since a fault would go to the program's handler of SIGSEGV if it has one.
// rt_sigprocmask reads its 8 bytes before it refuses an unknown operation, and so changes nothing.
func canRead(a address) bool {
	const unknownOperation, size = ^uintptr(0), 8
	_, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, unknownOperation, uintptr(a&^(size-1)), 0, size, 0, 0)
	return errno != syscall.EFAULT
}
