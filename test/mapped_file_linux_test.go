package test

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func fileOf(t *testing.T, data []byte) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data")
	must(t, os.WriteFile(path, data, 0o600))
	file := value(os.Open(path))
	t.Cleanup(func() { must(t, file.Close()) })
	return file
}

func mapReadOnly(file *os.File, size int) []byte {
	return value(unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_PRIVATE))
}

// readOnly returns a copy of data that the CPU cannot write. It lasts until
// everything that the test opens later has been closed.
func readOnly(t *testing.T, data []byte) []byte {
	t.Helper()
	mapped := mapReadOnly(fileOf(t, data), len(data))
	t.Cleanup(func() { must(t, unix.Munmap(mapped)) })
	return mapped
}

func TestRegisterReadOnlyMemory(t *testing.T) {
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		data := rig.Noise(1, 10_000)
		host := hipapi.Host(readOnly(t, data)[1:])
		r := rig.OpenVariant(t, variant)
		fails(t, r.HostRegister(host, 0), hipapi.ErrInvalidValue, "read-only")
		// Without SVM it is refused, and staged like any other memory.
		if err := r.HostRegister(host, hipapi.HostRegisterReadOnly); variant != "" {
			rig.Equal(t, "whether it is registered", err == nil, strings.Contains(variant, "svm=on"))
		}
		p := r.Alloc(len(data) - 1)
		must(t, r.Memcpy(p, host, len(data)-1, toDevice))
		rig.SameBytes(t, "the upload", r.Read(p, len(data)-1), data[1:])
	})
}

func TestReadOnlyHostCopy(t *testing.T) {
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		want := rig.Noise(1, 10_000)
		host := readOnly(t, want)
		f := openObjectRig(t, variant)
		m := value(f.NewMemory(amd.MemoryConfig{Size: uint64(len(host)), Host: host}))
		f.mix(0, value(m.Sub(400, 800)), 3, want[400:1200])
		rig.SameBytes(t, "the object", value(f.queues[0].HostBytes(f.ctx, m, roc.AccessRead)), want)
		rig.SameBytes(t, "the file", host, rig.Noise(1, len(want)))
	})
}

// Pinning file pages in place makes the kernel stop the queues at every unmap.
func TestMappedFilesAreStagedAndNeverPinned(t *testing.T) {
	rig.NeedsNoChecks(t)
	const size = 2 * mib
	data := rig.Noise(1, size)
	log := filepath.Join(t.TempDir(), "log")
	file, r := fileOf(t, data), rig.OpenSim(t, "?log="+url.QueryEscape(log))
	p := r.Filled(make([]byte, size))
	// One registration shows that the log tells of them.
	must(t, r.HostRegister(hipapi.Host(make([]byte, 8)), 0))
	rounds := 1000
	if testing.Short() {
		rounds = 10
	}
	for range rounds {
		mapped := mapReadOnly(file, size)
		must(t, r.Memcpy(p, hipapi.Host(mapped), size, toDevice), unix.Munmap(mapped))
	}
	rig.SameBytes(t, "the upload", r.Read(p, size), data)
	// Bit 2 of an allocation's flags is the kind for user pointers.
	registration := regexp.MustCompile(`name=ALLOC_MEMORY_OF_GPU .* Flags=0x\w*4 |name=SVM`)
	rig.Equal(t, "the registrations", len(registration.FindAll(value(os.ReadFile(log)), -1)), 1)
}

func TestLongTinyUploads(t *testing.T) {
	testenv.Long(t)
	r := rig.Open(t)
	const workers, uploads, size = 8, 250_000 / 8, 63
	want := rig.Noise(8, workers*uploads*size)
	p := r.Alloc(len(want))
	var wg sync.WaitGroup
	for w := range workers {
		s := r.Stream(hipapi.NonBlocking())
		wg.Go(func() {
			for i := range uploads {
				offset := (i*workers + w) * size
				if err := s.MemcpyAsync(p.Add(offset), hipapi.Host(want[offset:]), size, toDevice); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	rig.SameBytes(t, "the uploads", r.Read(p, len(want)), want)
}
