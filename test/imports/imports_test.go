package imports

import (
	"errors"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/testenv"
)

const modulePath = "github.com/rocgo/rocgo"

var (
	// floors are the runtime's packages, from the bottom up.
	floors = []string{"kfd", "hsa", "roc", "amd", "hipapi"}

	// annexes stand beside the floors, although their paths are inside one.
	annexes = []string{"kfd/sim", "kfd/libc"}

	cgoPackages = []string{"kfd/libc", "cmd/libamdhip64", "cmd/libkfdsim", "cmd/internal/latestart"}

	// bannedFromFloors holds the tracer's library, and the standard packages that
	// link the C library when cgo is on.
	bannedFromFloors = []string{"github.com/cilium/ebpf", "os/user", "plugin", "runtime/cgo", "net/http"}
)

// within returns the index of the first tree that holds a package, or -1.
func within(pkg string, trees ...string) int {
	return slices.IndexFunc(trees, func(tree string) bool { return pkg == tree || strings.HasPrefix(pkg, tree+"/") })
}

// floorOf returns the floor of a package of the module, or -1.
func floorOf(pkg string) int {
	if within(pkg, annexes...) >= 0 {
		return -1
	}
	return within(pkg, floors...)
}

// checkImport says which rule forbids an import in a package of the module.
func checkImport(pkg, imported string) error {
	target, local := strings.CutPrefix(imported, modulePath+"/")
	floor, inSimulator := floorOf(pkg), within(pkg, "kfd/sim") >= 0
	switch {
	case imported == "C" && within(pkg, cgoPackages...) < 0:
		return errors.New("only the packages marked for it use cgo")
	case floor >= 0 && (imported == "net" || within(imported, bannedFromFloors...) >= 0):
		return errors.New("the floors link neither the C library nor the tracer")
	case !local || within(target, "internal") >= 0:
		return nil
	case floor >= 0 && floorOf(target) > floor:
		return errors.New("a floor imports only lower floors")
	case floor >= 0 && floorOf(target) < 0:
		return errors.New("a floor imports nothing that stands beside the floors")
	case inSimulator && floorOf(target) != 0 && within(target, "kfd/sim") < 0:
		return errors.New("the simulator shares no code with the floors above kfd")
	}
	return nil
}

// TestImportRules reads the files themselves, so it covers every system and
// build tag. Tests may import anything.
func TestImportRules(t *testing.T) {
	graph, err := readImportGraph(os.DirFS(testenv.Root(t)))
	if err != nil {
		t.Fatal(err)
	}
	for _, floor := range floors {
		if len(graph[floor]) == 0 {
			t.Errorf("found no imports of the floor %s", floor)
		}
	}
	for pkg := range graph {
		for _, imported := range graph.importsOf(pkg) {
			if err := checkImport(pkg, imported); err != nil {
				t.Errorf("%s imports %s, but %v", pkg, imported, err)
			}
		}
	}
}

// A B-tree in a struct of the floors would be compiled again in each program's packages.
func TestOnlyOnePackageImportsTheBTree(t *testing.T) {
	graph, err := readImportGraph(os.DirFS(testenv.Root(t)))
	if err != nil {
		t.Fatal(err)
	}
	for pkg, imports := range graph {
		if got := slices.Contains(imports, "github.com/tidwall/btree"); got != (pkg == "internal/ordered") {
			t.Errorf("%s imports the B-tree: %t", pkg, got)
		}
	}
}

// An importGraph lists what each directory of the module imports.
type importGraph map[string][]string

// importsOf counts what the module's shared internal packages import as the
// importer's own, so that they are no way around a rule.
func (g importGraph) importsOf(pkg string) []string {
	var all []string
	for todo := slices.Clone(g[pkg]); len(todo) > 0; todo = todo[1:] {
		if slices.Contains(all, todo[0]) {
			continue
		}
		all = append(all, todo[0])
		if target, local := strings.CutPrefix(todo[0], modulePath+"/"); local && within(target, "internal") >= 0 {
			todo = append(todo, g[target]...)
		}
	}
	return all
}

func readImportGraph(root fs.FS) (importGraph, error) {
	graph := importGraph{}
	return graph, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || name != "." && entry.Name()[0] == '.'):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		imports, err := readImports(root, name)
		graph[path.Dir(name)] = append(graph[path.Dir(name)], imports...)
		return err
	})
}

func readImports(root fs.FS, name string) ([]string, error) {
	source, err := fs.ReadFile(root, name)
	if err != nil {
		return nil, err
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		return nil, err
	}
	imports := make([]string, len(file.Imports))
	for i, spec := range file.Imports {
		if imports[i], err = strconv.Unquote(spec.Path.Value); err != nil {
			return nil, err
		}
	}
	return imports, nil
}

func TestImportRulesRefuse(t *testing.T) {
	const local = modulePath + "/"
	for _, c := range []struct {
		pkg, imported string
		allowed       bool
	}{
		{"hipapi", local + "hsa/codeobj", true},
		{"hsa/codeobj", local + "roc", false},
		{"kfd/internal/uapi", local + "hsa", false},
		{"roc", local + "internal/bytesize", true},
		{"hipapi", local + "kfd/sim", false},
		{"kfd", local + "kfd/libc", false},
		{"amd", local + "cmd/hipinfo/internal/report", false},
		{"amd", "github.com/cilium/ebpf/btf", false},
		{"cmd/hipinfo", "github.com/cilium/ebpf", true},
		{"kfd", "net/url", true},
		{"kfd", "net", false},
		{"kfd", "C", false},
		{"kfd/sim", "C", false},
		{"kfd/libc", "C", true},
		{"kfd/sim", local + "kfd/internal/uapi", true},
		{"kfd/sim", local + "kfd/sim/internal/shader", true},
		{"kfd/sim/internal/shader", local + "hsa/codeobj", false},
	} {
		if err := checkImport(c.pkg, c.imported); (err == nil) != c.allowed {
			t.Errorf("%s importing %s: %v", c.pkg, c.imported, err)
		}
	}
}

func TestImportRulesSeeThroughInternal(t *testing.T) {
	graph := importGraph{"hsa": {modulePath + "/internal/a"}, "internal/a": {modulePath + "/internal/b"}, "internal/b": {"net"}}
	if got := graph.importsOf("hsa"); !slices.Contains(got, "net") {
		t.Errorf("hsa imports only %v", got)
	}
}
