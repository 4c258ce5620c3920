package uapi

import (
	"bytes"
	"cmp"
	"context"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/internal/testenv"
)

// declarations is what the package declares. It is read from the source, so
// that nothing can be left out of the comparisons.
type declarations struct {
	structs   []layout
	constants []*types.Const // those of exported headers
}

type layout struct {
	name   string // in C
	size   int64
	prefix bool // C's struct goes on
	fields []field
}

type field struct {
	key          string // see keyOf
	offset, size int64
}

// keyOf is what the Go name and the C name of a field have in common.
func keyOf(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

var twinComment = regexp.MustCompile(`is (the start of )?struct (\w+)\.`)

func readDeclarations(t *testing.T, arch string) declarations {
	names, err := filepath.Glob("*.go")
	must(t, err)
	fset := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			f, err := parser.ParseFile(fset, name, nil, parser.ParseComments)
			must(t, err)
			files = append(files, f)
		}
	}
	if build.Default.GOROOT == "" { // as with -trimpath
		root, err := exec.Command("go", "env", "GOROOT").Output()
		must(t, err)
		build.Default.GOROOT = string(bytes.TrimSpace(root))
	}
	sizes := types.SizesFor("gc", arch)
	config := types.Config{Importer: importer.ForCompiler(fset, "source", nil), Sizes: sizes}
	pkg, err := config.Check("uapi", fset, files, nil)
	must(t, err)

	var d declarations
	for _, name := range pkg.Scope().Names() {
		if c, ok := pkg.Scope().Lookup(name).(*types.Const); ok && c.Exported() && fset.File(c.Pos()).Name() != "private.go" {
			d.constants = append(d.constants, c)
		}
	}
	for _, f := range files {
		for _, decl := range f.Decls {
			if g, ok := decl.(*ast.GenDecl); ok && g.Tok == token.TYPE {
				object := pkg.Scope().Lookup(g.Specs[0].(*ast.TypeSpec).Name.Name)
				d.structs = append(d.structs, layoutOf(t, object, g.Doc.Text(), sizes))
			}
		}
	}
	return d
}

func layoutOf(t *testing.T, object types.Object, doc string, sizes types.Sizes) layout {
	twin := twinComment.FindStringSubmatch(doc)
	s, ok := object.Type().Underlying().(*types.Struct)
	if twin == nil || !ok || s.Field(0).Type().String() != "structs.HostLayout" {
		t.Fatalf("%s must be a struct that names its C twin and starts with structs.HostLayout", object.Name())
	}
	l := layout{name: twin[2], size: sizes.Sizeof(s), prefix: twin[1] != ""}
	vars := slices.Collect(s.Fields())
	for i, offset := range sizes.Offsetsof(vars) {
		if vars[i].Name() != "_" {
			name := cmp.Or(reflect.StructTag(s.Tag(i)).Get("c"), vars[i].Name())
			l.fields = append(l.fields, field{keyOf(name), offset, sizes.Sizeof(vars[i].Type())})
		}
	}
	return l
}

// With all padding spelled out, a struct is the same even where 64-bit words
// are aligned to 4 bytes. So a judgement on amd64 holds everywhere.
func TestLayoutIsPortable(t *testing.T) {
	want := readDeclarations(t, "amd64").structs
	for _, arch := range []string{"arm64", "386"} {
		for i, got := range readDeclarations(t, arch).structs {
			if !reflect.DeepEqual(got, want[i]) {
				t.Errorf("on %s: %+v\non amd64: %+v", arch, got, want[i])
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs a command on input, and fails the test with its complaints.
func output(t *testing.T, input []byte, command ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command[0], err, &stderr)
	}
	return out
}

// fromDebian returns the folder that a method of the cache fetches for a series of kernels.
func fromDebian(t *testing.T, fetch func(debian.Cache, context.Context, string) (string, error), series string) string {
	dir, err := fetch(testenv.Debian(t), t.Context(), series)
	must(t, err)
	return dir
}
