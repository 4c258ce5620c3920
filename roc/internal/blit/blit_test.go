package blit_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/roc/internal/blit"
)

func TestEveryProcessorHasTheKernels(t *testing.T) {
	pointer := func(offset uint32) codeobj.Arg {
		return codeobj.Arg{Kind: codeobj.ArgGlobalBuffer, Offset: offset, Size: 8}
	}
	value := func(offset, size uint32) codeobj.Arg {
		return codeobj.Arg{Kind: codeobj.ArgByValue, Offset: offset, Size: size}
	}
	box := []codeobj.Arg{
		pointer(0), value(8, 8), value(16, 8), value(24, 8), value(32, 8), value(40, 8),
		value(48, 4), value(52, 4), value(56, 4), value(60, 4),
	}
	want := map[string][]codeobj.Arg{
		"copy":  {pointer(0), pointer(8), value(16, 8), value(24, 4)},
		"fill":  {pointer(0), value(8, 8), value(16, 4), value(20, 4)},
		"store": {pointer(0), value(8, 8), value(16, 4)},
		"load":  {pointer(0), pointer(8), value(16, 4)},

		"copy_rect": slices.Concat(box, []codeobj.Arg{pointer(64), value(72, 8), value(80, 8)}),
		"fill_rect": slices.Concat(box, []codeobj.Arg{value(64, 8), value(72, 8)}),

		"start_grid": {pointer(0), value(8, 4), pointer(16), value(24, 4), value(28, 4), value(32, 8), value(40, 8)},
	}
	file, err := codeobj.Parse(blit.Bundle)
	if err != nil {
		t.Fatal(err)
	}
	for _, processor := range gpucc.Processors {
		for modes := range 4 {
			device := codeobj.DeviceTarget(processor, modes&1 != 0, modes&2 != 0)
			objects, err := file.Select(device)
			if err != nil {
				t.Fatal(err)
			}
			got := make(map[string][]codeobj.Arg)
			for _, k := range objects[0].Kernels {
				got[k.Name] = k.Args
				if len(k.Hidden) > 0 || k.PrivateSize > 0 || k.DynamicStack || k.LDSSize > 0 || k.MaxGroupSize != blit.GroupSize {
					t.Errorf("%s: %s needs more than its arguments, or another group size: %+v", device, k.Name, k)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s: arguments (-want +got):\n%s", device, diff)
			}
		}
	}
}
