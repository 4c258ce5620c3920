package main

import (
	"cmp"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// A surface is the declarations of a module that other modules can depend on: the
// promised ones, and the other types that those mention.
type surface struct {
	module  string
	promise promise
	objects map[types.Object]bool
	// sealing has the private methods of exported interfaces, by which a type implements them.
	sealing map[string]bool
}

func (a *api) surface() *surface {
	s := &surface{module: a.module, promise: a.promise, objects: map[types.Object]bool{}, sealing: map[string]bool{}}
	var exported []types.Object
	for _, pkg := range a.public {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() && a.promise.has(object) {
				exported = append(exported, object)
			}
		}
	}
	for _, object := range exported {
		if iface, ok := object.Type().Underlying().(*types.Interface); ok {
			for method := range iface.Methods() {
				s.sealing[method.Id()] = !method.Exported()
			}
		}
	}
	for _, object := range exported {
		s.add(object)
	}
	return s
}

// sorted groups constants, variables, functions and types, in that order.
func (s *surface) sorted() []types.Object {
	rank := func(object types.Object) int {
		keyword, _, _ := strings.Cut(object.String(), " ")
		return slices.Index([]string{"const", "var", "func", "type"}, keyword)
	}
	return slices.SortedFunc(maps.Keys(s.objects), func(x, y types.Object) int {
		return cmp.Or(rank(x)-rank(y), cmp.Compare(x.Name(), y.Name()))
	})
}

func (s *surface) methods(named *types.Named) []*types.Func {
	methods := slices.DeleteFunc(slices.Collect(named.Methods()), func(m *types.Func) bool {
		return !s.sealing[m.Id()] && (!m.Exported() || !s.promise.hasMember(named.Obj(), m.Name()))
	})
	slices.SortFunc(methods, func(x, y *types.Func) int { return cmp.Compare(x.Name(), y.Name()) })
	return methods
}

// isVisible counts a private embedded field too, as it may promote exported names.
func isVisible(field *types.Var) bool { return field.Exported() || field.Embedded() }

func (s *surface) hasField(owner *types.Named, field *types.Var) bool {
	return field.Embedded() || field.Exported() && s.promise.hasMember(owner.Obj(), field.Name())
}

func (s *surface) add(object types.Object) {
	if s.objects[object] || object.Pkg() == nil || !strings.HasPrefix(object.Pkg().Path()+"/", s.module+"/") {
		return
	}
	s.objects[object] = true
	s.mention(object.Type())
	if _, isType := object.(*types.TypeName); !isType {
		return
	}
	switch t := object.Type().(type) {
	case *types.Alias:
		s.mention(t.Rhs())
	case *types.Named:
		if fields, ok := t.Underlying().(*types.Struct); ok {
			for field := range fields.Fields() {
				if s.hasField(t, field) {
					s.mention(field.Type())
				}
			}
		} else {
			s.mention(t.Underlying())
		}
		s.mentionConstraints(t.TypeParams())
		for _, method := range s.methods(t) {
			s.mention(method.Type())
		}
	}
}

// mention adds the declarations that the spelling of a type names.
func (s *surface) mention(t types.Type) {
	switch t := t.(type) {
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		s.add(t.Obj())
		for argument := range t.TypeArgs().Types() {
			s.mention(argument)
		}
	case *types.Map:
		s.mention(t.Key())
		s.mention(t.Elem())
	case interface{ Elem() types.Type }:
		s.mention(t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			if isVisible(field) {
				s.mention(field.Type())
			}
		}
	case *types.Signature:
		s.mentionConstraints(t.TypeParams())
		for _, v := range slices.AppendSeq(slices.Collect(t.Params().Variables()), t.Results().Variables()) {
			s.mention(v.Type())
		}
	case *types.Interface:
		for method := range t.ExplicitMethods() {
			s.mention(method.Type())
		}
		for embedded := range t.EmbeddedTypes() {
			s.mention(embedded)
		}
	case *types.Union:
		for term := range t.Terms() {
			s.mention(term.Type())
		}
	}
}

func (s *surface) mentionConstraints(parameters *types.TypeParamList) {
	for parameter := range parameters.TypeParams() {
		s.mention(parameter.Constraint())
	}
}
