package opscounts

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/hiplib"
	"github.com/rocgo/rocgo/internal/testenv"
)

// A peer is testdata/peer.hip with Debian's rocBLAS, on the C library.
type peer struct{ dir, libraries string }

func buildPeer(b *testing.B) peer {
	b.Helper()
	gpucc.Require(b)
	cache := testenv.Debian(b)
	headers := value(cache.HIPHeaders(b.Context()))
	p := peer{b.TempDir(), filepath.Join(value(cache.Root(b.Context(), debian.RocBLAS)), "usr/lib/x86_64-linux-gnu")}
	must(b, hiplib.Build(b.Context(), p.dir))
	args := []string{
		"-O2", "-std=c++17", "--hip-path=" + headers, "--rocm-device-lib-path=" + value(filepath.Glob(headers + "/lib/llvm-22/lib/clang/*/amdgcn/bitcode"))[0],
		"-no-hip-rt", "-o", filepath.Join(p.dir, "peer"), "testdata/peer.hip", "-lstdc++", "-lm",
		"-Wl,--allow-shlib-undefined," + filepath.Join(p.libraries, "librocblas.so.5") + "," + filepath.Join(p.dir, hiplib.Name(7)),
	}
	for _, target := range targets {
		args = append(args, "--offload-arch="+target)
	}
	if out, err := exec.CommandContext(b.Context(), gpucc.Clang, args...).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return p
}

var (
	countsLine = regexp.MustCompile(`(?m)^counts .*`)
	countField = regexp.MustCompile(` (\w+)=(\d+)`)
)

func (p peer) run(b *testing.B, target string, args ...string) (total work) {
	b.Helper()
	log := filepath.Join(b.TempDir(), "log")
	cmd := exec.CommandContext(b.Context(), filepath.Join(p.libraries, "ld-linux-x86-64.so.2"), append([]string{filepath.Join(p.dir, "peer")}, args...)...)
	cmd.Env = []string{
		"ROCGO_DRIVER=sim://" + target + "?count=on&log=" + log, "LD_LIBRARY_PATH=" + p.dir + ":" + p.libraries,
		"ROCBLAS_TENSILE_LIBPATH=" + value(filepath.Glob(p.libraries + "/rocblas/*/library"))[0],
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, line := range countsLine.FindAllString(string(value(os.ReadFile(log))), -1) {
		counts := map[string]float64{}
		for _, field := range countField.FindAllStringSubmatch(line, -1) {
			counts[field[1]] = value(strconv.ParseFloat(field[2], 64))
		}
		total.add(work{counts["instructions"], counts["bytes_read"], counts["bytes_written"]})
	}
	return total
}
