package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode"
)

// foreignNames are placeholders and names in other software, which rocgo's source has no need to spell.
var foreignNames = []string{
	"HSA_OVERRIDE_GFX_VERSION_N", "PREFIX", "Square", "SquareBundle", "NCCL_P2P_DISABLE",
	"RLIMIT_NOFILE", "VK_IMAGE_TILING_LINEAR", "DRM_FORMAT_MOD_LINEAR", "ApplyCustomizedPitchHeight",
	"gcnArch", "sharedMemPerMultiprocessor", "unifiedAddressing", "persistingL2CacheMaxSize", "ECCEnabled",
	"hipGraphInstantiateFlagAutoFreeOnLaunch", "regsPerMultiprocessor", "hipEventDisableSystemFence",
	"hipExtHostRegisterCoarseGrained", "hipExtAnyOrderLaunch", "hipMemAttachHost", "hipDeviceScheduleSpin", "hipDeviceScheduleYield",
}

// foreignPage names the cases of AMD's test suite throughout.
const foreignPage = "docs/internals/hip-tests.md"

// mention matches code in a sentence that starts with a name such as Open, hipMalloc,
// *Buffer[T], Stream.Launch or ROCGO_DRIVER=sim.
var mention = regexp.MustCompile(`^\*?(?:(\w+)\.)?([a-z_]*[A-Z]\w*)(?:$|[(\[=])`)

// A vocabulary is the names in the project's source.
type vocabulary struct {
	words   map[string]bool
	members map[string][]string // of each package and type, by its bare name
	embeds  map[string][]string // the types whose members a struct has too
}

func readVocabulary(root fs.FS) (*vocabulary, error) {
	v := &vocabulary{map[string]bool{}, map[string][]string{}, map[string][]string{}}
	return v, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "api", "test/manual"}, name):
			return fs.SkipDir // these may still have a name that is gone
		case !slices.Contains([]string{".go", ".h", ".c", ".hip", ".txt", ".tsv"}, path.Ext(name)):
			return nil
		}
		source, err := fs.ReadFile(root, name)
		for word := range strings.FieldsFuncSeq(string(source), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			v.words[word] = true
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err == nil {
			v.addDeclarations(file)
		}
		return err
	})
}

func (v *vocabulary) addDeclarations(file *ast.File) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			owner := file.Name.Name
			if node.Recv != nil {
				owner = typeName(node.Recv.List[0].Type)
			}
			v.add(owner, node.Name)
			return false
		case *ast.ValueSpec:
			v.add(file.Name.Name, node.Names...)
		case *ast.TypeSpec:
			v.add(file.Name.Name, node.Name)
			ast.Inspect(node.Type, func(part ast.Node) bool {
				if field, ok := part.(*ast.Field); ok && field.Names == nil {
					v.embeds[node.Name.Name] = append(v.embeds[node.Name.Name], typeName(field.Type))
				} else if ok {
					v.add(node.Name.Name, field.Names...)
				}
				_, isSignature := part.(*ast.FuncType)
				return !isSignature
			})
		}
		return true
	})
}

func (v *vocabulary) add(owner string, names ...*ast.Ident) {
	for _, name := range names {
		v.members[owner] = append(v.members[owner], name.Name)
	}
}

func typeName(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.StarExpr:
		return typeName(expr.X)
	case *ast.IndexExpr:
		return typeName(expr.X)
	case *ast.IndexListExpr:
		return typeName(expr.X)
	case *ast.SelectorExpr:
		return expr.Sel.Name
	case *ast.Ident:
		return expr.Name
	}
	return ""
}

// isStale reports whether code in a sentence names something that does not exist.
func (v *vocabulary) isStale(span string) bool {
	match := mention.FindStringSubmatch(span)
	if match == nil || slices.Contains(foreignNames, match[2]) {
		return false
	}
	owner, name := match[1], match[2]
	if v.members[owner] == nil {
		return !v.words[name] || owner != "" && !v.words[owner]
	}
	return !slices.ContainsFunc(append(v.embeds[owner], owner), func(o string) bool { return slices.Contains(v.members[o], name) })
}

func TestNamesExist(t *testing.T) {
	v := must(readVocabulary(checkout(t)))
	for _, p := range readPages(t) {
		for _, span := range p.spans {
			if p.path != foreignPage && v.isStale(span) {
				t.Errorf("%s mentions %s, which is neither in the source nor among foreignNames", p.path, span)
			}
		}
	}
}

func TestStaleNamesAreFound(t *testing.T) {
	v := must(readVocabulary(fstest.MapFS{"p/p.go": {Data: []byte(`package p
		type Stream struct{ handle; Index int }
		type handle int
		func (handle) Close() {}
		func (*table[K, V]) Get() {}
		func Open() {}`)}}))
	for span, want := range map[string]bool{
		"p.Open": false, "Open(x)": false, "*Stream": false, "Stream.Index": false, "Stream.Close": false, "plain words": false,
		"Opened": true, "Stream.Open": true, "p.Close": true, "Queue.Close": true, "ROCGO_GONE=1": true,
	} {
		if got := v.isStale(span); got != want {
			t.Errorf("%s is stale: %t", span, got)
		}
	}
}
