//go:build !linux

package mountview

import (
	"context"
	"errors"
	"os/exec"
)

// Command returns a command that cannot start.
func (View) Command(context.Context, ...string) *exec.Cmd {
	return &exec.Cmd{Err: errors.New("the simulator needs Linux")}
}

// EnterIfAsked does nothing.
func EnterIfAsked() {}
