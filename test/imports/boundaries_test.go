package imports

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/testenv"
)

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A checker finds out the types in packages of the module.
type checker struct {
	files    *token.FileSet
	sources  map[string][]string // by the packages that were asked for
	importer types.Importer
}

func newChecker(t *testing.T, pattern string) *checker {
	cmd := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", `{{.ImportPath}}|{{.Export}}|{{.DepOnly}}|{{.Dir}}|{{join .GoFiles "|"}}`, pattern)
	cmd.Dir = testenv.Root(t)
	if cmd.Err != nil {
		t.Skip("the go command is out of reach:", cmd.Err)
	}
	c, exports := &checker{files: token.NewFileSet(), sources: map[string][]string{}}, map[string]string{}
	for line := range strings.Lines(string(value(cmd.Output()))) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "|")
		exports[fields[0]] = fields[1]
		for _, name := range fields[4:] {
			if fields[2] == "false" {
				c.sources[fields[0]] = append(c.sources[fields[0]], filepath.Join(fields[3], name))
			}
		}
	}
	c.importer = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return c
}

// check adds a source to the package's own.
func (c *checker) check(path, extra string) (*types.Package, *types.Info) {
	var files []*ast.File
	for _, name := range c.sources[path] {
		files = append(files, value(parser.ParseFile(c.files, name, value(os.ReadFile(name)), 0)))
	}
	files = append(files, value(parser.ParseFile(c.files, "extra.go", "package "+files[0].Name.Name+"\n"+extra, 0)))
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
	return value((&types.Config{Importer: c.importer}).Check(path, c.files, files, info)), info
}

func isOf(o types.Object, packages ...string) bool {
	return o.Pkg() != nil && slices.Contains(packages, strings.TrimPrefix(o.Pkg().Path(), modulePath+"/"))
}

// isPlain reports whether a type is a value that leads to nothing else of package hsa.
func isPlain(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Array:
		return isPlain(t.Elem())
	case *types.Struct:
		return !slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return !isPlain(f.Type()) })
	case *types.Pointer:
		named, ok := t.Elem().(*types.Named)
		return ok && isOf(named.Obj(), "kfd")
	case *types.Basic, *types.Interface:
		return true
	}
	return false
}

// reachesIntoHSA lists a package's uses of hsa's functions, and of its types that are not plain.
func (c *checker) reachesIntoHSA(path, extra string) (found []string) {
	_, info := c.check(path, extra)
	for expr, typed := range info.Types {
		t := types.Unalias(typed.Type)
		if pointer, ok := t.(*types.Pointer); ok {
			t = pointer.Elem()
		}
		if named, ok := t.(*types.Named); ok && isOf(named.Obj(), "hsa") && !isPlain(named) {
			found = append(found, c.files.Position(expr.Pos()).String()+": "+named.String())
		}
	}
	for name, object := range info.Uses {
		if f, ok := object.(*types.Func); ok && isOf(f, "hsa") && f.Signature().Recv() == nil {
			found = append(found, c.files.Position(name.Pos()).String()+": "+f.FullName())
		}
	}
	return found
}

func TestImportRulesGiveHipapiOnlyPlainTypesOfHSA(t *testing.T) {
	c := newChecker(t, "./hipapi/...")
	for _, path := range slices.Sorted(maps.Keys(c.sources)) {
		for _, use := range c.reachesIntoHSA(path, "") {
			t.Error(use)
		}
	}
	for _, breach := range []string{`func f(d *Device) { _ = d.gpu.Agent().Node() }`, `import "` + modulePath + `/hsa"; var _ = hsa.PageSize()`} {
		if len(c.reachesIntoHSA(modulePath+"/hipapi", breach)) == 0 {
			t.Error("the check misses", breach)
		}
	}
}

// refersToGraphs reports whether a value of a type can hold any part of a graph. It does not look
// into the library's own named types, each of which is checked by itself.
func refersToGraphs(t types.Type) bool {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		name := t.Obj().Name()
		return isOf(t.Obj(), "hipapi/graph") || slices.ContainsFunc(slices.Collect(t.TypeArgs().Types()), refersToGraphs) ||
			isOf(t.Obj(), "hipapi") && (strings.HasPrefix(name, "Graph") || strings.HasPrefix(name, "Node") || strings.HasSuffix(name, "Spec"))
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return refersToGraphs(f.Type()) })
	case *types.Map:
		return refersToGraphs(t.Key()) || refersToGraphs(t.Elem())
	case interface{ Elem() types.Type }:
		return refersToGraphs(t.Elem())
	}
	return false
}

// graphState lists the types and variables of the C library that can hold a part of a graph.
func (c *checker) graphState(path, extra string) (found []string) {
	pkg, _ := c.check(path, extra)
	for _, name := range pkg.Scope().Names() {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.TypeName:
			if refersToGraphs(object.Type().Underlying()) {
				found = append(found, name)
			}
		case *types.Var:
			if refersToGraphs(object.Type()) {
				found = append(found, name+" "+types.TypeString(object.Type(), func(*types.Package) string { return "" }))
			}
		}
	}
	return found
}

func TestImportRulesLeaveTheCLibraryOnlyHandlesOfGraphs(t *testing.T) {
	const library = modulePath + "/cmd/libamdhip64/internal/hip"
	c := newChecker(t, library)
	want := []string{"executables table[GraphExec]", "graphs lazyTable[Graph]", "nodeTypes map[NodeKind]uint32", "nodes lazyTable[Node]"}
	if got := c.graphState(library, ""); !slices.Equal(got, want) {
		t.Errorf("the library has %q, want only %q", got, want)
	}
	if got := c.graphState(library, `import "`+modulePath+`/hipapi"; type own struct{ nodes map[*hipapi.Node]int }`); !slices.Contains(got, "own") {
		t.Error("the check misses a map of nodes")
	}
}
