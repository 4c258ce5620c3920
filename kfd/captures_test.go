package kfd

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/testenv"
)

// captures says what is known of each machine from its publisher.
var captures = map[string]struct {
	target  string
	gpus    int
	inTable bool // of saveAreas
}{
	"gfx1032":       {"gfx1032", 1, false},
	"gfx1100":       {"gfx1100", 1, true},
	"gfx1102":       {"gfx1102", 1, false},
	"gfx1201":       {"gfx1201", 1, true},
	"mi210-x8":      {"gfx90a", 8, true},
	"mi300x-spx":    {"gfx942", 1, true},
	"mi300x-x8-cpx": {"gfx942", 63, false},
	"mi308x-x8-cpx": {"gfx942", 32, false},
	"mi350x":        {"gfx950", 1, true},
	"vega10":        {"", 2, false},
}

// TestCaptures parses copies of the sysfs of real machines. They are other
// people's data, and so lie beside the repository.
func TestCaptures(t *testing.T) {
	use4KiBPages(t)
	dir := filepath.Join(testenv.Root(t), "..", "shared", "topologies")
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("there are no captures in %s", dir)
	}
	must(t, err)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if name, ok := strings.CutSuffix(entry.Name(), ".tar.gz"); ok {
			t.Run(name, func(t *testing.T) { checkCapture(t, name, readArchive(t, path, name)) })
		} else if entry.IsDir() {
			t.Run(name, func(t *testing.T) { checkCapture(t, name, os.DirFS(path)) })
		}
	}
}

func checkCapture(t *testing.T, name string, fsys fs.FS) {
	topology, err := ReadTopology(fsys)
	must(t, err)
	want, known := captures[name]
	gpus := 0
	for _, n := range topology.Nodes {
		must(t, n.Err)
		_, err := readL2Size(fsys, &n)
		must(t, err)
		if !n.IsGPU() {
			continue
		}
		gpus++
		if inTable := checkSaveArea(t, n); known && (n.Target() != want.target || inTable != want.inTable) {
			t.Errorf("node %d is %q, in the table of sizes: %t; want %+v", n.Index, n.Target(), inTable, want)
		}
	}
	if gpus == 0 || known && gpus != want.gpus {
		t.Errorf("%d GPUs, want %d", gpus, want.gpus)
	}
}

// checkSaveArea holds the formula to the sizes in the capture, and to the table
// of sizes if the GPU is in it.
func checkSaveArea(t *testing.T, n Node) (inTable bool) {
	listed := n.SaveArea()
	n.saveAreaSize, n.ctlStackSize = 0, 0
	got := n.SaveArea()
	if got != listed {
		t.Errorf("node %d: computed %+v, but sysfs gives %+v", n.Index, got, listed)
	}
	for _, c := range saveAreas {
		if c.version == n.GFXVersion && c.xccs == n.XCCs && c.units*c.xccs == n.ComputeUnits() {
			if got.controlStack != c.stack || got.perXCC != c.perXCC || got.Size() != c.total {
				t.Errorf("node %d: %+v, want %+v", n.Index, got, c)
			}
			return true
		}
	}
	return false
}

// readArchive returns a directory of a .tar.gz file. It goes by way of a zip
// file, since fstest.MapFS searches all its files to list one directory.
func readArchive(t *testing.T, path, dir string) fs.FS {
	compressed, err := os.ReadFile(path)
	must(t, err)
	stream, err := gzip.NewReader(bytes.NewReader(compressed))
	must(t, err)
	var buffer bytes.Buffer
	in, out := tar.NewReader(stream), zip.NewWriter(&buffer)
	for {
		header, err := in.Next()
		if err == io.EOF {
			break
		}
		must(t, err)
		if header.Typeflag == tar.TypeReg {
			w, err := out.CreateHeader(&zip.FileHeader{Name: header.Name})
			must(t, err)
			text, err := io.ReadAll(in)
			must(t, err)
			_, err = w.Write(text)
			must(t, err)
		}
	}
	must(t, out.Close())
	archive, err := zip.NewReader(bytes.NewReader(buffer.Bytes()), int64(buffer.Len()))
	must(t, err)
	sub, err := fs.Sub(archive, dir)
	must(t, err)
	return sub
}
