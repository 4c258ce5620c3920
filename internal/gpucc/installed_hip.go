package gpucc

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/rocgo/rocgo/internal/setting"
)

var (
	withoutHIP = []string{"-nogpulib", "-nogpuinc"}

	// rocmHeader matches those of HIP and of the libraries on it, such as rocprim/rocprim.hpp, in a
	// list of dependencies. Of a folder that has been found, only HIP's own headers tell.
	rocmHeader = regexp.MustCompile(`\s((?:hip\w*|roc\w+|thrust)/[\w./]+|\S*/hip/hip_\w+\.h)\s`)
)

// chooseLibrary uses an installed HIP only if the source includes its headers, so that other code is
// the same on every machine.
func (b *build) chooseLibrary(ctx context.Context, target string) error {
	if b.library != nil {
		return nil
	}
	b.library = withoutHIP
	header := b.includedROCmHeader(ctx, target)
	if header == "" {
		return nil
	}
	prefixes := searchedPrefixes()
	at := slices.IndexFunc(prefixes, func(prefix string) bool { return exists(prefix, "include/hip/hip_runtime.h") })
	if at < 0 {
		return fmt.Errorf("%s includes %s, but there is no include/hip/hip_runtime.h in %q: install Debian's libamdhip64-dev or "+
			"ROCm's hip-dev, or set ROCM_PATH to where it is; or include \"rocgo.h\" instead, which needs neither", b.source, header, prefixes)
	}
	bitcode := findBitcode(slices.Concat(prefixes[at:at+1], prefixes))
	if bitcode == "" {
		return fmt.Errorf("HIP's headers in %s need ROCm's device library: install Debian's rocm-device-libs-22, or ROCm's or "+
			"conda-forge's rocm-device-libs, or set HIP_DEVICE_LIB_PATH to the folder that has ockl.bc", prefixes[at])
	}
	b.library = []string{"--hip-path=" + prefixes[at], "--rocm-device-lib-path=" + bitcode}
	return nil
}

// includedROCmHeader returns "" if the source has none, or has rocgo.h. It leaves all errors to the compiling.
func (b *build) includedROCmHeader(ctx context.Context, target string) string {
	path := b.source
	if !filepath.IsAbs(path) {
		path = filepath.Join(b.dir, path)
	}
	if text, _ := os.ReadFile(path); regexp.MustCompile(`(?m)^#include "rocgo\w*\.h"`).Match(text) {
		return ""
	}
	// Only for the host does clang go on past a header that it cannot find.
	listHeaders := []string{"--offload-host-only", "-nostdinc", "-M", "-MG", b.source}
	cmd := exec.CommandContext(ctx, b.clang, slices.Concat(b.hipFlags(target), withoutHIP, b.flags, listHeaders)...)
	cmd.Dir = b.dir
	dependencies, _ := cmd.Output()
	if found := rocmHeader.FindSubmatch(dependencies); found != nil && !bytes.Contains(dependencies, []byte("/rocgo.h")) {
		return string(found[1])
	}
	return ""
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// searchedPrefixes has only ROCM_PATH if that is set, so that a mistake in it does not pass unseen.
func searchedPrefixes() []string {
	if chosen := pathIn("ROCM_PATH"); chosen != nil {
		return chosen
	}
	versioned, _ := filepath.Glob("/opt/rocm-*")
	slices.Reverse(versioned)
	return slices.Concat(pathIn("HIP_PATH"), pathIn("CONDA_PREFIX"), []string{"/opt/rocm"}, versioned, []string{"/usr/local", "/usr"})
}

func pathIn(variable string) []string {
	value := setting.Clean(os.Getenv(variable))
	path, err := filepath.Abs(value)
	if value == "" || err != nil {
		return nil
	}
	return []string{path}
}

// bitcodeFolders are those of ROCm, conda-forge, later ROCm, Debian and earlier Debian.
var bitcodeFolders = []string{
	"amdgcn/bitcode", "lib/amdgcn/bitcode", "lib/llvm/lib/clang/*/lib/amdgcn/bitcode",
	"lib/llvm-22/lib/clang/*/amdgcn/bitcode", "lib/llvm-*/lib/clang/*/amdgcn/bitcode", "lib/*/amdgcn/bitcode",
}

func findBitcode(prefixes []string) string {
	folders := pathIn("HIP_DEVICE_LIB_PATH")
	for _, prefix := range slices.Concat(prefixes, pathIn("CONDA_PREFIX")) {
		for _, pattern := range bitcodeFolders {
			found, _ := filepath.Glob(filepath.Join(prefix, pattern))
			slices.Reverse(found)
			folders = append(folders, found...)
		}
	}
	if at := slices.IndexFunc(folders, func(folder string) bool { return exists(folder, "ockl.bc") }); at >= 0 {
		return folders[at]
	}
	return ""
}
