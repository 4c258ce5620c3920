package bindings

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
)

// A surroundings is what the other files of a package declare.
type surroundings struct {
	name  string
	taken names
	types map[string]string // those of gpucc's files, without spaces
}

func readSurroundings(output string) (surroundings, error) {
	s := surroundings{taken: names{}, types: map[string]string{}}
	dir, err := filepath.Abs(filepath.Dir(output))
	if err != nil {
		return s, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return s, err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".go" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return s, err
		}
		isGenerated := bytes.HasPrefix(text, []byte(header))
		if entry.Name() == filepath.Base(output) {
			if !isGenerated {
				return s, fmt.Errorf("%s is not gpucc's, and would be replaced: rename it or the source", output)
			}
			continue
		}
		// A file that is being edited still gives what can be read of it.
		syntax, _ := parser.ParseFile(token.NewFileSet(), entry.Name(), text, parser.SkipObjectResolution)
		if syntax != nil && !strings.HasSuffix(syntax.Name.Name, "_test") && !bytes.Contains(text, []byte("//go:build ignore")) {
			s.name = cmp.Or(s.name, syntax.Name.Name)
			s.add(syntax, isGenerated)
		}
	}
	s.name = cmp.Or(s.name, names{}.take(strings.ToLower(exported(filepath.Base(dir)))))
	return s, nil
}

func (s *surroundings) add(syntax *ast.File, isGenerated bool) {
	ast.Inspect(syntax, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			s.taken[n.Name.Name] = s.taken[n.Name.Name] || n.Recv == nil
			return false
		case *ast.ValueSpec:
			for _, name := range n.Names {
				s.taken[name.Name] = true
			}
			return false
		case *ast.TypeSpec:
			s.taken[n.Name.Name] = true
			var text bytes.Buffer
			if isGenerated && format.Node(&text, token.NewFileSet(), n.Type) == nil {
				s.types[n.Name.Name] = compact(text.String())
			}
			return false
		}
		return true
	})
}

// compact leaves of a type what two that are equal share.
func compact(text string) string {
	return strings.NewReplacer(" ", "", "\t", "", "\n", "", ";", "").Replace(strings.ReplaceAll(text, "// with bit fields", ""))
}
