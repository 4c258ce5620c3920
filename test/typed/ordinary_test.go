package typed

import (
	"os"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/outside"
)

func TestLongOrdinaryHIP(t *testing.T) {
	gpucc.Require(t)
	project := outside.Module(t).With("ROCM_PATH=" + value(testenv.Debian(t).HIPHeaders(t.Context())))
	for _, name := range []string{"ordinary.hip", "ordinary_test.go"} {
		project.Write(t, name, string(value(os.ReadFile("testdata/"+name))))
	}
	if output := project.Run(t, "go generate && go test -v"); !strings.Contains(output, "--- PASS: TestActivate") {
		t.Error(output)
	}
}
