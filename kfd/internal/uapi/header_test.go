package uapi

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/internal/testenv"
)

// TestLongHeaders has a C compiler assert every constant, size and offset
// against the headers of Linux 6.12.
func TestLongHeaders(t *testing.T) {
	gcc := testenv.Tool(t, "gcc", "gcc libc6-dev")
	dir := filepath.Join(fromDebian(t, debian.Cache.Headers, "6.12"), "uapi")

	var program, headers bytes.Buffer
	program.WriteString("#define __user\n#include <stddef.h>\n#include <linux/fcntl.h>\n#include <linux/mman.h>\n")
	for _, name := range []string{"drm/drm.h", "drm/amdgpu_drm.h", "linux/kfd_ioctl.h", "linux/kfd_sysfs.h"} {
		path := filepath.Join(dir, name)
		text, err := os.ReadFile(path)
		must(t, err)
		headers.Write(cComment.ReplaceAll(text, nil))
		fmt.Fprintf(&program, "#include %q\n", path)
	}
	for _, name := range []string{"IOC_NRMASK", "IOC_SIZESHIFT", "IOC_SIZEMASK"} {
		fmt.Fprintf(&program, "#define %s _%[1]s\n", name)
	}

	count := 0
	assert := func(format string, args ...any) {
		fmt.Fprintf(&program, "_Static_assert(%s, %[1]q);\n", fmt.Sprintf(format, args...))
		count++
	}
	d := readDeclarations(t, "amd64")
	for _, c := range d.constants {
		assert("(unsigned)(%s) == %sULL", c.Name(), c.Val())
	}
	for _, s := range d.structs {
		if !s.prefix {
			assert("sizeof(struct %s) == %d", s.name, s.size)
		}
		names := memberNames(headers.String(), s.name)
		for _, f := range s.fields {
			if names[f.key] == "" {
				t.Errorf("struct %s has no member like %q", s.name, f.key)
				continue
			}
			assert("offsetof(struct %s, %s) == %d", s.name, names[f.key], f.offset)
			assert("sizeof(((struct %s *)0)->%s) == %d", s.name, names[f.key], f.size)
		}
	}
	output(t, program.Bytes(), gcc, "-fsyntax-only", "-idirafter", dir, "-xc", "-")
	t.Logf("%d assertions on %d constants and %d structs", count, len(d.constants), len(d.structs))
}

var (
	cComment = regexp.MustCompile(`(?s)/\*.*?\*/`)
	cMember  = regexp.MustCompile(`(\w+)(?:\[\w*\])*;`)
)

// memberNames returns the names of a struct's members by their keys.
func memberNames(header, structName string) map[string]string {
	_, body, _ := strings.Cut(header, "\nstruct "+structName+" {")
	body, _, _ = strings.Cut(body, "\n};")
	names := map[string]string{}
	for _, match := range cMember.FindAllStringSubmatch(body, -1) {
		names[keyOf(match[1])] = match[1]
	}
	return names
}
