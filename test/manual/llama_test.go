package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/internal/mountview"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/internal/tinyllama"
)

func TestMain(m *testing.M) {
	mountview.EnterIfAsked()
	os.Exit(m.Run())
}

// llama runs a block in the project, on a system that has Debian's llama.cpp, with a tiny model.
type llama struct{}

func (llama) run(t *testing.T, r *reader, block string) {
	r.project.Write(t, "model.gguf", string(tinyllama.Model(1)))
	for _, s := range []standIn{
		{"$PWD/hip", "$PWD/hip:/usr/lib/x86_64-linux-gnu/blas", "the packages are only unpacked, so nothing has linked their BLAS into place"},
		{"Once upon a time", "a b c d", "the model knows only letters"},
		{" -n ", " --ignore-eos -n ", "a model with random weights may stop at any token"},
	} {
		block = s.apply(t, block)
	}
	view := mountview.View{Driver: "sim://gfx1100", Root: must(testenv.Debian(t).Root(t.Context(), debian.Llama)), Work: r.project.Dir}
	cmd := view.Command(t.Context(), "sh", "-ec", "cd /tmp\n"+block)
	cmd.Env = []string{"PATH=/usr/bin", "HOME=/tmp"}
	output, err := cmd.CombinedOutput()
	if err != nil || !regexp.MustCompile(`eval time = .* 11 runs`).Match(output) || strings.Contains(string(output), "violation") {
		t.Errorf("%s ended with %v, and printed\n%s", block, err, output)
	}
}
