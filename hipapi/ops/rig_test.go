package ops_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/x448/float16"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hipapi/bfloat16"
	"github.com/rocgo/rocgo/hipapi/ops"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/simtest"
)

type (
	f16  = float16.Float16
	bf16 = bfloat16.BFloat16
)

// A rig is a simulated GPU with every check on, and a source of random numbers.
type rig struct {
	testing.TB
	*rand.Rand
	device *hipapi.Device
	stream *hipapi.Stream
}

func newRig(t testing.TB, uri string, seed uint64) *rig {
	t.Helper()
	device := simtest.Device(t, uri)
	stream := value(device.NewStream())
	t.Cleanup(func() { must(t, stream.Destroy(), device.Synchronize(bg)) })
	return &rig{t, rand.New(rand.NewPCG(seed, 0)), device, stream}
}

// A property makes up one case, and checks it.
type property struct {
	name  string
	check func(*rig)
}

// checkAll gives each target other cases.
func checkAll(t *testing.T, targets []string, firstSeed uint64, rounds int, properties []property) {
	for i, target := range targets {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "sim://"+target, 0)
			for j, p := range properties {
				t.Run(p.name, func(t *testing.T) {
					for round := range rounds {
						p.check(&rig{t, rand.New(rand.NewPCG(firstSeed+uint64(round), uint64(i<<16|j))), r.device, r.stream})
					}
				})
			}
		})
	}
}

func properties() (all []property) {
	for _, some := range [][]property{
		ofNumbers[int32](), ofNumbers[uint32](), ofNumbers[int64](), ofNumbers[uint64](),
		ofNumbers[f16](), ofNumbers[bf16](), ofNumbers[float32](), ofNumbers[float64](),
		ofMoves(), ofProducts[float32, float32](), ofProducts[f16, f16](), ofProducts[float32, f16](),
		ofProducts[bf16, bf16](), ofProducts[float32, bf16](),
	} {
		all = append(all, some...)
	}
	return all
}

func ofNumbers[T ops.Number]() []property {
	of := " of " + nameOf[T]()
	return []property{
		{"sums" + of, checkSum[T]}, {"extremes" + of, checkExtremes[T]}, {"scans" + of, checkScans[T]},
		{"sorts" + of, checkSort[T]}, {"selections" + of, checkSelection[T]},
	}
}

func TestProperties(t *testing.T) {
	checkAll(t, []string{"gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"}, 0, 1, properties())
}

func TestLongProperties(t *testing.T) {
	testenv.Long(t)
	rounds := 1
	if testenv.Exhaustive() {
		rounds = 40
	}
	checkAll(t, gpucc.Simulated, 1, rounds, properties())
}

var bg = context.Background()

func nameOf[T any]() string {
	name := fmt.Sprintf("%T", *new(T))
	return strings.ToLower(name[strings.Index(name, ".")+1:])
}

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// size is at most limit, and often lies beside a power of two.
func (r *rig) size(limit int) int {
	if r.IntN(2) == 0 {
		return r.IntN(limit + 1)
	}
	return min(max(1<<r.IntN(bits.Len(uint(limit))+1)+r.IntN(3)-1, 0), limit)
}

// shapes has many short rows, a few longer ones, and some that are cut into parts.
func (r *rig) shapes(longest int) [][2]int {
	return [][2]int{{r.size(300), r.size(20)}, {1 + r.IntN(3), r.size(3000)}, {1 + r.IntN(2), longest - r.IntN(3000)}}
}

// result returns memory that has not been written. It starts at any element, and ends
// with its allocation, so that the simulator sees an access past the end.
func result[T any](r *rig, n int) *hipapi.Buffer[T] {
	skipped := r.IntN(4)
	whole := value(hipapi.NewBufferAsync[T](r.stream, skipped+n))
	r.Cleanup(func() { must(r, whole.FreeAsync(r.stream)) })
	return whole.Slice(skipped, skipped+n)
}

func upload[T any](r *rig, data []T) *hipapi.Buffer[T] {
	b := result[T](r, len(data))
	must(r, b.UploadAsync(r.stream, data))
	return b
}

func download[T any](r *rig, b *hipapi.Buffer[T]) []T {
	r.Helper()
	data := make([]T, b.Len())
	must(r, b.DownloadAsync(r.stream, data), r.stream.Synchronize(bg))
	return data
}

func bytesOf[T any](data ...T) []byte { return value(binary.Append(nil, binary.LittleEndian, data)) }

// expect compares bits.
func expect[T any](r *rig, what string, b *hipapi.Buffer[T], want []T) {
	r.Helper()
	got := download(r, b)
	if bytes.Equal(bytesOf(got...), bytesOf(want...)) {
		return
	}
	for i := range want {
		if !bytes.Equal(bytesOf(got[i]), bytesOf(want[i])) {
			r.Fatalf("%s: element %d of %d is %v (% x), want %v (% x)", what, i, len(want), got[i], bytesOf(got[i]), want[i], bytesOf(want[i]))
		}
	}
}

// precision is the bits of a float's significand, and 0 for an integer.
func precision[T ops.Convertible]() int {
	switch any(T(0)).(type) {
	case bf16:
		return 8
	case f16:
		return 11
	case float32:
		return 24
	case float64:
		return 53
	}
	return 0
}

func toFloat[T ops.Convertible](x T) float64 {
	switch x := any(x).(type) {
	case f16:
		return float64(x.Float32())
	case bf16:
		return float64(x.Float32())
	}
	return float64(x)
}

func fromFloat[T ops.Convertible](x float64) T {
	switch any(T(0)).(type) {
	case f16:
		return T(float16.Fromfloat32(float32(x)))
	case bf16:
		return T(bfloat16.FromFloat32(float32(x)))
	}
	return T(x)
}

func anyBits[T any](r *rig, n int) []T {
	data := make([]T, n)
	raw := make([]byte, binary.Size(data))
	for i := range raw {
		raw[i] = byte(r.Uint32())
	}
	value(binary.Decode(raw, binary.LittleEndian, data))
	return data
}

// awkward has any bits, with many ties and many of the values at which comparisons go wrong.
func awkward[T ops.Convertible](r *rig, n int) []T {
	zero := T(0)
	special := append(anyBits[T](r, 2), zero, zero-1)
	if precision[T]() > 0 {
		special = special[:3]
		for _, x := range []float64{math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN()} {
			special = append(special, fromFloat[T](x))
		}
	}
	data, rarity, keepNaNs := anyBits[T](r, n), 1<<r.IntN(8), r.IntN(2) == 0
	for i := range data {
		if r.IntN(rarity) == 0 {
			data[i] = special[r.IntN(len(special))]
		}
		if !keepNaNs && math.IsNaN(toFloat(data[i])) {
			data[i] = zero
		}
	}
	return data
}

// addends are integers of any bits, or floats whose sums are exact in a float32 in any order.
func addends[T ops.Number](r *rig, n int) []T {
	data := anyBits[T](r, n)
	if precision[T]() > 0 {
		for i := range data {
			data[i] = fromFloat[T](float64(r.IntN(33)-16) / 4)
		}
	}
	return data
}

// compare is the package's ascending order.
func compare[T ops.Number](a, b T) int {
	if precision[T]() == 0 {
		return cmp.Compare(a, b)
	}
	return cmp.Compare(-toFloat(b), -toFloat(a)) // Go has NaN least
}
