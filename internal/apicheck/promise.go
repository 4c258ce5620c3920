package main

import (
	"go/types"
	"strings"
)

// A promise lists what is promised of the packages that are not promised whole, as lines such as
// "roc.Open", "roc.Device.Pin" and "roc.Access.*".
type promise struct {
	module   string
	lines    map[string]bool
	prefixes map[string]bool // the packages, and their names, that the lines start with
}

func parsePromise(module, text string) promise {
	p := promise{module, map[string]bool{}, map[string]bool{}}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		p.lines[line] = true
		pkg, rest, _ := strings.Cut(line, ".")
		name, _, _ := strings.Cut(rest, ".")
		p.prefixes[pkg], p.prefixes[pkg+"."+name] = true, true
	}
	return p
}

func (p promise) relative(pkgPath string) string { return strings.TrimPrefix(pkgPath, p.module+"/") }

func (p promise) isPartial(pkgPath string) bool { return p.prefixes[p.relative(pkgPath)] }

func (p promise) nameOf(object types.Object) string {
	return p.relative(object.Pkg().Path()) + "." + object.Name()
}

// has reports whether a package's declaration is promised.
func (p promise) has(object types.Object) bool {
	if !p.isPartial(object.Pkg().Path()) || p.prefixes[p.nameOf(object)] {
		return true
	}
	named, isNamed := object.Type().(*types.Named)
	_, isConst := object.(*types.Const)
	return isConst && isNamed && named.Obj().Pkg() == object.Pkg() && p.lines[p.nameOf(named.Obj())+".*"]
}

// hasMember reports whether a method or a field of a type is promised.
func (p promise) hasMember(owner *types.TypeName, member string) bool {
	return !p.isPartial(owner.Pkg().Path()) || p.lines[p.nameOf(owner)+".*"] || p.lines[p.nameOf(owner)+"."+member]
}
