package test

import (
	"encoding/binary"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// renderNode opens the device's render node anew, as a graphics driver would.
func renderNode(t *testing.T, r *rig.Rig) (ioctl func(request kfd.Request, arg []byte) error) {
	path := value(r.Properties()).RenderNode
	if r.Machine != nil {
		driver := r.Machine.Driver()
		fd := value(driver.Open(path))
		t.Cleanup(func() { must(t, driver.Close(fd)) })
		return func(request kfd.Request, arg []byte) error { return driver.Ioctl(fd, request, arg) }
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	for err == unix.EINTR {
		fd, err = unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	}
	must(t, err)
	t.Cleanup(func() { must(t, unix.Close(fd)) })
	return func(request kfd.Request, arg []byte) error {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), uintptr(request), uintptr(unsafe.Pointer(&arg[0]))); errno != 0 {
			return errno
		}
		return nil
	}
}

func TestDMABufThatIsTiledIsRefused(t *testing.T) {
	const primeFDToHandle, gemMetadata, setMetadata, swizzle = 0xc00c642e, 0xc1206446, 1, 3
	r, le := rig.Open(t), binary.LittleEndian
	r.Needs(kfd.FeatureExportDMABuf)
	exported, ioctl := value(r.ExportDMABuf(r.Alloc(2*mib), hipapi.ExportAllocation)), renderNode(t, r)
	defer exported.File.Close()
	prime, metadata := make([]byte, 12), make([]byte, 288)
	le.PutUint32(prime[8:], uint32(exported.File.Fd()))
	must(t, ioctl(primeFDToHandle, prime))
	copy(metadata, prime[:4])
	metadata[4], metadata[16] = setMetadata, swizzle
	must(t, ioctl(gemMetadata, metadata))
	fails(t, errOf(r.ImportDMABuf(exported)), hipapi.ErrNotSupported, "tiled", "mode 3")

	metadata[16] = 0
	must(t, ioctl(gemMetadata, metadata))
	must(t, r.CloseImport(value(r.ImportDMABuf(exported))))
}
