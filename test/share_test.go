package test

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestDMABufRoundTrip(t *testing.T) {
	rig.NeedsNoChecks(t)
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		r := rig.OpenVariant(t, variant)
		r.Needs(kfd.FeatureExportDMABuf)
		r.Alloc(1) // so that the small one does not start its block
		for _, c := range []struct {
			size  int
			flags hipapi.MallocFlags
			scope hipapi.ExportScope
		}{{2 * mib, 0, hipapi.ExportAllocation}, {100, hipapi.MallocShareable, hipapi.ExportAllocation}, {100, 0, hipapi.ExportWholeBlock}} {
			p, data := value(r.MallocWithFlags(c.size, c.flags)), rig.Noise(1, c.size)
			must(t, r.Memcpy(p, hipapi.Host(data), c.size, toDevice))
			buf := value(r.ExportDMABuf(p.Add(5), c.scope))
			rig.Equal(t, "the size, and whether there is an offset", [2]any{buf.Size, buf.Offset > 0}, [2]any{c.size, c.scope == hipapi.ExportWholeBlock})
			buf.Offset, buf.Size = buf.Offset+8, buf.Size-8
			q := value(r.ImportDMABuf(buf))
			must(t, buf.File.Close(), r.NullStream().Launch(r.Kernel("store"), one, q, int32(0)))
			clear(data[8:12])
			rig.SameBytes(t, "the exporter's view", r.Read(p, c.size), data)
			fails(t, r.Free(q), hipapi.ErrInvalidValue, "CloseImport")

			if c.scope == hipapi.ExportAllocation {
				// The block must not come back as another allocation while it is shared.
				must(t, r.Free(p), r.Memset(value(r.MallocWithFlags(c.size, c.flags)), 0xFF, c.size))
			}
			rig.SameBytes(t, "the importer's view", r.Read(q, c.size-8), data[8:])
			must(t, r.CloseImport(q))
		}
	})
}

func TestSharingRefusals(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.Open(t)
	r.Needs(kfd.FeatureExportDMABuf)
	const invalid, alone = hipapi.ErrInvalidValue, hipapi.ExportAllocation
	large := r.Alloc(4 * mib)
	fails(t, errOf(r.ExportDMABuf(r.Alloc(mib/2), alone)), invalid, "MallocShareable", "ExportWholeBlock")
	fails(t, errOf(r.IpcGetMemHandle(r.Alloc(1), alone)), invalid, "MallocShareable")
	fails(t, errOf(r.IpcGetMemHandle(0, alone)), invalid)
	fails(t, errOf(r.IpcGetMemHandle(value(r.HostGetDevicePointer(hipapi.Host(r.Pinned(4*mib)))), alone)), invalid)
	fails(t, errOf(r.IpcOpenMemHandle(hipapi.IpcMemHandle{})), invalid)
	fails(t, r.CloseImport(0), invalid)
	fails(t, r.CloseImport(large), invalid, "not imported")

	handle := value(r.IpcGetMemHandle(large.Add(4096), alone))
	fails(t, errOf(r.IpcOpenMemHandle(handle)), hipapi.ErrInvalidContext, "own")
	buf := value(r.ExportDMABuf(large, alone))
	buf.Size++
	fails(t, errOf(r.ImportDMABuf(buf)), invalid, "out of range")
	must(t, buf.File.Close())
	fails(t, errOf(r.ImportDMABuf(buf)), invalid, "closed")
	buf.File = value(os.Open(os.DevNull))
	fails(t, errOf(r.ImportDMABuf(buf)), invalid, "no dma-buf")
	must(t, buf.File.Close(), r.Free(large))
	fails(t, errOf(r.IpcOpenMemHandle(handle)), hipapi.ErrInvalidHandle, "freed")

	handle = value(r.IpcGetMemHandle(r.Alloc(2*mib), alone))
	must(t, r.Runtime.Close())
	r.Reopen()
	fails(t, errOf(r.IpcOpenMemHandle(handle)), hipapi.ErrInvalidHandle)
}

func TestOldKernelsCannotShare(t *testing.T) {
	r := rig.OpenLike(t, "?kfd=1.11")
	if r.Has(kfd.FeatureExportDMABuf) {
		t.Skip("this test needs a driver before KFD 1.12")
	}
	fails(t, errOf(r.ExportDMABuf(r.Alloc(2*mib), hipapi.ExportAllocation)), hipapi.ErrNotSupported, "1.12")
	fails(t, errOf(r.MemCreate(2*mib)), hipapi.ErrNotSupported, "1.15")
}

const handleVariable = "ROCGO_TEST_IPC"

// TestOtherProcess is the second process of TestTwoProcessesShare. It mixes the
// shared word once for each line of its input.
func TestOtherProcess(t *testing.T) {
	text, variant, ok := strings.Cut(os.Getenv(handleVariable), " ")
	if !ok {
		t.Skip("another test runs this one")
	}
	r := rig.OpenVariant(t, variant)
	p := value(r.IpcOpenMemHandle(hipapi.IpcMemHandle(value(hex.DecodeString(text)))))
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		must(t, r.NullStream().Launch(r.Kernel("mix"), one, p, p, uint32(100), uint32(1)))
		r.Sync()
		fmt.Println("mixed")
	}
	must(t, r.CloseImport(p))
}

func TestTwoProcessesShare(t *testing.T) {
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		r := rig.OpenVariant(t, variant)
		r.Needs(kfd.FeatureExportDMABuf)
		p, want := r.Filled(make([]byte, 2*mib)).Add(4096), []uint32{0}
		handle := value(r.IpcGetMemHandle(p, hipapi.ExportAllocation))
		child := exec.CommandContext(r.Context(), os.Args[0], "-test.run=^TestOtherProcess$")
		child.Env = append(os.Environ(), fmt.Sprintf("%s=%x %s", handleVariable, handle, variant), "GORACE=atexit_sleep_ms=0")
		child.Stderr = os.Stderr
		in, out := value(child.StdinPipe()), bufio.NewReader(value(child.StdoutPipe()))
		must(t, child.Start())
		for salt := range uint32(3) {
			must(t, r.NullStream().Launch(r.Kernel("mix"), one, p, p, salt, uint32(1)))
			r.Sync()
			must(t, errOf(fmt.Fprintln(in)))
			if line, _ := out.ReadString('\n'); line != "mixed\n" {
				t.Fatalf("the other process said: %s%s", line, value(io.ReadAll(out)))
			}
			mixModel(want, want, salt)
			mixModel(want, want, 100)
		}
		rig.Equal(t, "the word", uint32(r.ReadInt(p)), want[0])
		must(t, in.Close())
		if rest := value(io.ReadAll(out)); child.Wait() != nil {
			t.Fatalf("the other process failed: %s", rest)
		}
	})
}
