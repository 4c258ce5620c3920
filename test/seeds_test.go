package test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
)

var seeds = flag.Int("seeds", 3, "how many of the simulator's schedules TestLongSeeds tries")

// TestLongSeeds runs this package's short tests under other schedules than the
// default one, on each target in turn, with an old driver, all checks or neither.
func TestLongSeeds(t *testing.T) {
	testenv.Long(t)
	for i := range *seeds {
		uri := fmt.Sprintf("sim://%s?seed=%d", gpucc.Simulated[i%len(gpucc.Simulated)], i+2)
		uri += []string{"&kfd=1.11", "&check=all", ""}[i%3]
		t.Run(fmt.Sprint("seed=", i+2), func(t *testing.T) {
			t.Parallel()
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.short", "-test.timeout=10m", "-test.skip=^TestLong")
			child.Env = append(os.Environ(), "ROCGO_DRIVER="+uri)
			if out, err := child.CombinedOutput(); err != nil {
				t.Errorf("with ROCGO_DRIVER=%s: %v\n%s", uri, err, out)
			}
		})
	}
}
