package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// releasedModule returns the directory of a module whose baseline is current.
func releasedModule(t *testing.T) string {
	archive, err := txtar.ParseFile("testdata/module.txtar")
	must(t, err)
	files, err := txtar.FS(archive)
	must(t, err)
	root := t.TempDir()
	must(t, os.CopyFS(root, files))
	must(t, update(root))
	return root
}

func TestEdits(t *testing.T) {
	const high = "high/high.go"
	for _, c := range []struct {
		name, file, from, to string
		want                 string // how the output starts
	}{
		{"a private field is renamed", high, "serial", "number", ""},
		{"a parameter is renamed", high, "size int", "bytes int", ""},
		{"an internal function goes", "internal/detail/detail.go", "func Helper() {}", "", ""},
		{"a floor's unpromised function goes", "floor/floor.go", "func Scaffold() {}", "", ""},
		{"a floor's unpromised method goes", "floor/floor.go", "Peek", "peek", ""},
		{"a floor's unpromised field changes", "floor/floor.go", "Slots int", "Slots uint", ""},
		{"a floor's promised method goes", "floor/floor.go", "Ring", "ring", "INCOMPATIBLE: example.com/m/floor: (*Queue).Ring: removed"},
		{"a floor's promised constant goes", "floor/floor.go", "Wide", "wide", "INCOMPATIBLE: example.com/m/floor: Wide: removed"},
		{"a field is added", high, "serial int", "Serial int", "compatible: example.com/m/high: Device.Serial: added"},
		{"a symbol is added", versionScript, "hipFree;", "hipFree; hipInit;", "compatible: libamdhip64: hipInit@hip_4.2: added"},

		{"a function goes", "low/low.go", "func Extra() {}", "", "INCOMPATIBLE: example.com/m/low: Extra: removed"},
		{"a package goes", "leaf/leaf.go", "package", "//go:build ignore\n\npackage", "INCOMPATIBLE: example.com/m/leaf: removed"},
		{"a parameter changes", high, "size int", "size uint64", "INCOMPATIBLE: example.com/m/high: (*Device).Malloc: changed"},
		{"a constant changes", high, "Code = 2", "Code = 3", "INCOMPATIBLE: example.com/m/high: OutOfMemory: value changed"},
		{"a fraction changes", high, "1.0 / 3", "1.0 / 4", "INCOMPATIBLE: example.com/m/high: Ratio: value changed"},
		{"a variable changes", high, "Default *Device", "Default Device", "INCOMPATIBLE: example.com/m/high: Default: changed"},
		{"a promoted field goes", high, "Index int", "index int", "INCOMPATIBLE: example.com/m/high: Device.Index: removed"},
		{"a promoted method goes", high, "Close()", "close()", "INCOMPATIBLE: example.com/m/high: handle.Close"},
		{"a struct stops being comparable", high, "serial int", "serial []int", "INCOMPATIBLE: example.com/m/high: Device: old is comparable"},
		{"an interface grows", high, "Open() error", "Open() error; Shut()", "INCOMPATIBLE: example.com/m/high: Driver.Shut: added"},
		{"a type leaves an interface", high, "DevicePtr) address", "DevicePtr) value", "INCOMPATIBLE: example.com/m/high: DevicePtr: no longer implements"},
		{"a constraint narrows", high, "Upload[T any]", "Upload[T comparable]", "INCOMPATIBLE: example.com/m/high: Upload: changed"},
		{"a generic method changes", high, "into []T", "into *T", "INCOMPATIBLE: example.com/m/high: (*Buffer[T]).Download: changed"},
		{"an exposed internal type changes", "internal/detail/detail.go", "Calls int", "Calls uint", "INCOMPATIBLE: example.com/m/internal/detail: Stats.Calls: changed"},
		{"a symbol goes", versionScript, "hipFree;", "", "INCOMPATIBLE: libamdhip64: hipFree@hip_4.2: removed"},
		{"a symbol turns local", versionScript, "hipMalloc;\nlocal:", "local: hipMalloc;", "INCOMPATIBLE: libamdhip64: hipMalloc@hip_4.2: removed"},
		{"a symbol's version changes", versionScript, "hip_5.1", "hip_5.2", "INCOMPATIBLE: libamdhip64: hipMallocAsync@hip_5.1: removed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := releasedModule(t)
			source, err := os.ReadFile(filepath.Join(root, c.file))
			must(t, err)
			if !strings.Contains(string(source), c.from) {
				t.Fatalf("%s lacks %q", c.file, c.from)
			}
			must(t, os.WriteFile(filepath.Join(root, c.file), []byte(strings.Replace(string(source), c.from, c.to, 1)), 0o600))

			var out strings.Builder
			var wantErr error
			if strings.HasPrefix(c.want, "INCOMPATIBLE") {
				wantErr = errIncompatible
			}
			err = check(root, &out)
			if !errors.Is(err, wantErr) || !strings.HasPrefix(out.String(), c.want) || c.want == "" && out.Len() > 0 {
				t.Errorf("got the error %v, and\n%swant %q", err, &out, c.want)
			}
		})
	}
}

func TestMissingBaselineFails(t *testing.T) {
	for _, name := range []string{goBaseline, cBaseline} {
		root := releasedModule(t)
		must(t, os.Remove(filepath.Join(root, name)))
		if err := check(root, t.Output()); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("without %s: %v", name, err)
		}
	}
}

func FuzzVersionScript(f *testing.F) {
	f.Add("/* c */ hip_4.2 {\nglobal:\n\thipFree;hipInit;\nlocal: *;\n};")
	f.Fuzz(func(t *testing.T, script string) {
		list := parseVersionScript(script)
		if changes := list.changesSince(list.baseline()); len(changes) > 0 {
			t.Errorf("%q differs from its own baseline: %v", list, changes)
		}
	})
}

func FuzzPromise(f *testing.F) {
	f.Add("# c\nroc.Device.Pin\r\nroc.Access.*")
	f.Fuzz(func(t *testing.T, text string) {
		p := parsePromise("m", text)
		for line := range p.lines {
			if pkg, _, _ := strings.Cut(line, "."); !p.isPartial("m/" + pkg) {
				t.Errorf("%q leaves its package whole", line)
			}
		}
	})
}
