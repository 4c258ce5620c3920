package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/outside"
)

// An entry says how to check the one block of a page that has some text.
type entry struct {
	has   string
	check check
}

type check interface {
	run(t *testing.T, r *reader, block string)
}

// A reader is the directories of someone who follows the manual.
type reader struct {
	checkout outside.Shell // for commands that write nothing
	clone    outside.Shell // a copy of it
	// project starts empty and has hipinfo on its path. It finds those two at $ROOT and
	// $CLONE, and the first program at $SQUARE. Its go command fetches rocgo from a
	// temporary repository.
	project outside.Shell
}

// pair returns the block of each entry, if they correspond one to one.
func pair(entries []entry, blocks []string) ([]string, error) {
	paired := make([]string, len(entries))
	for _, block := range blocks {
		i := slices.IndexFunc(entries, func(e entry) bool { return strings.Contains(block, e.has) })
		switch {
		case i < 0:
			return nil, fmt.Errorf("blocks_test.go has no entry for this block:\n%s", block)
		case paired[i] != "":
			return nil, fmt.Errorf("two blocks have %q", entries[i].has)
		}
		paired[i] = block
	}
	if i := slices.Index(paired, ""); i >= 0 {
		return nil, fmt.Errorf("no block has %q", entries[i].has)
	}
	return paired, nil
}

func TestEveryBlockHasAnEntry(t *testing.T) {
	pages := readPages(t)
	for _, p := range pages {
		if _, err := pair(blocks[p.path], p.blocks); err != nil {
			t.Errorf("%s: %v", p.path, err)
		}
	}
	for name := range blocks {
		if !slices.ContainsFunc(pages, func(p page) bool { return p.path == name }) {
			t.Errorf("blocks_test.go has entries for %s, which is no page", name)
		}
	}
}

func TestUnpairedBlocksAreFound(t *testing.T) {
	entries := []entry{{has: "go run"}, {has: "clang"}}
	if got, err := pair(entries, []string{"clang x", "go run y"}); err != nil || got[0] != "go run y" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, texts := range [][]string{{"go run", "clang", "new"}, {"go run"}, {"go run a", "go run b", "clang"}} {
		if _, err := pair(entries, texts); err == nil {
			t.Errorf("%q was accepted", texts)
		}
	}
}

// TestLongBlocks runs each page's entries in order, in a project named after the page.
func TestLongBlocks(t *testing.T) {
	gpucc.Require(t)
	testenv.Tool(t, "gcc", "gcc")
	outside.RequireNoGPU(t) // the manual shows what such a machine prints
	for _, prefix := range []string{"ROCGO_TEST_AMD_HIP", "ROCGO_TEST_DEVICE_LIBS"} {
		if os.Getenv(prefix) == "" {
			testenv.Missing(t, "$"+prefix, "install its packages as install_conda in .ci/run does")
		}
	}
	pages, clone, published := readPages(t), outside.Copy(t), outside.Publish(t)
	projects := published.With("ROOT="+testenv.Root(t), "CLONE="+clone.Dir, "SQUARE="+firstProgram(t, pages, published))
	r := reader{outside.Checkout(t), clone, projects}

	for _, p := range pages {
		name := strings.ReplaceAll(p.path, "/", "-")
		t.Run(name, func(t *testing.T) {
			texts, err := pair(blocks[p.path], p.blocks)
			if err != nil {
				t.Fatal(err)
			}
			if strings.Contains(strings.Join(slices.Concat(p.blocks, p.spans), " "), "hipinfo") {
				projects.Run(t, `test -e "$GOBIN/hipinfo" || go install `+outside.ModulePath+"/cmd/hipinfo@"+outside.Version)
			}
			r.project.Dir = filepath.Join(projects.Dir, name)
			projects.Run(t, "mkdir "+name)
			for i, e := range blocks[p.path] {
				t.Run(e.has, func(t *testing.T) { e.check.run(t, &r, texts[i]) })
			}
			for _, span := range p.spans {
				if words := strings.Fields(span); len(words) > 1 && words[0] == "hipinfo" {
					requireHipinfoKnows(t, &r, words[1:])
				}
			}
		})
	}
}

// firstProgram returns a directory with the files of the guide's first program, on which other pages build.
func firstProgram(t *testing.T, pages []page, dir outside.Shell) string {
	const name = "docs/guide/first-program.md"
	dir.Dir = t.TempDir()
	texts := must(pair(blocks[name], pages[slices.IndexFunc(pages, func(p page) bool { return p.path == name })].blocks))
	for i, e := range blocks[name] {
		if f, ok := e.check.(file); ok {
			dir.Write(t, string(f), texts[i])
		}
	}
	dir.Run(t, texts[0]+"go tool gpucc -go -targets simulated square.hip -g")
	return dir.Dir
}

// requireHipinfoKnows checks a command and its flags against hipinfo's help.
func requireHipinfoKnows(t *testing.T, r *reader, args []string) {
	t.Helper()
	command := args[0]
	if strings.HasPrefix(command, "-") {
		command = "list"
	}
	help := r.project.Run(t, "hipinfo help "+command)
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") && arg != "-h" && !strings.Contains(help, "\n  "+arg+" ") {
			t.Errorf("hipinfo %s has no flag %s", command, arg)
		}
	}
}
