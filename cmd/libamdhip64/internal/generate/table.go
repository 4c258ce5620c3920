package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
)

// A function is a row of the table.
type function struct {
	name, version string
	method        *method // nil unless Go implements it
	kind          kind
}

// A kind is the third word of a function that has no method.
type kind string

const (
	refused  kind = "refused"
	unmade   kind = "unmade"
	inC      kind = "c"
	passedOn kind = "rtc"
)

func (f function) private() bool { return f.version == "-" }

// A method of hip.thread implements one or more functions.
type method struct {
	name    string
	params  []param
	canFail bool
	early   bool
	later   bool
	number  int // by which C names it, from 1; 0 if no function has it
}

type param struct{ goType, cType string }

// required reports whether the parameter is a pointer that must not be null.
func (p param) required() bool { return strings.HasPrefix(p.goType, "*") }

var cTypes = map[string]string{
	"uint8": "uint8_t", "uint16": "uint16_t", "int32": "int32_t", "uint32": "uint32_t", "uint64": "uint64_t",
	"int": "size_t", "address": "uintptr_t", "handle": "uintptr_t", "cString": "void *", "ordinal": "int32_t", "copyKind": "uint32_t",
	"dim3": "dim3", "extent": "extent", "pitchedPointer": "pitched_pointer", "ipcHandle": "ipc_handle", "location": "location",
}

func cTypeOf(goType string) string {
	for _, pointer := range []string{"*", "optional[", "list["} {
		if strings.HasPrefix(goType, pointer) {
			return "void *"
		}
	}
	return cTypes[goType]
}

// readMethods finds the methods of a package that are named as C functions are.
func readMethods(dir string) (map[string]*method, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	methods := map[string]*method{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			f, ok := decl.(*ast.FuncDecl)
			if !ok || f.Recv == nil || !strings.HasPrefix(f.Name.Name, "hip") && !strings.HasPrefix(f.Name.Name, "rocgo") {
				continue
			}
			if methods[f.Name.Name], err = methodOf(f); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	return methods, nil
}

func methodOf(f *ast.FuncDecl) (*method, error) {
	m := &method{name: f.Name.Name, canFail: f.Type.Results != nil}
	for _, field := range f.Type.Params.List {
		goType := types.ExprString(field.Type)
		if cTypeOf(goType) == "" {
			return nil, fmt.Errorf("%s takes a %s, which has no C type", m.name, goType)
		}
		for range max(len(field.Names), 1) {
			m.params = append(m.params, param{goType, cTypeOf(goType)})
		}
	}
	return m, nil
}

// parseTable joins the table with the methods, and numbers those.
func parseTable(table string, methods map[string]*method) ([]function, error) {
	var functions []function
	numbered := 0
	for line := range strings.Lines(table) {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		f, err := parseRow(words, methods)
		if err != nil {
			return nil, fmt.Errorf("the row %q: %w", strings.TrimSpace(line), err)
		}
		if f.method != nil && f.method.number == 0 {
			numbered++
			f.method.number = numbered
		}
		functions = append(functions, f)
	}
	for name, m := range methods {
		if m.number == 0 {
			return nil, fmt.Errorf("the method %s is in no row of the table", name)
		}
	}
	return functions, nil
}

func parseRow(words []string, methods map[string]*method) (function, error) {
	if len(words) < 2 || len(words) > 3 {
		return function{}, fmt.Errorf("it has %d words, and not 2 or 3", len(words))
	}
	f := function{name: words[0], version: words[1]}
	f.method = methods[strings.TrimSuffix(strings.TrimLeft(f.name, "_"), "_spt")]
	if len(words) == 2 && f.method == nil {
		return f, errors.New("it has no method")
	}
	if len(words) == 2 {
		return f, nil
	}
	switch how := words[2]; {
	case (how == "early" || how == "later") && f.method != nil:
		f.method.early, f.method.later = true, how == "later"
	case how[0] == '=' && methods[how[1:]] != nil:
		f.method = methods[how[1:]]
	case slices.Contains([]kind{refused, unmade, inC, passedOn}, kind(how)):
		f.method, f.kind = nil, kind(how)
	default:
		return f, fmt.Errorf("%q is unknown, or names no method", how)
	}
	return f, nil
}
