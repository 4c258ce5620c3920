package schedule

import (
	"math/bits"
	"math/rand/v2"
	"testing"
)

// A set has a bit for each step.
type set uint64

// ancestors returns, for each step, those that do something and that it must follow.
func ancestors(steps []Step) []set {
	all := make([]set, len(steps))
	for i, s := range steps {
		for _, dep := range s.After {
			all[i] |= all[dep]
			if steps[dep].Class != Nothing {
				all[i] |= 1 << dep
			}
		}
	}
	return all
}

// follows returns, for each step, those that the segments make it follow.
func follows(t *testing.T, steps []Step, segments []Segment, limits Limits) []set {
	all, ends, lanes, placed := make([]set, len(steps)), make([]set, len(segments)), map[[2]int]set{}, set(0)
	for i, s := range segments {
		before := lanes[[2]int{s.Device, s.Lane}]
		for _, earlier := range s.Waits {
			if earlier >= i || !segments[earlier].Awaited {
				t.Fatalf("segment %d waits for %d, which comes later or has no signal", i, earlier)
			}
			before |= ends[earlier]
		}
		ends[i] = before
		for at, slot := range s.Steps {
			step := steps[slot.Step]
			if !slot.Beside {
				before = ends[i]
			} else if at == 0 || step.Class != Kernel || steps[s.Steps[at-1].Step].Class != Kernel {
				t.Fatalf("step %d is not a kernel beside another", slot.Step)
			}
			if step.Device != s.Device || step.Class == Kernel && s.Lane >= limits.Rings || step.Class == Alone && len(s.Steps) > 1 || placed&(1<<slot.Step) != 0 {
				t.Fatalf("step %d is misplaced in %+v", slot.Step, s)
			}
			all[slot.Step], ends[i], placed = before, ends[i]|1<<slot.Step, placed|1<<slot.Step
		}
		lanes[[2]int{s.Device, s.Lane}] = ends[i]
	}
	for i, s := range steps {
		if (s.Class != Nothing) != (placed&(1<<i) != 0) {
			t.Fatalf("step %d of the class %d has the wrong number of places", i, s.Class)
		}
	}
	return all
}

func randomSteps(random *rand.Rand, devices int) []Step {
	steps, density := make([]Step, 1+random.IntN(64)), 1+random.IntN(3)
	for i := range steps {
		steps[i] = Step{Class: []Class{Kernel, Kernel, Kernel, Kernel, Other, Alone, Nothing}[random.IntN(7)], Device: random.IntN(devices)}
		for range random.IntN(density + 1) {
			if i > 0 {
				steps[i].After = append(steps[i].After, i-1-random.IntN(min(i, 1<<random.IntN(6))))
			}
		}
	}
	return steps
}

// With a lane to spare, no step follows one that it need not.
func TestEveryEdgeHoldsAndNoOtherWithoutNeed(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		limits := Limits{Devices: 1 + random.IntN(2), Lanes: 4, Rings: 1 + random.IntN(4)}
		if seed%2 == 0 {
			limits.Lanes, limits.Rings = 64, 64
		}
		steps := randomSteps(random, limits.Devices)
		want, got := ancestors(steps), follows(t, steps, Plan(steps, limits), limits)
		for i, s := range steps {
			if s.Class != Nothing && (want[i]&^got[i] != 0 || limits.Lanes == 64 && got[i] != want[i]) {
				t.Fatalf("seed %d: step %d follows %b, and must follow %b", seed, i, got[i], want[i])
			}
		}
	}
}

func TestChainsThatShareALaneGoInStep(t *testing.T) {
	const chains, length = 8, 5
	var steps []Step
	for i := range chains * length {
		steps = append(steps, Step{Class: Kernel})
		if i%length > 0 {
			steps[i].After = []int{i - 1}
		}
	}
	for rings := 1; rings <= 4; rings *= 2 {
		limits := Limits{Devices: 1, Lanes: 4, Rings: rings}
		segments := Plan(steps, limits)
		if len(segments) != rings {
			t.Errorf("%d rings have %d segments", rings, len(segments))
		}
		for i, before := range follows(t, steps, segments, limits) {
			if got, want := bits.OnesCount64(uint64(before)), i%length*chains/rings; got != want {
				t.Errorf("with %d rings step %d follows %d others, want %d", rings, i, got, want)
			}
		}
	}
}
