// Package codeobj reads AMD GPU code objects. It needs no device.
//
// [Parse] accepts what compilers emit: a linked ELF code object of version 3
// to 6, a Clang offload bundle (plain, zlib or zstd), or a host program or
// library that carries bundles in its .hip_fatbin section. [File.Select] picks
// the objects that a device can run, and [Object.Image] lays one out for its
// address on the GPU.
//
// Input is untrusted. Everything that an [Object] reports has been checked
// against the file, and memory use is bounded by generous limits. Names come
// from the file unchanged, so quote them before printing.
//
// The formats are defined in LLVM's "User Guide for AMDGPU Backend" and "Clang
// Offload Bundler".
package codeobj

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"strings"
)

// Input past one of these limits is refused with [ErrInvalid].
const (
	// maxExpandedSize bounds the bytes that the compressed bundles of one file
	// expand to, all together.
	maxExpandedSize = 2 << 30
	// maxEntries bounds the entries in the bundles of one file.
	maxEntries = 1 << 16
	// maxImageSize bounds the bytes that one object occupies once loaded.
	maxImageSize = 2 << 30
	// maxKernels bounds the kernels of one object.
	maxKernels = 1 << 18
)

// MaxArgSize bounds the bytes of one kernel's arguments, so that a runtime can size
// the space for them in advance. A file with more is refused with [ErrInvalid].
const MaxArgSize = 64 << 10

// ErrInvalid is wrapped by every refusal of input that is malformed, of an
// unsupported kind, or past a limit.
var ErrInvalid = errors.New("invalid code object")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// A NoMatchError reports that a file holds no code that a device can run.
type NoMatchError struct {
	Device  Target   // what the device is
	Targets []Target // what the file was compiled for
}

// Error lists both sides and the compiler flag that would reconcile them.
func (e *NoMatchError) Error() string {
	const mostListed = 64
	var names []string
	for _, target := range e.Targets[:min(len(e.Targets), mostListed)] {
		names = append(names, target.String())
	}
	if more := len(e.Targets) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return fmt.Sprintf("no code for %s: the file holds %s (compile with --offload-arch=%s)",
		e.Device, strings.Join(names, ", "), e.Device.Processor)
}

// A File is the table of contents of a code object, bundle or host binary. It is
// safe for concurrent use.
type File struct {
	bundles []bundle
}

// A bundle holds one translation unit, compiled for several targets. A raw code
// object counts as a bundle of one.
type bundle []entry

type entry struct {
	target Target
	data   []byte
	spirv  bool // portable code that would need a compiler at run time
}

// Parse reads the table of contents of data, expanding any compressed bundles.
// The objects themselves are parsed by [File.Select] and [File.Objects]. The File
// and its objects refer to data, which must not change while they are in use.
func Parse(data []byte) (*File, error) {
	bundles, err := findBundles(data)
	if err != nil {
		return nil, invalid("%w", err)
	}
	return &File{bundles: bundles}, nil
}

func findBundles(data []byte) ([]bundle, error) {
	switch {
	case len(data) == 0:
		return nil, errors.New("the file is empty")
	case isBundle(data):
		// A bundle states its own length, so whatever follows is not ours to judge.
		bundles, _, err := readBundles(data)
		return bundles, err
	case !bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return nil, fmt.Errorf("neither an ELF file nor an offload bundle: it starts with %q", data[:min(len(data), 8)])
	}
	file, err := readELF(data)
	if err != nil {
		return nil, err
	}
	if file.machine != elf.EM_AMDGPU {
		return hostBundles(file)
	}
	target, _, err := identify(file)
	return []bundle{{{target: target, data: data}}}, err
}

func hostBundles(host elfFile) ([]bundle, error) {
	section, err := host.sectionNamed(".hip_fatbin")
	if err != nil {
		return nil, fmt.Errorf("a host binary (%v) without GPU code: %w", host.machine, err)
	}
	bundles, rest, err := readBundles(section)
	if len(rest) > 0 {
		return nil, fmt.Errorf(".hip_fatbin holds no bundle at offset %#x", len(section)-len(rest))
	}
	return bundles, err
}

// Targets lists what the file was compiled for, in its order, each target once.
// It includes processors that this package knows nothing about.
func (f *File) Targets() []Target {
	var targets []Target
	seen := make(map[Target]bool)
	for _, b := range f.bundles {
		for _, e := range b {
			if !seen[e.target] {
				seen[e.target] = true
				targets = append(targets, e.target)
			}
		}
	}
	return targets
}

// Select parses the object of each bundle that suits the device best: code for
// its very processor before generic code, and then code for its xnack and sramecc
// modes before code for any. A bundle with nothing for the device is left out,
// since libraries compile some sources for some processors only. If that leaves
// nothing, the error is a [*NoMatchError].
func (f *File) Select(device Target) ([]*Object, error) {
	var objects []*Object
	for _, b := range f.bundles {
		best, found := b.bestFor(device)
		if !found {
			continue
		}
		object, err := best.parse()
		if err != nil {
			return nil, err
		}
		// A GPU executes whatever it is given, so a label is not taken on trust.
		if object.Target.fit(device) == unfit {
			return nil, invalid("the bundle's entry for %s holds code for %s", best.target, object.Target)
		}
		objects = append(objects, object)
	}
	if len(objects) == 0 {
		return nil, &NoMatchError{Device: device, Targets: f.Targets()}
	}
	return objects, nil
}

func (b bundle) bestFor(device Target) (best entry, found bool) {
	bestFit := unfit
	for _, e := range b {
		if fit := e.target.fit(device); fit > bestFit {
			best, bestFit = e, fit
		}
	}
	return best, bestFit != unfit
}

// Objects parses every object of machine code in the file, in its order.
func (f *File) Objects() ([]*Object, error) {
	var objects []*Object
	for _, b := range f.bundles {
		for _, e := range b {
			if e.spirv {
				continue
			}
			object, err := e.parse()
			if err != nil {
				return nil, err
			}
			if _, known := processorNamed(e.target.Processor); !known && object.Target.unnamed() {
				object.Target.Processor = e.target.Processor
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func (e entry) parse() (*Object, error) {
	object, err := parseObject(e.data)
	if err != nil {
		return nil, invalid("%s: %w", e.target, err)
	}
	return object, nil
}
