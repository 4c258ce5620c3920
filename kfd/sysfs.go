package kfd

import (
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	maxFileBytes  = 64 << 10 // sysfs gives at most a page, and none is larger
	maxDirEntries = 16384
)

func readFile(fsys fs.FS, name string) (string, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(text) > maxFileBytes {
		return "", fmt.Errorf("%s is longer than the limit of %d bytes", name, maxFileBytes)
	}
	return string(text), nil
}

// readIndices returns, in order, the numbers that name entries of a directory.
func readIndices(fsys fs.FS, dir string) ([]int, error) {
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return nil, err
	}
	if len(entries) > maxDirEntries {
		return nil, fmt.Errorf("%s has more than the limit of %d entries", dir, maxDirEntries)
	}
	indices := make([]int, 0, len(entries))
	for _, e := range entries {
		if i, err := strconv.Atoi(e.Name()); err == nil && i >= 0 && strconv.Itoa(i) == e.Name() {
			indices = append(indices, i)
		}
	}
	slices.Sort(indices)
	return indices, nil
}

// properties is a file of "key value" lines. A value is parsed only when it is
// asked for, since each kernel adds keys and not all values are numbers.
type properties struct {
	name   string
	values map[string]string
	err    error // about the first bad value that was asked for
}

func readProperties(fsys fs.FS, dir string) (*properties, error) {
	p := &properties{name: dir + "/properties"}
	text, err := readFile(fsys, p.name)
	if err != nil {
		return nil, err
	}
	p.values = make(map[string]string, strings.Count(text, " "))
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		p.values[key] = strings.TrimSpace(value)
	}
	return p, nil
}

func (p *properties) has(key string) bool {
	_, ok := p.values[key]
	return ok
}

// number returns the value of a key, or 0 if the file lacks it.
func (p *properties) number(key string, limit uint64) uint64 {
	text, ok := p.values[key]
	if !ok {
		return 0
	}
	n, err := parseNumber(text, limit)
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("%s: %s: %w", p.name, key, err)
	}
	return n
}

func (p *properties) uint32(key string) uint32 { return uint32(p.number(key, math.MaxUint32)) }
func (p *properties) uint64(key string) uint64 { return p.number(key, math.MaxUint64) }

func parseNumber(text string, limit uint64) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n > limit {
		return 0, fmt.Errorf("%.40q is not a number from 0 to %d", text, limit)
	}
	return n, nil
}
