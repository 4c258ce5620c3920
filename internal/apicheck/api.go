package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"
)

// An api is a module's packages as they are now.
type api struct {
	module  string
	promise promise
	public  []*types.Package          // those that are there for other modules to import
	all     map[string]*types.Package // with all that they import, by path
}

// loadAPI reads source, not export data, whose format changes with Go's version.
// It takes the same platform on every host.
func loadAPI(root string) (*api, error) {
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.LoadAllSyntax | packages.NeedModule,
		Dir:  root,
		Env:  append(os.Environ(), "GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0"),
	}, "./...")
	if err != nil {
		return nil, err
	}
	a := &api{all: map[string]*types.Package{}}
	for pkg := range packages.Postorder(loaded) {
		if len(pkg.Errors) > 0 {
			return nil, pkg.Errors[0]
		}
		a.all[pkg.PkgPath] = pkg.Types
	}
	for _, pkg := range loaded {
		if pkg.Name != "main" && !isInternal(pkg.PkgPath) && !strings.HasPrefix(pkg.PkgPath+"/", pkg.Module.Path+"/test/") {
			a.module, a.public = pkg.Module.Path, append(a.public, pkg.Types)
		}
	}
	if len(a.public) == 0 {
		return nil, fmt.Errorf("%s has no public package", root)
	}
	list, err := os.ReadFile(filepath.Join(root, promisedNames))
	a.promise = parsePromise(a.module, string(list))
	return a, err
}

func isInternal(pkgPath string) bool { return strings.Contains(pkgPath+"/", "/internal/") }

// changesSince compares the API with a baseline that [api.stubs] wrote.
func (a *api) changesSince(stubs []byte) ([]change, error) {
	old := &stubImporter{current: a, sources: map[string][]byte{}, checked: map[string]*types.Package{}}
	for _, file := range txtar.Parse(stubs).Files {
		old.sources[path.Dir(file.Name)] = file.Data
	}
	if len(old.sources) == 0 {
		return nil, errors.New("it has no package")
	}
	var changes []change
	for pkgPath := range old.sources {
		was, err := old.Import(pkgPath)
		if err != nil {
			return nil, err
		}
		if a.all[pkgPath] == nil {
			changes = append(changes, change{message: pkgPath + ": removed"})
			continue
		}
		for _, c := range apidiff.Changes(was, a.all[pkgPath]).Changes {
			// Of an internal package or a lower floor the baseline has only a part.
			if !c.Compatible || !isInternal(pkgPath) && !a.promise.isPartial(pkgPath) {
				changes = append(changes, change{pkgPath + ": " + c.Message, c.Compatible})
			}
		}
	}
	for _, pkg := range a.public {
		if old.sources[pkg.Path()] == nil {
			changes = append(changes, change{pkg.Path() + ": added", true})
		}
	}
	slices.SortFunc(changes, func(x, y change) int { return cmp.Compare(x.message, y.message) })
	return changes, nil
}

// A stubImporter type-checks the baseline's packages. What they import from other
// modules is today's, so that both sides have the same io.Writer.
type stubImporter struct {
	current *api
	sources map[string][]byte
	checked map[string]*types.Package
}

func (s *stubImporter) Import(pkgPath string) (*types.Package, error) {
	source, isStub := s.sources[pkgPath]
	if !isStub {
		if pkg := s.current.all[pkgPath]; pkg != nil {
			return pkg, nil
		}
		return nil, fmt.Errorf("the API had types of %s, which nothing imports now", pkgPath)
	}
	if pkg := s.checked[pkgPath]; pkg != nil {
		return pkg, nil
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, pkgPath, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: s, IgnoreFuncBodies: true}
	s.checked[pkgPath], err = config.Check(pkgPath, files, []*ast.File{file}, nil)
	return s.checked[pkgPath], err
}
