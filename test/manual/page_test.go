package manual

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"github.com/rocgo/rocgo/internal/testenv"
)

// A page is what can be tested of one Markdown file.
type page struct {
	path    string   // from the root of the module
	blocks  []string // code blocks, and go commands that stand in a sentence
	spans   []string // all other code in sentences
	links   []string
	anchors []string
}

var (
	goCommand   = regexp.MustCompile(`^(\w+=\S+ )*go (-C|build|get|install|run|test) .*/`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func checkout(t *testing.T) fs.FS { return os.DirFS(testenv.Root(t)) }

const index = "docs/README.md"

// readPages returns the index first.
func readPages(t *testing.T) []page {
	var pages []page
	for _, path := range append([]string{index, "README.md", "CHANGELOG.md"}, must(fs.Glob(checkout(t), "docs/*/*.md"))...) {
		pages = append(pages, parsePage(path, must(fs.ReadFile(checkout(t), path))))
	}
	return pages
}

func parsePage(path string, source []byte) page {
	p := page{path: path}
	for _, node := range descendants(goldmark.DefaultParser().Parse(text.NewReader(source))) {
		switch node := node.(type) {
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			p.blocks = append(p.blocks, string(node.Lines().Value(source)))
		case *ast.CodeSpan:
			if code := plainText(node, source); goCommand.MatchString(code) {
				p.blocks = append(p.blocks, code)
			} else {
				p.spans = append(p.spans, code)
			}
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			p.addAnchor(plainText(node, source))
		}
	}
	return p
}

// addAnchor names a heading as GitHub does.
func (p *page) addAnchor(heading string) {
	base := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := base
	for n := 1; slices.Contains(p.anchors, anchor); n++ {
		anchor = fmt.Sprint(base, "-", n)
	}
	p.anchors = append(p.anchors, anchor)
}

func descendants(root ast.Node) []ast.Node {
	var nodes []ast.Node
	for child := root.FirstChild(); child != nil; child = child.NextSibling() {
		nodes = append(append(nodes, child), descendants(child)...)
	}
	return nodes
}

func plainText(root ast.Node, source []byte) string {
	var joined []byte
	for _, node := range descendants(root) {
		if piece, ok := node.(*ast.Text); ok {
			joined = append(joined, piece.Value(source)...)
		}
	}
	return string(bytes.ReplaceAll(joined, []byte("\n"), []byte(" ")))
}

func TestPageHasEveryKindOfBlock(t *testing.T) {
	p := parsePage("p.md", []byte("# A `b`, c\n\n- item\n\n  ```sh\n  nested\n  ```\n\n~~~\ntildes\n~~~\n\n    indented\n\n"+
		"# A b c\n\n`Name`, `X=1 go run ./x` and [a link](q.md#r)\n"))
	got := fmt.Sprintf("%q %q %q %q", p.blocks, p.spans, p.links, p.anchors)
	if want := `["nested\n" "tildes\n" "indented\n" "X=1 go run ./x"] ["b" "Name"] ["q.md#r"] ["a-b-c" "a-b-c-1"]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
