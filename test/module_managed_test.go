package test

import (
	_ "embed"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd -o testdata/managed.co testdata/managed.hip

//go:embed testdata/managed.co
var managedKernels []byte

func TestManagedVariableOfAModule(t *testing.T) {
	r := rig.Open(t)
	module := value(r.LoadModule(managedKernels))
	total, size, err := module.Global("total")
	must(t, err, r.NullStream().Launch(value(module.Kernel("add")), one, int32(2)), r.Synchronize(r.Context()))
	rig.Equal(t, "the variable, as the CPU reads it", value(r.HostBytes(total, size))[0], 42)

	sharing := value(r.LoadModuleWithManaged(managedKernels, map[string]hipapi.DevicePtr{"total": total}))
	must(t, r.NullStream().Launch(value(sharing.Kernel("add")), one, int32(3)), sharing.Unload(r.Context()))
	rig.Equal(t, "the variable after another module has used it", r.ReadInt(total), 45)
	must(t, module.Unload(r.Context()))
	fails(t, r.Memset(total, 0, size), hipapi.ErrInvalidValue)
}
