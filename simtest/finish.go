package simtest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rocgo/rocgo/hipapi"
)

// patience is how long the work that a test has left may take.
const patience = time.Minute

// finish waits for that work, unless the test has failed or has had the chance to see a fault.
func finish(t testing.TB, rt *hipapi.Runtime) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, dev := range rt.Devices() {
		if !t.Failed() && dev.Err() == nil {
			err = errors.Join(err, dev.Synchronize(ctx))
		}
	}
	return err
}
