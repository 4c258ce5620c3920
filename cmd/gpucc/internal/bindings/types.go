package bindings

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/hsa/codeobj"
)

// A goType has the layout of a type of C.
type goType struct {
	text        string
	size, align int // the second as Go has it on 64-bit machines
}

var (
	devicePtr = goType{"hipapi.DevicePtr", 8, 8}

	// halves has HIP's and clang's names for them.
	halves = map[string]string{
		"_Float16": "float16.Float16", "__fp16": "float16.Float16", "__half": "float16.Float16",
		"__bf16": "bfloat16.BFloat16", "__hip_bfloat16": "bfloat16.BFloat16", "hip_bfloat16": "bfloat16.BFloat16",
	}
)

func arrayOf(count int, element goType) goType {
	return goType{fmt.Sprintf("[%d]%s", count, element.text), count * element.size, element.align}
}

func bytesType(size int) goType { return arrayOf(size, goType{"byte", 1, 1}) }

func isPointer(n *node) bool {
	return n.Tag == dwarf.TagPointerType || n.Tag == dwarf.TagReferenceType || n.Tag == dwarf.TagRvalueReferenceType
}

// parameterType makes a buffer of a pointer, if it knows the elements.
func (f *file) parameterType(n *node, arg *codeobj.Arg) (text string, isBuffer bool) {
	bare, _ := n.underlying()
	if bare == nil || !isPointer(bare) {
		if arg.Kind != codeobj.ArgByValue {
			return "hipapi.Pointer", false // a struct of one pointer, such as an image, is passed as that
		}
		size := int(arg.Size)
		t, known := f.typeOf(n)
		if !known || t.size != size {
			t = bytesType(size)
		}
		return t.text, false
	}
	if target, _ := bare.typ().underlying(); target != nil && target.name() != "ImageObject" {
		if element, known := f.typeOf(bare.typ()); known && element.size > 0 {
			return "*hipapi.Buffer[" + element.text + "]", true
		}
	}
	return "hipapi.Pointer", false
}

// typeOf reports false for a type whose size is unknown.
func (f *file) typeOf(n *node) (t goType, known bool) {
	bare, alias := n.underlying()
	switch {
	case bare == nil || bare.has(dwarf.AttrDeclaration):
		return t, false
	case halves[bare.name()] != "":
		return goType{halves[bare.name()], 2, 2}, true
	case isPointer(bare):
		return devicePtr, true
	}
	size := bare.number(dwarf.AttrByteSize)
	switch bare.Tag {
	case dwarf.TagBaseType:
		return baseType(bare.number(dwarf.AttrEncoding), size), true
	case dwarf.TagArrayType:
		return f.arrayType(bare)
	case dwarf.TagStructType, dwarf.TagClassType:
		return f.structType(bare, alias), true
	}
	return bytesType(size), size > 0
}

func baseType(encoding, size int) goType {
	const boolean, complexFloat, float, signed, signedChar = 2, 3, 4, 5, 6 // DW_ATE_
	switch {
	case encoding == boolean && size == 1:
		return goType{"bool", 1, 1}
	case encoding == complexFloat && (size == 8 || size == 16):
		return goType{fmt.Sprint("complex", 8*size), size, size / 2}
	case encoding == complexFloat || !slices.Contains([]int{1, 2, 4, 8}, size) || encoding == float && size < 4:
		return bytesType(size)
	case encoding == float:
		return goType{fmt.Sprint("float", 8*size), size, size}
	case encoding == signed || encoding == signedChar:
		return goType{fmt.Sprint("int", 8*size), size, size}
	}
	return goType{fmt.Sprint("uint", 8*size), size, size}
}

func (f *file) arrayType(n *node) (t goType, known bool) {
	t, known = f.typeOf(n.typ())
	if !known || t.size == 0 {
		return t, false
	}
	if size := n.number(dwarf.AttrByteSize); size > 0 { // a vector of three has room for four
		return arrayOf(size/t.size, t), true
	}
	for _, axis := range slices.Backward(n.childrenWith(dwarf.TagSubrangeType)) {
		t = arrayOf(axis.number(dwarf.AttrCount), t)
	}
	return t, true
}

type field struct {
	name   string
	offset int
	goType
}

// fieldsOf has those of base classes too. It leaves out bit fields, whose bytes then count as a gap.
func (f *file) fieldsOf(n *node, start int) (fields []field, hasBits bool) {
	for _, member := range n.children {
		offset := start + member.number(dwarf.AttrDataMemberLoc)
		bare, _ := member.typ().underlying()
		switch {
		case member.Tag != dwarf.TagMember && member.Tag != dwarf.TagInheritance || member.has(dwarf.AttrDeclaration) || bare == nil:
		case member.has(dwarf.AttrBitSize):
			hasBits = true
		case member.name() == "" && bare.Tag != dwarf.TagUnionType:
			inner, innerBits := f.fieldsOf(bare, offset)
			fields, hasBits = append(fields, inner...), hasBits || innerBits
		default:
			if t, known := f.typeOf(member.typ()); known && t.size > 0 {
				fields = append(fields, field{cmp.Or(member.name(), "Union"), offset, t})
			}
		}
	}
	slices.SortStableFunc(fields, func(a, b field) int { return a.offset - b.offset })
	return fields, hasBits
}

func (f *file) structType(n *node, alias string) goType {
	size := n.number(dwarf.AttrByteSize)
	if parameters := n.childrenWith(dwarf.TagTemplateTypeParameter); strings.HasPrefix(n.name(), "HIP_vector_type<") && len(parameters) > 0 {
		if element, known := f.typeOf(parameters[0].typ()); known {
			return arrayOf(size/element.size, element)
		}
	}
	if t, done := f.structs[n]; done {
		return t
	}
	t := f.layOut(n, size)
	if name := cmp.Or(n.name(), alias); name != "" {
		t.text = f.declareType(name, t.text)
	}
	f.structs[n] = t
	return t
}

// layOut spells all padding out, and makes bytes of a field that Go would put elsewhere.
func (f *file) layOut(n *node, size int) goType {
	var text strings.Builder
	fields, hasBits := f.fieldsOf(n, 0)
	end, align, names := 0, 1, names{}
	pad := func(to int) {
		if to > end && hasBits {
			fmt.Fprintf(&text, "%s %s // with bit fields\n", names.take(fmt.Sprint("Bytes", end)), bytesType(to-end).text)
		} else if to > end {
			fmt.Fprintf(&text, "_ %s\n", bytesType(to-end).text)
		}
	}
	for _, field := range fields {
		if field.offset < end || field.offset+field.size > size { // it is empty, and takes no room
			continue
		}
		if field.offset%field.align != 0 || size%field.align != 0 {
			field.goType = bytesType(field.size)
		}
		pad(field.offset)
		fmt.Fprintf(&text, "%s %s\n", names.take(exported(field.name)), field.text)
		end, align = field.offset+field.size, max(align, field.align)
	}
	pad(size)
	return goType{"struct {\n" + text.String() + "}", size, align}
}
