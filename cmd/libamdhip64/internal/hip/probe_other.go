//go:build !linux

package hip

// No runtime opens here, so nothing asks.
func canRead(address) bool { return false }
