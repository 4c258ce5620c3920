//go:build linux && cgo && (amd64 || arm64)

// Libkfdsim puts the simulator behind /dev/kfd, the render nodes and sysfs, for
// any dynamically linked program:
//
//	go build -buildmode=c-shared -o libkfdsim.so ./cmd/libkfdsim
//	LD_PRELOAD=$PWD/libkfdsim.so ROCGO_DRIVER=sim://gfx1100 ./program
//
// The C files stand in for libc's functions, and call this package only for the
// driver's paths and descriptors. See docs/reference/libkfdsim.md.
package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"golang.org/x/sys/unix"

	_ "github.com/rocgo/rocgo/cmd/internal/latestart"
	"github.com/rocgo/rocgo/internal/setting"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim"
)

const (
	violationStatus = 70 // EX_SOFTWARE

	drmMajor, kfdMajor = 226, 238
	firstRenderMinor   = 128

	// A violation can leave the program spinning, with no call to see it in.
	watchEvery = 250 * time.Millisecond
)

func main() {
	fmt.Fprintln(os.Stderr, "libkfdsim is a library: build it with -buildmode=c-shared, and name it in LD_PRELOAD")
	os.Exit(2)
}

// driver is the simulator's, which can be told of mappings that it did not change.
type driver interface {
	kfd.Driver
	Unmapped(addr kfd.Addr, length uint64)
}

// A system is the machine, and the part of the file system that shows it.
type system struct {
	machine *sim.Machine
	driver  driver
	files   fstest.MapFS // the Sys of a device node is its number

	reporting sync.Mutex
	unmapping sync.Mutex
}

// current is nil if ROCGO_DRIVER names no simulated machine.
var current = sync.OnceValue(func() *system {
	s, err := newSystem(cmp.Or(os.Getenv("ROCGO_DRIVER"), "sim://"))
	if err != nil {
		fmt.Fprintln(os.Stderr, "libkfdsim: ROCGO_DRIVER:", err)
		return nil
	}
	go func() {
		for range time.Tick(watchEvery) {
			s.noticeUnmapped()
			s.failOnViolation()
		}
	}()
	return s
})

// withExactPolls changes a default that the releases of AMD's runtime up to 6.3 would break.
func withExactPolls(uri string) string {
	if strings.Contains(strings.ToLower(uri), "polls=") {
		return uri
	}
	separator := "?"
	if strings.Contains(uri, "?") {
		separator = "&"
	}
	return setting.Clean(uri) + separator + "polls=exact"
}

func newSystem(uri string) (*system, error) {
	m, err := sim.Lookup(withExactPolls(uri))
	if err != nil {
		return nil, err
	}
	m.SetOutput(nil) // failOnViolation prints them
	s := &system{machine: m, driver: m.Driver().(driver), files: fstest.MapFS{}}
	s.files["dev/kfd"] = deviceNode(kfdMajor, 0)
	s.files["sys/module/amdgpu/initstate"] = &fstest.MapFile{Data: []byte("live\n"), Mode: 0o444}
	topology, err := kfd.ReadTopology(s.driver.Topology())
	if err != nil {
		return nil, err
	}
	for _, node := range topology.Nodes {
		if !node.IsGPU() {
			continue
		}
		minor := int(node.RenderMinor)
		s.files[fmt.Sprint("dev/dri/renderD", minor)] = deviceNode(drmMajor, minor)
		// libdrm tells GPUs apart by the name of their card.
		for _, name := range []string{fmt.Sprint("card", minor-firstRenderMinor), fmt.Sprint("renderD", minor)} {
			s.files[fmt.Sprintf("sys/dev/char/%d:%d/device/drm/%s", drmMajor, minor, name)] = &fstest.MapFile{Mode: fs.ModeDir | 0o555}
		}
	}
	for _, root := range topologyRoots {
		s.files[root] = &fstest.MapFile{Mode: fs.ModeDir | 0o555}
	}
	return s, nil
}

func deviceNode(major, minor int) *fstest.MapFile {
	return &fstest.MapFile{Mode: fs.ModeDevice | fs.ModeCharDevice | 0o666, Sys: unix.Mkdev(uint32(major), uint32(minor))}
}

var topologyRoots = []string{"sys/class/kfd/kfd/topology", "sys/devices/virtual/kfd/kfd/topology"}

// resolve returns the tree that holds an absolute path, and its name there.
func (s *system) resolve(absolute string) (fs.FS, string) {
	name := strings.TrimPrefix(path.Clean(absolute), "/")
	for _, root := range topologyRoots {
		if rest, ok := strings.CutPrefix(name+"/", root+"/"); ok {
			return s.driver.Topology(), path.Clean(rest)
		}
	}
	return s.files, name
}

// stat returns a path's mode in the bits of st_mode, and its device number.
func (s *system) stat(absolute string) (mode uint32, device uint64, err error) {
	info, err := fs.Stat(s.resolve(absolute))
	if err != nil {
		return 0, 0, unix.ENOENT
	}
	mode = uint32(info.Mode().Perm())
	if device, ok := info.Sys().(uint64); ok {
		return mode | unix.S_IFCHR, device, nil
	}
	if info.IsDir() {
		return mode | unix.S_IFDIR, 0, nil
	}
	return mode | unix.S_IFREG, 0, nil
}

// open returns a descriptor, and the device number if it is a device node's.
func (s *system) open(absolute string, flags int) (fd int, device uint64, err error) {
	mode, device, err := s.stat(absolute)
	switch {
	case err != nil:
		return -1, 0, err
	case device != 0:
		fd, err := s.driver.Open(path.Clean(absolute))
		return int(fd), device, err
	case mode&unix.S_IFMT == unix.S_IFDIR:
		return -1, 0, unix.EISDIR
	case flags&unix.O_ACCMODE != unix.O_RDONLY:
		return -1, 0, unix.EACCES
	}
	text, err := fs.ReadFile(s.resolve(absolute))
	if err != nil {
		return -1, 0, err
	}
	if fd, err = unix.MemfdCreate("kfdsim:sysfs", unix.MFD_CLOEXEC); err != nil {
		return -1, 0, err
	}
	if _, err := unix.Pwrite(fd, text, 0); err != nil {
		unix.Close(fd)
		return -1, 0, err
	}
	return fd, 0, nil
}

// failOnViolation ends the process if the program has broken a rule.
func (s *system) failOnViolation() {
	violations := s.machine.Violations()
	if len(violations) == 0 {
		return
	}
	s.reporting.Lock() // Only the first caller reports; the others wait for the end.
	for _, v := range violations {
		fmt.Fprintln(os.Stderr, "libkfdsim: violation:", v)
	}
	os.Exit(violationStatus)
}
