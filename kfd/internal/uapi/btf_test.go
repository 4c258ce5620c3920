package uapi

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cilium/ebpf/btf"

	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/internal/testenv"
)

// TestLongBTF compares the structs with those that were compiled into amdgpu.
func TestLongBTF(t *testing.T) {
	// These are the structs that a kernel's driver does not know. Debian builds
	// both without shared virtual memory, which drops the XNACK call. The DRM
	// core's own structs are in another module, and the header test covers them.
	const xnack, gemClose, prime = "kfd_ioctl_set_xnack_mode_args", "drm_gem_close", "drm_prime_handle"
	for series, wantAbsent := range map[string][]string{
		"6.1":  {gemClose, prime, "kfd_context_save_area_header", "kfd_hsa_signal_event_data", "kfd_ioctl_export_dmabuf_args", "kfd_ioctl_runtime_enable_args", xnack},
		"6.12": {gemClose, prime, xnack},
	} {
		t.Run(series, func(t *testing.T) {
			spec := loadAMDGPUTypes(t, fromDebian(t, debian.Cache.Kernel, series))
			var absent []string
			for _, s := range readDeclarations(t, "amd64").structs {
				var twin *btf.Struct
				if err := spec.TypeByName(s.name, &twin); errors.Is(err, btf.ErrNotFound) {
					absent = append(absent, s.name)
				} else {
					must(t, err)
					compareWithBTF(t, s, twin)
				}
			}
			if slices.Sort(absent); !slices.Equal(absent, wantAbsent) {
				t.Errorf("the kernel lacks %q, want %q", absent, wantAbsent)
			}
		})
	}
}

// compareWithBTF allows for an older kernel, whose struct may end early.
func compareWithBTF(t *testing.T, s layout, twin *btf.Struct) {
	if int64(twin.Size) > s.size && !s.prefix {
		t.Errorf("struct %s has %d bytes, and the kernel's %d", s.name, s.size, twin.Size)
	}
	theirs := flatten(t, twin.Members, 0)
	for _, f := range s.fields {
		if f.offset < int64(twin.Size) && !slices.Contains(theirs, f) {
			t.Errorf("struct %s: %+v is not among the kernel's %+v", s.name, f, theirs)
		}
	}
}

// flatten lists members, with those of an unnamed union in its place.
func flatten(t *testing.T, members []btf.Member, base int64) []field {
	var fields []field
	for _, m := range members {
		offset := base + int64(m.Offset.Bytes())
		if union, ok := m.Type.(*btf.Union); ok && m.Name == "" {
			fields = append(fields, flatten(t, union.Members, offset)...)
			continue
		}
		size, err := btf.Sizeof(m.Type)
		must(t, err)
		fields = append(fields, field{keyOf(m.Name), offset, int64(size)})
	}
	return fields
}

// loadAMDGPUTypes reads the module's BTF, which builds on the kernel's.
func loadAMDGPUTypes(t *testing.T, dir string) *btf.Spec {
	module, err := os.ReadFile(filepath.Join(dir, "modules", "amdgpu.ko"))
	must(t, err)
	return loadTypes(t, module, loadTypes(t, decompressKernel(t, filepath.Join(dir, "vmlinuz")), nil))
}

// loadTypes reads the bare section, since the kernel is stripped of its symbols.
func loadTypes(t *testing.T, image []byte, base *btf.Spec) *btf.Spec {
	file, err := elf.NewFile(bytes.NewReader(image))
	must(t, err)
	section := file.Section(".BTF")
	if section == nil {
		t.Fatal("the kernel was built without BTF")
	}
	spec, err := btf.LoadSplitSpecFromReader(section, base)
	must(t, err)
	return spec
}

// decompressKernel returns the ELF file in a bzImage, found by the fields of
// Linux's Documentation/arch/x86/boot.rst.
func decompressKernel(t *testing.T, path string) []byte {
	const setupSects, payloadOffset, payloadLength, sectorSize, sizeTrailer = 0x1f1, 0x248, 0x24c, 512, 4
	image, err := os.ReadFile(path)
	must(t, err)
	start := (uint32(image[setupSects])+1)*sectorSize + binary.LittleEndian.Uint32(image[payloadOffset:])
	payload := image[start:][:binary.LittleEndian.Uint32(image[payloadLength:])-sizeTrailer]
	if bytes.HasPrefix(payload, []byte("\xfd7zXZ")) {
		return output(t, payload, testenv.Tool(t, "xz", "xz-utils"), "-dc")
	}
	return output(t, payload, testenv.Tool(t, "zstd", "zstd"), "-dc")
}
