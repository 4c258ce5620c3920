package alu

import (
	"math/rand/v2"
	"testing"
)

func TestHostLaneFunctionsEqualPlainOnes(t *testing.T) {
	type outcome struct {
		ramp, active, gathered Register
		low, high              uint32
		onRamp                 uint64
		agree                  bool
	}
	memory := make([]byte, 1024)
	_, _ = rand.NewChaCha8([32]byte{}).Read(memory)
	for seed := range uint64(200) {
		run := func(f LaneFunctions) (o outcome) {
			random := rand.New(rand.NewPCG(seed, 0))
			lanes, first, step := 32<<random.IntN(2), random.Uint32(), random.Uint32N(3)
			f.Count(&o.ramp, first, lanes)
			f.Broadcast(&o.gathered, first, lanes)
			f.Expand(&o.active, random.Uint64()|1, lanes)
			o.ramp[random.IntN(lanes)] += 7
			var tags Register
			tags[random.IntN(lanes)] = 1
			o.low, o.high, o.onRamp, o.agree = f.Survey(&o.ramp, &tags, &o.active, 0, step, lanes)
			f.Gather(&o.gathered, memory, &o.ramp, &o.active, first, lanes)
			return o
		}
		if got, want := run(Host), run(plainLanes); got != want {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}
