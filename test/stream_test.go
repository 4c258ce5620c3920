package test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestStreamEdges(t *testing.T) {
	r := rig.Open(t)
	null, s := r.NullStream(), r.Stream()
	fails(t, null.Destroy(), hipapi.ErrInvalidHandle)
	must(t, s.Destroy())
	for _, err := range []error{s.Destroy(), errOf(s.Query()), s.Synchronize(t.Context()), s.Launch(r.Kernel("empty"), one)} {
		fails(t, err, hipapi.ErrContextIsDestroyed)
	}
	rig.Equal(t, "a clamped priority", r.Stream(hipapi.WithPriority(-100)).Priority(), hipapi.PriorityHigh)
	rig.Equal(t, "the null stream's priority", null.Priority(), hipapi.PriorityNormal)
	rig.Equal(t, "an idle stream is done", value(null.Query()), true)
	fails(t, null.WaitEvent(nil), hipapi.ErrInvalidHandle)
	fails(t, null.LaunchHostFunc(nil), hipapi.ErrInvalidValue)
	fails(t, errOf(r.NewStream(hipapi.WithCUMask(nil))), hipapi.ErrInvalidValue, "none")
	fails(t, null.WriteValue32(hipapi.Host(make([]uint32, 1)), 1), hipapi.ErrInvalidValue, "ordinary")
	fails(t, null.WriteValue64(r.Alloc(16).Add(4), 1), hipapi.ErrInvalidValue, "aligned")
	fails(t, null.WaitValue32(r.Alloc(4), 1, 9, 1), hipapi.ErrInvalidValue, "condition")
}

func TestNullStreamOrder(t *testing.T) {
	r := rig.Open(t)
	null, blocking, free := r.NullStream(), r.Stream(), r.Stream(hipapi.NonBlocking())
	empty, ctx := r.Kernel("empty"), r.Context()

	gate := r.Busy(blocking)
	rig.Equal(t, "the queries", [2]bool{value(blocking.Query()), value(null.Query())}, [2]bool{})
	gate.Waits(t, func() error { return null.Synchronize(ctx) })

	gate = r.Busy(null)
	must(t, free.Launch(empty, one), free.Synchronize(ctx))
	gate.Waits(t, func() error { return errors.Join(blocking.Launch(empty, one), blocking.Synchronize(ctx)) })

	gate = r.Busy(free)
	must(t, null.Launch(empty, one), null.Synchronize(ctx))
	gate.Waits(t, func() error { return r.Synchronize(ctx) })
}

func TestQueryComesToSayDone(t *testing.T) {
	r := rig.Open(t)
	s, flag := r.Stream(), r.Pinned(4)
	must(t, s.Launch(r.Kernel("store"), one, hipapi.Host(flag), int32(1)))
	for ctx := r.Context(); !value(s.Query()); time.Sleep(time.Millisecond) {
		must(t, ctx.Err())
	}
	rig.Equal(t, "the flag", flag[0], 1)
}

func TestContextEndsTheWaitNotTheWork(t *testing.T) {
	r := rig.Open(t)
	s, p := r.Stream(), r.Alloc(4)
	gate := r.Busy(s)
	must(t, s.Launch(r.Kernel("store"), one, p, int32(5)))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	rig.Equal(t, "whether it is the context's error", errors.Is(s.Synchronize(ctx), context.DeadlineExceeded), true)
	gate.Open()
	rig.Equal(t, "the value", r.ReadInt(p), 5)
}

func TestDestroyWithWorkPending(t *testing.T) {
	r := rig.Open(t)
	s, flag := r.Stream(hipapi.NonBlocking()), r.Pinned(4)
	gate := r.Busy(s)
	must(t, s.Launch(r.Kernel("store"), one, hipapi.Host(flag), int32(1)), s.Destroy())
	gate.Waits(t, func() error { return r.Synchronize(r.Context()) })
	rig.Equal(t, "the flag", flag[0], 1)
}

func TestHardwareQueuesAreLazyCappedAndReleased(t *testing.T) {
	t.Setenv("GPU_MAX_HW_QUEUES", "\"3\"\r")
	r := rig.OpenSim(t, "")
	empty := r.Kernel("empty")
	before := r.Machine.Stats().Queues
	queues := func() uint64 { return r.Machine.Stats().Queues - before }
	streams := make([]*hipapi.Stream, 20)
	for i := range streams {
		streams[i] = r.Stream()
	}
	rig.Equal(t, "the queues of unused streams", queues(), 0)
	for _, s := range streams {
		must(t, s.Launch(empty, one))
	}
	rig.Equal(t, "the queues of used streams", queues(), 3)
	r.Sync()
	for _, s := range streams {
		must(t, s.Destroy())
	}
	rig.Equal(t, "the queues kept for the next stream", queues(), 1)
	must(t, r.Trim())
	rig.Equal(t, "the queues after Trim", queues(), 0)
}

func TestPrioritiesAndMasksHaveQueuesOfTheirOwn(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		r := rig.OpenVariant(t, target, hipapi.WithHardwareQueues(1))
		gate := r.Busy(r.Stream())
		for _, option := range []hipapi.StreamOption{
			hipapi.WithPriority(hipapi.PriorityHigh), hipapi.WithPriority(hipapi.PriorityLow), hipapi.WithCUMask([]uint32{0xF0F0}),
		} {
			s := r.Stream(option)
			must(t, s.Launch(r.Kernel("empty"), one), s.Synchronize(r.Context()), s.Destroy())
		}
		gate.Open()
		if value(r.Properties()).Major >= 10 {
			fails(t, errOf(r.NewStream(hipapi.WithCUMask([]uint32{0b0110}))), hipapi.ErrInvalidValue, "pairs")
		}
	})
}

func TestHostFuncSeesEarlierWorkAndHoldsLater(t *testing.T) {
	r := rig.Open(t)
	s, word := r.Stream(), value(hipapi.HostSlice[uint32](r.Device, 2, hipapi.HostNonCoherent))
	host, mix := hipapi.Host(word), r.Kernel("mix")
	word[0], word[1] = 1, 0
	for range 3 {
		must(t, s.Launch(mix, one, host, hipapi.Host(word[1:]), uint32(0), uint32(1)), s.LaunchHostFunc(func() { word[1] = word[0] + 1 }))
	}
	must(t, s.Synchronize(r.Context()))
	rig.Equal(t, "the words", [2]uint32(word), [2]uint32{31777, 31778})
}

func TestValues(t *testing.T) {
	r := rig.Open(t)
	waiter, writer, done := r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking()), r.Event()
	const high = 1 << 40
	for _, word := range []hipapi.Pointer{hipapi.Host(r.Pinned(8)), r.Alloc(8)} {
		for _, c := range []struct {
			condition            hipapi.WaitCondition
			value, mask, no, yes uint64
		}{
			{hipapi.WaitEqual, 5, 0xFF, 6, high | 5},
			{hipapi.WaitGreaterOrEqual, high, ^uint64(0), high - 1, high + 1},
			{hipapi.WaitAnd, 0b110, 0b011, 0b101, 0b010},
			{hipapi.WaitNor, 0b001, 0b011, 0b010, 0b101},
		} {
			must(t, waiter.WriteValue64(word, c.no), waiter.Synchronize(r.Context()),
				waiter.WaitValue64(word, c.value, c.condition, c.mask), done.Record(waiter))
			time.Sleep(3 * time.Millisecond)
			rig.Equal(t, "whether the wait ended early", value(done.Query()), false)
			must(t, writer.WriteValue64(word, c.yes), done.Synchronize(r.Context()))
		}
		must(t, waiter.WriteValue32(word, 9), waiter.WaitValue32(word, 9, hipapi.WaitEqual, ^uint32(0)), waiter.Synchronize(r.Context()))
	}
}

// With one hardware queue, eight streams that wait for the host, for a value or
// for each other must not stop a ninth, which is the one that frees them.
func TestBlockedStreamsNeverStopAnother(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine hipapi.Option) {
		r := rig.Open(t, engine, hipapi.WithHardwareQueues(1))
		store, out, pinned := r.Kernel("store"), r.Alloc(4*8), r.Pinned(4*8)
		words := []hipapi.Pointer{hipapi.Host(r.Pinned(4)), r.Filled(make([]byte, 4))}
		release, previous := make(chan struct{}), r.Event()
		for i := range 8 {
			s := r.Stream(hipapi.NonBlocking())
			must(t, s.Launch(store, one, out.Add(4*i), int32(-1)))
			switch i % 4 {
			case 0:
				must(t, s.LaunchHostFunc(func() { <-release }))
			case 1, 2:
				must(t, s.WaitValue32(words[i%4-1], 1, hipapi.WaitEqual, 1))
			case 3:
				must(t, s.WaitEvent(previous))
			}
			must(t, s.Launch(store, one, out.Add(4*i), int32(i+1)),
				s.MemcpyAsync(hipapi.Host(pinned[4*i:]), out.Add(4*i), 4, toHost), previous.Record(s))
		}
		ninth, data := r.Stream(hipapi.NonBlocking()), rig.Noise(1, mib)
		must(t, ninth.Launch(r.Kernel("empty"), one), ninth.Memcpy(r.Context(), r.Alloc(mib), hipapi.Host(data), mib, toDevice))
		rig.SameBytes(t, "the results while blocked", pinned, make([]byte, len(pinned)))

		must(t, ninth.WriteValue32(words[0], 1), ninth.WriteValue32(words[1], 1), ninth.LaunchHostFunc(func() { close(release) }))
		r.Sync()
		for i := range 8 {
			rig.Equal(t, "a result", pinned[4*i], byte(i+1))
		}
	})
}

// Every call here would hang if it waited for the kernel at the head of the chain.
func TestGPUDependenciesNeedNoHost(t *testing.T) {
	r := rig.Open(t)
	const size = mib
	a, b, up, down := r.Alloc(size), r.Alloc(size), r.Pinned(size), r.Pinned(size)
	first, second, e := r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking()), r.Event()
	up[4] = 7
	must(t, first.MemcpyAsync(a, hipapi.Host(up), size, toDevice))
	gate := r.Busy(first)
	must(t, e.Record(first), second.WaitEvent(e), second.Launch(r.Kernel("store"), one, a, int32(3)),
		second.MemcpyAsync(b, a, size, onDevice), second.MemcpyAsync(hipapi.Host(down), b, size, toHost))
	rig.Pause()
	rig.Equal(t, "whether the host holds work", heldWork() > 0 && r.CopiesCanWait(), false)
	gate.Waits(t, func() error { return second.Synchronize(r.Context()) })
	rig.Equal(t, "the bytes", [2]byte{down[0], down[4]}, [2]byte{3, 7})
}

func TestOneStreamFromManyGoroutines(t *testing.T) {
	r := rig.Open(t)
	const workers, rounds = 8, 200
	s, mix, ctx := r.Stream(), r.Kernel("mix"), r.Context()
	out := r.Filled(make([]byte, 4*workers))
	var calls atomic.Int32
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			p, want, got := out.Add(4*w), []uint32{0}, []uint32{0}
			var err error
			for salt := range uint32(rounds) {
				err = errors.Join(err, s.Launch(mix, one, p, p, salt, uint32(1)))
				if mixModel(want, want, salt); salt%50 == 49 {
					err = errors.Join(err, s.LaunchHostFunc(func() { calls.Add(1) }), s.Memcpy(ctx, hipapi.Host(got), p, 4, toHost))
				}
			}
			if err != nil || got[0] != want[0] {
				t.Errorf("got %d and %v, want %d", got[0], err, want[0])
			}
		})
	}
	wg.Wait()
	rig.Equal(t, "the host functions", calls.Load(), workers*rounds/50)
}
