package main

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/cmd/gpucc/internal/bindings"
	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
)

// directives returns the command and arguments of every go:generate line that runs
// gpucc, directly or through an alias.
func directives(source string) (found [][]string) {
	aliases := make(map[string][]string)
	for line := range strings.Lines(source) {
		text, isDirective := strings.CutPrefix(line, "//go:generate ")
		words := strings.Fields(text)
		if !isDirective || len(words) < 2 {
			continue
		}
		if words[0] == "-command" {
			aliases[words[1]] = words[2:]
			continue
		}
		if alias, ok := aliases[words[0]]; ok {
			words = slices.Concat(alias, words[1:])
		}
		if at := slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, "/cmd/gpucc") }); at >= 0 {
			found = append(found, words[at:])
		}
	}
	return found
}

func TestLongGeneratedFilesAreCurrent(t *testing.T) {
	gpucc.Require(t)
	root, checked := testenv.Root(t), 0
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == "testdata" {
			return fs.SkipDir // as go generate does
		}
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := os.ReadFile(filepath.Join(root, path))
		for _, words := range directives(string(source)) {
			checked++
			t.Run(path, func(t *testing.T) {
				t.Parallel()
				checkCurrent(t, filepath.Join(root, filepath.Dir(path)), words)
			})
		}
		return err
	})
	if err != nil || checked == 0 {
		t.Fatalf("found %d generated files: %v", checked, err)
	}
}

func objectsOf(bundle []byte) []*codeobj.Object { return must(must(codeobj.Parse(bundle)).Objects()) }

func checkCurrent(t *testing.T, dir string, words []string) {
	if words[0] != "github.com/rocgo/rocgo/cmd/gpucc" {
		t.Fatalf("%s is not this command", words[0])
	}
	j, err := parseJob(words[1:])
	if err != nil {
		t.Fatal(err)
	}
	committed, sample := must(os.ReadFile(filepath.Join(dir, j.output))), j
	if !testenv.Exhaustive() {
		sample.targets = j.targets[len(j.targets)-1:]
	}
	bundle, _, err := sample.compile(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	all := objectsOf(committed)
	isAmongAll := slices.ContainsFunc(all, func(o *codeobj.Object) bool { return reflect.DeepEqual(o, objectsOf(bundle)[0]) })
	if !isAmongAll || len(all) != len(j.targets) || testenv.Exhaustive() && !bytes.Equal(committed, bundle) {
		t.Errorf("%s is not what %s compiles to: run go generate", j.output, j.source)
	}
	if !j.bind {
		return
	}
	text, err := j.bindings(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	path := bindings.PathFor(j.source, j.output)
	if committed, err := os.ReadFile(filepath.Join(dir, path)); err != nil || !bytes.Equal(committed, text) {
		t.Errorf("%s is not what %s gives: run go generate (%v)", path, j.source, err)
	}
}
