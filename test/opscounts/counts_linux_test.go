package opscounts

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hipapi/ops"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/simtest"
)

var targets = []string{"gfx90a", "gfx1100"}

type work struct{ instructions, read, written float64 }

func (w *work) add(other work) {
	w.instructions += other.instructions
	w.read += other.read
	w.written += other.written
}

func (w work) moved() float64 { return w.read + w.written }

func BenchmarkCounts(b *testing.B) {
	amd, everyWay := buildPeer(b), []string{"NN", "NT", "TN", "TT"}
	transposesOf := map[int][]string{512: everyWay, 1024: everyWay}
	if testenv.Exhaustive() {
		transposesOf[2048] = everyWay[:1] // each takes minutes
	}
	for _, target := range targets {
		run := func(name string, body func(*testing.B, *hipapi.Device)) {
			b.Run(target+"/"+name, func(b *testing.B) {
				body(b, simtest.Device(b, "sim://"+target+"?check=none"))
			})
		}
		for _, side := range slices.Sorted(maps.Keys(transposesOf)) {
			for _, transposes := range transposesOf[side] {
				for name, product := range map[string]func(*testing.B, *hipapi.Device, int, string) work{"f32": product[float32], "f16": product[float16.Float16]} {
					run(fmt.Sprint(name, "/", side, "/", transposes), func(b *testing.B, dev *hipapi.Device) {
						ours, theirs := product(b, dev, side, transposes), amd.run(b, target, name, fmt.Sprint(side), transposes)
						report(b, "instructions/rocBLAS", ours.instructions/theirs.instructions, 1.5)
						report(b, "read/rocBLAS", ours.read/theirs.read, 1.5)
					})
				}
			}
		}
		for _, count := range []int{1 << 16, 1 << 22} {
			for _, name := range []string{"sort", "pairs"} {
				run(fmt.Sprint(name, "/", count), func(b *testing.B, dev *hipapi.Device) {
					report(b, "moved/rocPRIM", sort(b, dev, count, name == "pairs").moved()/amd.run(b, target, name, fmt.Sprint(count)).moved(), 1.5)
				})
			}
		}
		run("f32/streams", streams[float32])
		run("f16/streams", streams[float16.Float16])
	}
}

// report fails if a ratio is above its target.
func report(b *testing.B, unit string, ratio, target float64) {
	b.Helper()
	b.ReportMetric(ratio, fmt.Sprintf("%s(≤%v)", unit, target))
	if !(ratio <= target) {
		b.Errorf("%s is %.3f, above %v", unit, ratio, target)
	}
}

// counted returns the work since its last call.
func counted(b *testing.B, dev *hipapi.Device, err error) (total work) {
	b.Helper()
	must(b, err)
	for _, c := range simtest.Counts(b, dev) {
		total.add(work{float64(c.Instructions), float64(c.BytesRead), float64(c.BytesWritten)})
	}
	return total
}

func product[T ops.Float](b *testing.B, dev *hipapi.Device, side int, transposes string) work {
	matrix := func(transpose byte) ops.Matrix[T] {
		return ops.Matrix[T]{Data: value(hipapi.Upload(dev, make([]T, side*side))), Rows: side, Cols: side, ColumnMajor: transpose == 'N'}
	}
	return counted(b, dev, ops.MatMul(dev.NullStream(), matrix('N'), matrix(transposes[0]), matrix(transposes[1])))
}

func sort(b *testing.B, dev *hipapi.Device, count int, withValues bool) work {
	host, random := make([]uint32, count), rand.New(rand.NewPCG(1, 0))
	for i := range host {
		host[i] = random.Uint32()
	}
	keys := value(hipapi.Upload(dev, host))
	if withValues {
		return counted(b, dev, ops.SortPairs(dev.NullStream(), keys, value(hipapi.Upload(dev, host)), ops.Ascending))
	}
	return counted(b, dev, ops.Sort(dev.NullStream(), keys, ops.Ascending))
}

// streams compares with reading each element once, and for a scan writing it once.
func streams[T ops.Number](b *testing.B, dev *hipapi.Device) {
	s, data, one := dev.NullStream(), value(hipapi.Upload(dev, make([]T, 1<<22))), value(hipapi.NewBuffer[T](dev, 1))
	size := float64(data.Size())
	report(b, "sum/least", counted(b, dev, ops.Sum(s, one, data)).moved()/size, 1.1)
	report(b, "max/least", counted(b, dev, ops.Max(s, one, data)).moved()/size, 1.1)
	report(b, "scan/least", counted(b, dev, ops.InclusiveScan(s, data, data)).moved()/(2*size), 1.6)
}

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func must(b *testing.B, errs ...error) {
	b.Helper()
	if err := errors.Join(errs...); err != nil {
		b.Fatal(err)
	}
}
