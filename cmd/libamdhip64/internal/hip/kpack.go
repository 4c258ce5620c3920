package hip

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hsa/codeobj"
)

// kpackIndexes has the *codeobj.Kpack of each archive that has been read, by its path.
var kpackIndexes sync.Map

// unpack finds the code of a fat binary that has only a note, in the archives that this names.
func unpack(w *wrapper, d *device) ([]byte, error) {
	about, err := d.describe()
	if err != nil {
		return nil, err
	}
	note, err := codeobj.ParseKpackNote(w.image.bytes(codeobj.MaxKpackNote))
	if err != nil {
		return nil, errors.Join(hipapi.ErrInvalidImage, err)
	}
	targets := codeobj.KpackTargets(about.Arch)
	paths := archivePaths(note, filepath.Dir(fileAt(w.image)), targets)
	for _, target := range targets {
		for _, path := range paths {
			if image, err := readPacked(path, note.Name, w.unit, target); err != nil {
				return nil, errors.Join(hipapi.ErrInvalidImage, fmt.Errorf("%q: %w", path, err))
			} else if image != nil {
				return image, nil
			}
		}
	}
	return nil, fmt.Errorf("%w: %q has no code for %s in any of %q", hipapi.ErrNoBinaryForGPU, note.Name, about.Arch, paths)
}

// archivePaths heeds the variables of AMD's runtime.
func archivePaths(note codeobj.KpackNote, dir string, targets []string) []string {
	if only := filepath.SplitList(os.Getenv("ROCM_KPACK_PATH")); len(only) > 0 {
		return only
	}
	paths := filepath.SplitList(os.Getenv("ROCM_KPACK_PATH_PREFIX"))
	for _, path := range note.Paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		for _, target := range targets {
			paths = append(paths, codeobj.KpackPath(path, target))
		}
	}
	return slices.Compact(paths)
}

// readPacked returns nil if there is no such archive, or that lacks the code.
func readPacked(path, name string, unit uint64, target string) ([]byte, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	archive, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	index, known := kpackIndexes.Load(path)
	if !known {
		if index, err = codeobj.ReadKpack(archive, info.Size()); err != nil {
			return nil, err
		}
		kpackIndexes.Store(path, index)
	}
	return index.(*codeobj.Kpack).Object(archive, name, unit, target)
}

// fileAt returns the path of the file that is mapped at an address, if one is.
func fileAt(p address) string {
	maps, _ := os.ReadFile("/proc/self/maps") // without it, paths start at the working folder
	for line := range strings.Lines(string(maps)) {
		var start, end address
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil && start <= p && p < end {
			_, path, _ := strings.Cut(line, " /")
			return "/" + strings.TrimSuffix(path, "\n")
		}
	}
	return ""
}
