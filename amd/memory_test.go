//go:build linux && (amd64 || arm64)

package amd

import (
	"errors"
	"testing"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/roc"
)

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func want(t *testing.T, target error, errs ...error) {
	t.Helper()
	for i, err := range errs {
		if !errors.Is(err, target) {
			t.Errorf("call %d gave %v, want %v", i, err, target)
		}
	}
}

func open(t *testing.T) (*Context, *HostQueue, *sim.Machine) {
	machine := value(sim.Fresh("sim://gfx1100?bar=small"))
	c := value(Open(Config{Platform: roc.Config{Driver: machine.URI()}}))
	t.Cleanup(func() { want(t, nil, c.Close(), machine.Close()) })
	return c, value(c.Devices()[0].NewQueueGroup().NewQueue(roc.QueueConfig{})), machine
}

func TestEveryUseAfterCloseFails(t *testing.T) {
	c, q, _ := open(t)
	ctx, d := t.Context(), q.device
	m, pool := value(c.NewMemory(MemoryConfig{Size: 64, Region: hsa.HostCoherent})), d.NewPool(PoolConfig{ReleaseThreshold: 1 << 20})
	mapping, span := value(q.Map(ctx, m, 0, 64, roc.AccessRead)), value(m.On(d))
	want(t, nil, value(pool.Allocate(ctx, q, 64)).Free())
	want(t, nil, c.Close())
	want(t, hsa.ErrClosed, errOf(q.HostBytes(ctx, m, roc.AccessRead)), errOf(m.On(d)), errOf(m.Sub(0, 1)), q.Unmap(ctx, mapping),
		errOf(span.Map(roc.AccessRead)), errOf(c.NewMemory(MemoryConfig{Size: 1})), errOf(d.Adopt(span.Memory())),
		errOf(pool.Allocate(ctx, q, 64)), errOf(q.Enqueue(ctx, Command{})), errOf(q.Join(ctx)), q.Finish(ctx), d.Finish(ctx),
		errOf(d.NewQueueGroup().NewQueue(roc.QueueConfig{})), errOf(d.GPU().NewBuffer(hsa.HostCoherent, 1)), d.GPU().Reset(ctx))
	if mapping.Bytes() != nil {
		t.Error("the mapping still gives its bytes")
	}
}

func TestObjectStaysFailedUntilItIsReplaced(t *testing.T) {
	c, q, _ := open(t)
	ctx, broken := t.Context(), errors.New("broken")
	m, fail := value(c.NewMemory(MemoryConfig{Size: 64})), HostFunc(func() error { return broken })

	want(t, broken, value(q.EnqueueUsing(ctx, fail, []Use{{m, roc.AccessRead}})).Finish(ctx))
	want(t, nil, errOf(q.HostBytes(ctx, m, roc.AccessRead)))

	want(t, broken, value(q.EnqueueUsing(ctx, fail, []Use{{m, roc.AccessWrite}})).Finish(ctx),
		errOf(q.Map(ctx, m, 0, 8, roc.AccessRead)), errOf(q.HostBytes(ctx, m, roc.AccessRead)))
	_ = q.Finish(ctx) // the commands of HostBytes have failed too
	want(t, nil, errOf(q.HostBytes(ctx, m, roc.AccessWriteInvalidate)), q.Unmap(ctx, value(q.Map(ctx, m, 0, 8, roc.AccessRead))))
}

func TestMappedObjectCanBeFreedAfterAFault(t *testing.T) {
	c, q, machine := open(t)
	ctx, m := t.Context(), value(c.NewMemory(MemoryConfig{Size: 64}))
	mapping, never := value(q.Map(ctx, m, 0, 64, roc.AccessWrite)), value(q.device.agent().NewSignal())
	want(t, nil, machine.Reset(0))
	want(t, never.Wait(ctx), q.Unmap(ctx, mapping))
	want(t, nil, m.Free(ctx))
}
