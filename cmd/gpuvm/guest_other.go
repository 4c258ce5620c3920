//go:build !linux || !amd64

package main

import (
	"context"
	"errors"
)

func runGuest(context.Context, *options, streams) (int, error) {
	return 0, errors.New("the guest runs this machine's programs, so it needs Linux on amd64")
}
