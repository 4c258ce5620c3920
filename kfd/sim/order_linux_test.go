package sim_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// finishOrder runs dispatches without the barrier bit, and returns the order in which they end.
func finishOrder(t *testing.T, seed int) string {
	r := newRig(t, fmt.Sprint("?lag=0&seed=", seed))
	q, k := r.newAQL(), r.load("saxpy", host)
	store32(q.pointers.address+180, 2|8)
	var signals []signal
	var packets []packet
	for range 6 {
		signals = append(signals, r.newSignal(1))
		packets = append(packets, k.prepare(0, vram).signalling(signals[len(signals)-1]))
	}
	q.update(0)
	q.submit(packets...)
	q.update(100)
	q.run(ordered)
	order := []byte("012345")
	slices.SortFunc(order, func(a, b byte) int { return int(load64(uint64(signals[a-'0'])+40) - load64(uint64(signals[b-'0'])+40)) })
	return string(order)
}

func TestPacketsWithoutBarrierFinishOutOfOrder(t *testing.T) {
	orders := map[string]bool{}
	for seed := range 8 {
		order := finishOrder(t, seed)
		if again := finishOrder(t, seed); again != order {
			t.Errorf("seed %d gave %s and then %s", seed, order, again)
		}
		orders[order] = true
	}
	delete(orders, "012345")
	if len(orders) < 2 {
		t.Errorf("eight seeds gave only the orders %v", orders)
	}
}

func TestReadIndexIsNotCompletion(t *testing.T) {
	r := newRig(t, "")
	q, done := r.newAQL(), r.newSignal(1)
	gate := q.block()
	q.submit(barrier(0, done))
	r.eventually("the read index", func() bool { return q.readIndex() == 2 })
	if done.value() != 1 {
		t.Error("the packet passed its barrier")
	}
	gate.set(0)
	r.wait(done)
}

func TestStatsSeeADoorbellBeforeTheEngineDoes(t *testing.T) {
	r := newRig(t, "")
	q := r.newAQL()
	for want := uint64(1); want <= 20; want++ {
		done := r.newSignal(1)
		q.submit(barrier(0, done))
		if got := r.machine.Stats().Doorbells; got != want {
			t.Fatalf("got %d doorbells, want %d", got, want)
		}
		r.wait(done)
	}
}

func TestPacketCanRunBeforeItsDoorbell(t *testing.T) {
	r := newRig(t, "")
	q := r.newAQL()
	q.run(0)
	for range 100 {
		done := r.newSignal(1)
		q.publish(barrier(0, done))
		time.Sleep(2 * time.Millisecond)
		early := done.value() == 0
		q.submit()
		if r.wait(done); early {
			return
		}
	}
	t.Error("no packet ran before its doorbell")
}

func TestReservedSlotBlocksLaterOnes(t *testing.T) {
	r := newRig(t, "?lag=0")
	q, done := r.newAQL(), r.newSignal(1)
	slot := q.reserve()
	q.submit(barrier(0, done))
	r.newAQL().run(0)
	if done.value() != 1 {
		t.Fatal("a packet overtook an INVALID slot")
	}
	store32(slot, 3)
	r.wait(done)
}

func engines() int {
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "created by github.com/rocgo/rocgo/kfd/sim/internal/gpu")
}

func TestDestroyPreemptsAndEndsTheEngine(t *testing.T) {
	r := newRig(t, "")
	if n := engines(); n != 0 {
		t.Fatalf("%d engines run with no queue", n)
	}
	q, never := r.newAQL(), r.newSignal(1)
	gate := q.block()
	q.submit(barrier(0, never))
	if n := engines(); n != 1 {
		t.Errorf("%d engines run one queue", n)
	}
	check(t, q.destroy())
	gate.set(0)
	r.eventually("the engine's end", func() bool { return engines() == 0 })
	if never.value() != 1 {
		t.Error("a destroyed queue completed its packet")
	}
}
