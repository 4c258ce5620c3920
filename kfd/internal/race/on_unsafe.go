//go:build race

package race

import (
	"runtime"
	"unsafe"
)

// The detector keeps a clock for each address that it synchronizes on.
var clocks [ToHost + 1]uint64

// Release comes before a store that the other side may see.
func Release(d Direction) { runtime.RaceReleaseMerge(unsafe.Pointer(&clocks[d])) }

// Acquire comes after a load of what the other side may have stored.
func Acquire(d Direction) { runtime.RaceAcquire(unsafe.Pointer(&clocks[d])) }

// Enabled reports whether the detector is built in.
const Enabled = true
