package ordinary

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/x448/float16"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/simtest"
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -go -targets gfx11-generic ordinary.hip

func TestActivate(t *testing.T) {
	printed, _ := os.Create(filepath.Join(t.TempDir(), "printed"))
	dev := simtest.Device(t, "sim://gfx1100?check=none", hipapi.WithKernelOutput(printed, printed))
	in, _ := hipapi.Upload(dev, slices.Repeat([][4]float32{{0.25, 9, 9, 0.5}}, 64))
	out, _ := hipapi.NewBuffer[float16.Float16](dev, 1)
	got := make([]float16.Float16, 1)
	if err := errors.Join(Activate(dev.NullStream(), hipapi.Cover(64, 64), out, in, 64), out.Download(got)); err != nil {
		t.Fatal(err)
	}
	if want := float16.Fromfloat32(float32(64 * math.Tanh(0.75))); got[0] != want {
		t.Errorf("got %v, want %v", got[0], want)
	}
	if err := errors.Join(Activate(dev.NullStream(), hipapi.Cover(1, 1), out, in, 0), out.Download(got)); !errors.Is(err, hipapi.ErrLaunchFailure) {
		t.Errorf("a failed assert gives %v", err)
	}
	if text, _ := os.ReadFile(printed.Name()); !strings.HasPrefix(string(text), "64 values\n") || !strings.Contains(string(text), "n > 0") {
		t.Errorf("the kernel printed %q", text)
	}
	if err := dev.Reset(t.Context()); err != nil {
		t.Error(err)
	}
}
