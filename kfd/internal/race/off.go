//go:build !race

package race

// Release comes before a store that the other side may see.
func Release(Direction) {}

// Acquire comes after a load of what the other side may have stored.
func Acquire(Direction) {}

// Enabled reports whether the detector is built in.
const Enabled = false
