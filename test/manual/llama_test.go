package manual

import (
	"os"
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
		{" -no-cnv ", " -no-cnv --temp 0 ", "two runs are compared"},
	} {
		block = s.apply(t, block)
	}
	// The page says that the warm-up has a race, that it is harmless, and that --no-warmup avoids it.
	asWritten, _ := generate(t, r, "sim://gfx1100", block)
	checked, log := generate(t, r, "sim://gfx1100?check=races", strings.TrimSpace(block)+" --no-warmup")
	if strings.Contains(log, "violation") {
		t.Errorf("with no warm-up, llama-completion printed\n%s", log)
	}
	const words = 4 + 12
	if asWritten != checked || len(strings.Fields(checked)) != words {
		t.Errorf("the text is %q, and with no warm-up %q; want the same %d words", asWritten, checked, words)
	}
}

// generate also returns the standard error of all runs that it has taken.
func generate(t *testing.T, r *reader, driver, command string) (text, log string) {
	t.Helper()
	view := mountview.View{Driver: driver, Root: must(testenv.Debian(t).Root(t.Context(), debian.Llama)), Work: r.project.Dir}
	var stderr strings.Builder
	_, err := tinyllama.Generate(func() (string, error) {
		cmd := view.Command(t.Context(), "sh", "-ec", "cd /tmp\n"+command)
		cmd.Env, cmd.Stderr = []string{"PATH=/usr/bin", "HOME=/tmp"}, &stderr
		output, err := cmd.Output()
		text = string(output)
		return stderr.String(), err
	})
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, text, &stderr)
	}
	return text, stderr.String()
}
