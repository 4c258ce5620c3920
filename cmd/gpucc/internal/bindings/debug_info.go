package bindings

import (
	"debug/dwarf"

	"github.com/rocgo/rocgo/internal/sourcemap"
)

// A node is an entry of the debug information. Package dwarf's own types lack C++'s base classes.
type node struct {
	*dwarf.Entry
	children []*node
	all      map[dwarf.Offset]*node
}

// readFunctions returns those that have code, by their symbols.
func readFunctions(object []byte) (map[string]*node, error) {
	data, err := sourcemap.DebugInfo(object)
	if err != nil {
		return nil, err
	}
	all, open := map[dwarf.Offset]*node{}, []*node{{}}
	var defined []*node
	for entries := data.Reader(); ; {
		entry, err := entries.Next()
		if err != nil {
			return nil, err
		}
		if entry == nil {
			break
		}
		if entry.Tag == 0 {
			open = open[:max(len(open)-1, 1)]
			continue
		}
		n, parent := &node{Entry: entry, all: all}, open[len(open)-1]
		all[entry.Offset], parent.children = n, append(parent.children, n)
		if entry.Children {
			open = append(open, n)
		}
		if entry.Tag == dwarf.TagSubprogram && n.has(dwarf.AttrLowpc) {
			defined = append(defined, n)
		}
	}
	functions := map[string]*node{}
	for _, n := range defined {
		symbol, _ := n.inherited(dwarf.AttrLinkageName).(string)
		if symbol == "" {
			symbol = n.name()
		}
		functions[symbol] = n
	}
	return functions, nil
}

func (n *node) has(attr dwarf.Attr) bool { return n.AttrField(attr) != nil }

// inherited also looks into the declaration that an entry completes.
func (n *node) inherited(attr dwarf.Attr) any {
	if value := n.Val(attr); value != nil {
		return value
	}
	for _, link := range []dwarf.Attr{dwarf.AttrAbstractOrigin, dwarf.AttrSpecification} {
		if offset, ok := n.Val(link).(dwarf.Offset); ok && n.all[offset] != nil {
			return n.all[offset].inherited(attr)
		}
	}
	return nil
}

func (n *node) name() string {
	name, _ := n.inherited(dwarf.AttrName).(string)
	return name
}

func (n *node) number(attr dwarf.Attr) int {
	value, _ := n.Val(attr).(int64)
	return int(value)
}

// typ returns nil for void.
func (n *node) typ() *node {
	offset, _ := n.inherited(dwarf.AttrType).(dwarf.Offset)
	return n.all[offset]
}

// underlying looks through qualifiers, enumerations and typedefs, and returns the innermost name among those.
func (n *node) underlying() (bare *node, alias string) {
	for ; n != nil; n = n.typ() {
		switch n.Tag {
		case dwarf.TagTypedef:
			alias = n.name()
		case dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType, dwarf.TagEnumerationType:
		default:
			return n, alias
		}
	}
	return nil, alias
}

func (n *node) childrenWith(tag dwarf.Tag) (found []*node) {
	const parameterPack = 0x4108 // DW_TAG_GNU_formal_parameter_pack
	for _, child := range n.children {
		switch child.Tag {
		case tag:
			found = append(found, child)
		case parameterPack:
			found = append(found, child.childrenWith(tag)...)
		}
	}
	return found
}
