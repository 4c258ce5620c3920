// Package sourcemap leads from GPU code back to its source: from an instruction to its line, and
// from a symbol to the name that a person has written.
package sourcemap

import (
	"debug/dwarf"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"
)

// maxNameBits bounds a name to 2¹⁴ bytes. A short symbol can stand for a name of exponential length.
const maxNameBits = 14

// Name returns a kernel's name without its parameters, as in "scale<float>".
func Name(symbol string) string {
	return demangle.Filter(symbol, demangle.NoParams, demangle.LLVMStyle, demangle.MaxLength(maxNameBits))
}

// Signature is [Name] with the parameters, as in "scale<float>(float*, int)".
func Signature(symbol string) string {
	return strings.TrimPrefix(demangle.Filter(symbol, demangle.LLVMStyle, demangle.MaxLength(maxNameBits)), "void ")
}

// Lines is the debug information of one code object, which it reads on first use. Its
// methods are safe for concurrent use, and nil has no lines.
type Lines struct{ data func() *dwarf.Data }

// New returns nil for an empty file. The caller must not change the file afterwards.
func New(file []byte) *Lines {
	if len(file) == 0 {
		return nil
	}
	return &Lines{sync.OnceValue(func() *dwarf.Data {
		data, _ := DebugInfo(file) // damaged lines are as good as none
		return data
	})}
}

// At returns a text such as "scale.hip:12" for the instruction at an offset of the loaded image, or "".
// For code that has been inlined from a header, that is the line of the call.
func (l *Lines) At(offset uint64) (source string) {
	if l == nil {
		return ""
	}
	// Packages elf and dwarf are not hardened against damaged files.
	defer func() { _ = recover() }()
	data := l.data()
	if data == nil {
		return ""
	}
	entries := data.Reader()
	unit, err := entries.SeekPC(offset)
	if err != nil {
		return ""
	}
	table, err := data.LineReader(unit)
	if err != nil || table == nil {
		return ""
	}
	innermost, found := lineOf(table, offset)
	if !found {
		return ""
	}
	mainFile, _ := unit.Val(dwarf.AttrName).(string)
	chosen := innermost
	for _, p := range append(callSites(data, entries, table.Files(), offset), innermost) {
		if p.file == path.Base(mainFile) && p.line != 0 {
			chosen = p
		}
	}
	return chosen.String()
}

type position struct {
	file string // without its directory
	line int
}

func (p position) String() string {
	if strings.ContainsFunc(p.file, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return fmt.Sprintf("%q:%d", p.file, p.line)
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

// lineOf takes the line before, where the compiler has merged instructions and given them line 0.
func lineOf(table *dwarf.LineReader, offset uint64) (p position, found bool) {
	var row dwarf.LineEntry
	for inSequence := false; table.Next(&row) == nil; {
		if inSequence && row.Address > offset {
			return p, p.line != 0
		}
		inSequence = !row.EndSequence && row.Address <= offset
		if row.EndSequence {
			p = position{}
		} else if row.Line != 0 && row.File != nil {
			p = position{path.Base(row.File.Name), row.Line}
		}
	}
	return p, false
}

// callSites returns the calls by which an instruction has been inlined, outermost first.
func callSites(data *dwarf.Data, entries *dwarf.Reader, files []*dwarf.LineFile, offset uint64) (sites []position) {
	for {
		entry, err := entries.Next()
		if err != nil || entry == nil || entry.Tag == dwarf.TagCompileUnit {
			return sites
		}
		if entry.Tag != dwarf.TagInlinedSubroutine {
			continue
		}
		ranges, _ := data.Ranges(entry)
		file, _ := entry.Val(dwarf.AttrCallFile).(int64)
		line, _ := entry.Val(dwarf.AttrCallLine).(int64)
		for _, r := range ranges {
			if r[0] <= offset && offset < r[1] && uint64(file) < uint64(len(files)) && files[file] != nil {
				sites = append(sites, position{path.Base(files[file].Name), int(line)})
			}
		}
	}
}
