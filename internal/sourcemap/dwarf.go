package sourcemap

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"errors"
)

// DebugInfo is [elf.File.DWARF] for a linked code object. That method fails on one with very few names:
// Go first reads a unit as if its table of strings had no header, and so takes the table's length for an offset.
func DebugInfo(object []byte) (*dwarf.Data, error) {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return nil, err
	}
	section := func(name string) []byte {
		s := file.Section(".debug_" + name)
		if s == nil {
			return nil
		}
		data, dataErr := s.Data()
		err = errors.Join(err, dataErr)
		return data
	}
	paddedStrings := append(section("str"), make([]byte, len(section("str_offsets")))...)
	data, parseErr := dwarf.New(section("abbrev"), nil, nil, section("info"), section("line"), nil, section("ranges"), paddedStrings)
	if parseErr != nil {
		return nil, errors.Join(err, parseErr)
	}
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		contents := section(name)
		err = errors.Join(err, data.AddSection(".debug_"+name, contents))
	}
	return data, err
}
