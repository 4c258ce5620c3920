package debian

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A Root is some packages with all that they need, in a folder that can be the root of their programs.
type Root struct {
	Name     string
	Suites   []string // of which the last is preferred
	Packages []string
}

// The roots of the programs that Debian builds for ROCm.
var (
	// Llama is built for HIP 6.
	Llama = Root{"llama.cpp", []string{"sid"}, []string{"llama.cpp-tools", "llama.cpp-tests", "libggml0-backend-hip"}}
	// RocBLAS and Libraries are built for HIP 7.
	RocBLAS   = Root{"rocblas", []string{"sid", "experimental"}, []string{"libamdhip64-7", "librocblas5-tests"}}
	Libraries = Root{"rocm-libraries", []string{"sid", "experimental"}, []string{
		"libamdhip64-7", "librocwmma-tests-validate", "librocfft0-tests", "libhiprand1-tests", "libhipsparse4-tests",
		"libmiopen1-tests", "librccl1-tests", "libstdc++-15-dev",
	}}
)

// Root returns the folder of a root. Each takes gigabytes.
func (c Cache) Root(ctx context.Context, r Root) (string, error) {
	return c.entry(ctx, r.Name, r.Suites, func(a *archive, dir string) error {
		if err := a.unpackAll(dir, append([]string{"coreutils", "dash"}, r.Packages...)...); err != nil {
			return err
		}
		// The rest is what the packages' scripts would do. No name is looked up elsewhere.
		host, err := os.Hostname()
		for _, name := range []string{"bin", "lib", "lib64"} {
			err = errors.Join(err, os.Symlink("usr/"+name, filepath.Join(dir, name)))
		}
		return errors.Join(err,
			os.WriteFile(filepath.Join(dir, "etc/hosts"), fmt.Appendf(nil, "127.0.0.1 localhost %s\n", host), 0o644),
			os.WriteFile(filepath.Join(dir, "etc/nsswitch.conf"), []byte("hosts: files\n"), 0o644))
	})
}
