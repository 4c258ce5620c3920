package typed

import (
	"errors"
	"strings"
	"testing"

	"github.com/x448/float16"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/simtest"
)

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func upload[T any](t *testing.T, dev *hipapi.Device, data ...T) *hipapi.Buffer[T] {
	b := value(hipapi.Upload(dev, data))
	t.Cleanup(func() { must(t, b.Free()) })
	return b
}

func expect[T comparable](t *testing.T, b *hipapi.Buffer[T], want ...T) {
	t.Helper()
	got := make([]T, len(want))
	must(t, b.Download(got))
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

var one = hipapi.LaunchConfig{Grid: hipapi.Dim3{X: 1}, Block: hipapi.Dim3{X: 1}}

func TestEachKindOfParameter(t *testing.T) {
	half := float16.Fromfloat32
	for _, uri := range []string{"sim://gfx942", "sim://gfx1100?gpus=2"} {
		for _, dev := range simtest.Runtime(t, uri).Devices() {
			s, number, weights := dev.NullStream(), upload[int32](t, dev, 0), upload(t, dev, 0.0, 0.0)
			job := Job{Tag: 1, Weight: 2, Mode: 4, On: true, Corners: [2]Point{1: {Y: 8}}, Bias: number.Ptr(), Half: half(0.5)}
			must(t, SetIntPtrInt(s, one, number, 100), WeighJobs(s, hipapi.Cover(2, 2), weights, job, upload(t, dev, job)))
			expect(t, weights, 116.5, 116.5)

			total := upload[uint32](t, dev, 0)
			must(t, OddOnes(s, one, total, Tight{First: 2, Second: [4]byte{0, 1}}, number, upload[byte](t, dev, 4), 16, nil))
			expect(t, total, 1+2+256+100+4+16+8)

			floats, halves := upload[float32](t, dev, 1, 2, 3), upload(t, dev, half(3))
			must(t, SetFloatPtrFloat(s, one, floats, 5), NnScaleFloat2(s, one, floats.Slice(1, 3), 10), NnScaleFloat16x1(s, one, halves, half(2)))
			expect(t, floats, 5, 20, 30)
			expect(t, halves, half(6))
		}
	}
}

func TestKernelsByTheirNamesInTheSource(t *testing.T) {
	dev := simtest.Device(t, "sim://gfx942")
	module := value(ShapesBundle.Module(dev))
	for name, want := range map[string]*hipapi.Function{
		"odd_ones": OddOnesFunction, "nn::scale<float,2>": NnScaleFloat2Function, " set(float *, float)\r\n": SetFloatPtrFloatFunction, //nolint:gocritic // as typed
	} {
		if got, err := module.Kernel(name); err != nil || got != value(want.Kernel(dev)) {
			t.Errorf("%q gives %v, %v", name, got, err)
		}
	}
	for name, want := range map[string]string{
		"set": `choose from "set(float*, float)", "set(int*, int)"`, "Weigh_Job": `did you mean "weigh_jobs"?`, "transpose": "the module has",
	} {
		if _, err := module.Kernel(name); !errors.Is(err, hipapi.ErrNotFound) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", name, err, want)
		}
	}
}

func TestABundleIsLoadedAgainAfterItsUnload(t *testing.T) {
	dev := simtest.Device(t, "sim://gfx942")
	number := upload[int32](t, dev, 0)
	must(t, SetIntPtrInt(dev.NullStream(), one, number, 1), value(ShapesBundle.Module(dev)).Unload(t.Context()), SetIntPtrInt(dev.NullStream(), one, number, 2))
	expect(t, number, 2)
}

func TestBadBundlesAndFunctions(t *testing.T) {
	s := simtest.Device(t, "sim://gfx90a").NullStream()
	for want, err := range map[string]error{
		"gfx90a":            SetIntPtrInt(s, one, nil, 1),
		"nil":               SetIntPtrInt(nil, one, nil, 1),
		"the bundle is nil": (*hipapi.Function)(nil).Launch(s, one),
		"Bundle.Module":     new(hipapi.Bundle).Function("f").Launch(s, one),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
