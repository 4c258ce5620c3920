package test

import (
	"testing"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func mapped(t *testing.T, r *rig.Rig, s *hipapi.Stream, m *amd.Memory) []byte {
	t.Helper()
	mapping := value(s.Queue().Map(r.Context(), m, 0, m.Size(), roc.AccessRead))
	defer func() { must(t, s.Queue().Unmap(r.Context(), mapping)) }()
	return append([]byte{}, mapping.Bytes()...)
}

func TestMemoryObjectFollowsStreamsBetweenGPUs(t *testing.T) {
	r, second := rig.OpenTwo(t)
	m := value(r.Runtime.Context().NewMemory(amd.MemoryConfig{Size: 4, Host: []byte{1, 0, 0, 0}}))
	use := amd.Use{Memory: m, Access: roc.AccessWrite}
	for _, on := range []*rig.Rig{r, second} {
		must(t, on.Stream().LaunchUsing(on.Kernel("mix"), one, use, use, uint32(1), uint32(1)))
	}
	rig.SameBytes(t, "the object", mapped(t, r, r.Stream(), m), []byte{(33*32 + 1) % 256, (33*32 + 1) / 256, 0, 0})

	s := r.Stream()
	fails(t, errOf(s.Capture(func() error { return s.LaunchUsing(r.Kernel("store"), one, use, int32(1)) })), hipapi.ErrStreamCaptureUnsupported)
	fails(t, s.LaunchUsing(r.Kernel("store"), one, amd.Use{}, int32(1)), hipapi.ErrInvalidValue, "nil")
	must(t, m.Free(r.Context()))
	fails(t, s.LaunchUsing(r.Kernel("store"), one, use, int32(1)), hipapi.ErrInvalidValue, "freed")
}

func TestImageObjectOnAStream(t *testing.T) {
	r := rig.OpenLike(t, "gfx1100")
	if !value(r.Properties()).ImageSupport {
		t.Skip("this GPU has no image hardware")
	}
	m := value(r.Runtime.Context().NewMemory(amd.MemoryConfig{Size: 4, Host: []byte{0, 1, 254, 255}}))
	image := value(m.NewImage(amd.ImageConfig{Shape: hsa.ImageShape{Geometry: hsa.Geometry2D, Format: rgba8, Width: 1, Height: 1}}))
	invert, s := value(value(r.LoadModule(imageKernels)).Kernel("invert")), r.Stream()
	must(t, s.LaunchUsing(invert, one, amd.ImageUse{Image: image, Access: roc.AccessWrite}))
	rig.SameBytes(t, "the texel", mapped(t, r, s, m), []byte{255, 254, 1, 0})
}
