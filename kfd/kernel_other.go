//go:build !linux || !(amd64 || arm64)

package kfd

import (
	"fmt"
	"runtime"
)

func kernelDriver() (Driver, error) {
	return nil, fmt.Errorf("kfd: %w that this program can reach: it is built for %s/%s, and the driver needs Linux on amd64 or arm64",
		ErrNoGPU, runtime.GOOS, runtime.GOARCH)
}

func preferNUMANode(Mapped, int) error { return nil }

func withoutSignals(call func() error) error { return call() }
