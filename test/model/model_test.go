package model

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

var (
	programs  = flag.Uint64("programs", 200, "how many programs TestPrograms, TestGraphs and TestMishaps each run")
	firstSeed = flag.Uint64("first", 0, "the seed of the first of them")
)

// batch is how many programs share a runtime, which costs more than a program.
const batch = 10

func TestPrograms(t *testing.T) { runPrograms(t, *firstSeed, *programs) }

func TestLongPrograms(t *testing.T) {
	testenv.Long(t)
	runPrograms(t, 1<<32, 1500)
}

func runPrograms(t *testing.T, first, count uint64) {
	for start, end := first, first+count; start < end; start += batch {
		t.Run(fmt.Sprint("from=", start), func(t *testing.T) {
			t.Parallel()
			r, setting := openRandom(t, start, "")
			for seed := start; seed < min(start+batch, end) && !t.Failed(); seed++ {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runProgram(t, r, setting, seed) })
			}
		})
	}
}

// openRandom opens a runtime with random options, on the simulator with a random
// target and schedule.
func openRandom(t *testing.T, seed uint64, options string) (r *rig.Rig, setting string) {
	random := rand.New(rand.NewPCG(seed, 1))
	variant := ""
	if rig.Simulated() {
		lags := []string{"0", "auto", "auto", "50us"}
		variant = fmt.Sprintf("%s?seed=%d&lag=%s", gpucc.Simulated[random.IntN(len(gpucc.Simulated))], seed, lags[random.IntN(len(lags))]) + options
	}
	queues := 1 + random.IntN(4)
	engine := []hipapi.CopyEngine{hipapi.CopyEngineAuto, hipapi.CopyEngineSDMA, hipapi.CopyEngineKernel}[random.IntN(3)]
	mode := []hipapi.GraphMode{hipapi.GraphPackets, hipapi.GraphStreams}[random.IntN(2)]
	r = rig.OpenVariant(t, variant, hipapi.WithHardwareQueues(queues), hipapi.WithCopyEngine(engine), hipapi.WithGraphMode(mode))
	r.Module()
	return r, fmt.Sprintf("%s with %d hardware queues, copy engine %d and graph mode %d", r.URI, queues, engine, mode)
}

func runProgram(t *testing.T, r *rig.Rig, setting string, seed uint64) {
	p := generate(t, r.For(t), seed)
	err := p.run()
	if err == nil && r.Machine != nil && len(r.Machine.Violations()) > 0 {
		err = r.Machine.Violations()[0]
	}
	if err != nil {
		t.Errorf("%v\non %s:\n%v", err, setting, p)
	}
	if p.ctx.Err() != nil {
		rig.Must(t, r.Runtime.Close()) // or the clean-up would be stuck too
	}
}
