// Package capture reads a copy of a machine's /sys/class/kfd/kfd/topology.
package capture

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing/fstest"
)

// The limits of a capture. The bytes are counted once it is expanded.
const (
	maxBytes   = 256 << 20
	maxEntries = 1 << 18
)

// wanted matches the files that describe a machine, at any depth. The caches are
// not among them: a large GPU lists hundreds.
var wanted = regexp.MustCompile(`(?:^|/)(generation_id|system_properties|` +
	`nodes/\d{1,5}/(?:gpu_id|name|properties|(?:mem_banks|io_links|p2p_links)/\d{1,5}/properties))$`)

// A Tree is a topology. A file that a device cgroup denies gives EPERM.
type Tree struct {
	files  fstest.MapFS
	denied map[string]bool

	bytes, entries int
}

// Open implements [fs.FS].
func (t *Tree) Open(name string) (fs.File, error) {
	if t.denied[name] {
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EPERM}
	}
	return t.files.Open(name)
}

// Text returns a file's contents, or "" if there is no such file.
func (t *Tree) Text(name string) string {
	if f := t.files[name]; f != nil {
		return string(f.Data)
	}
	return ""
}

// Set adds or replaces a file.
func (t *Tree) Set(name, text string) {
	t.files[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o444}
}

// Load reads a directory, a .tar.gz archive of one, or the report of hipinfo selftest.
func Load(path string) (*Tree, error) {
	t := &Tree{files: fstest.MapFS{}, denied: map[string]bool{}}
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		err = t.readDirectory(os.DirFS(path))
	case !info.Mode().IsRegular():
		err = errors.New("it is neither a directory nor a regular file")
	default:
		err = t.readFile(path)
	}
	if err == nil && len(t.files) == 0 {
		err = errors.New("it has no nodes/N/properties")
	}
	return t, err
}

// add takes one entry of a capture, and calls read if it is wanted.
func (t *Tree) add(path string, read func() ([]byte, error)) error {
	t.entries++
	if t.entries > maxEntries {
		return fmt.Errorf("it has more than the limit of %d entries", maxEntries)
	}
	match := wanted.FindStringSubmatch(path)
	if match == nil {
		return nil
	}
	name := match[1]
	if t.files[name] != nil {
		return fmt.Errorf("it has %s twice", name)
	}
	text, err := read()
	t.denied[name] = errors.Is(err, fs.ErrPermission)
	if err != nil && !t.denied[name] {
		return err
	}
	t.bytes += len(text)
	if t.bytes > maxBytes {
		return fmt.Errorf("it has more than the limit of %d bytes", maxBytes)
	}
	t.Set(name, string(text))
	return nil
}

func (t *Tree) readDirectory(root fs.FS) error {
	return fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "caches":
			return fs.SkipDir
		}
		return t.add(path, func() ([]byte, error) {
			if !entry.Type().IsRegular() {
				return nil, fmt.Errorf("%s is not a regular file", path)
			}
			f, err := root.Open(path)
			if err != nil {
				return nil, err
			}
			defer f.Close()
			return io.ReadAll(limit(f))
		})
	})
}

func (t *Tree) readFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return t.read(f)
}

func (t *Tree) read(f io.ReadSeeker) error {
	if archive, err := gzip.NewReader(f); err == nil {
		return t.readArchive(tar.NewReader(limit(archive)))
	}
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return t.readReport(limit(f))
}

func (t *Tree) readArchive(archive *tar.Reader) error {
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := t.add(header.Name, func() ([]byte, error) { return io.ReadAll(limit(archive)) }); err != nil {
			return err
		}
	}
}

func (t *Tree) readReport(r io.Reader) error {
	text, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	var report struct{ Topology map[string]*string }
	if err := json.Unmarshal([]byte(strings.TrimPrefix(string(text), "\ufeff")), &report); err != nil {
		return fmt.Errorf("it is neither a .tar.gz archive nor a report in JSON: %w", err)
	}
	for name, text := range report.Topology {
		err := t.add(name, func() ([]byte, error) {
			if text == nil {
				return nil, fs.ErrPermission
			}
			return []byte(*text), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A limited reader fails past maxBytes, where an [io.LimitedReader] would just end.
type limited struct{ io.LimitedReader }

func limit(r io.Reader) io.Reader { return &limited{io.LimitedReader{R: r, N: maxBytes + 1}} }

func (l *limited) Read(p []byte) (int, error) {
	if l.N <= 0 {
		return 0, fmt.Errorf("it has more than the limit of %d bytes", maxBytes)
	}
	return l.LimitedReader.Read(p)
}
