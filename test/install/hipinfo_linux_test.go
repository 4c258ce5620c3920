package install

import (
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/hiplib"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/outside"
)

// checkHipinfo runs an installed hipinfo by a command line.
func checkHipinfo(t *testing.T, shell outside.Shell, hipinfo, arch string) {
	t.Helper()
	var got struct {
		Rocgo, Platform string
		OK              bool
		Devices         []struct{ OK bool }
	}
	for _, command := range []string{" version -json", " selftest -json"} {
		if err := json.Unmarshal([]byte(shell.Run(t, hipinfo+command)), &got); err != nil {
			t.Fatal(err)
		}
	}
	if got.Rocgo != outside.Version || got.Platform != "linux/"+arch || !got.OK || len(got.Devices) == 0 {
		t.Errorf("hipinfo reports %+v", got)
	}
}

func TestLongGoInstall(t *testing.T) {
	user := outside.Publish(t)
	user.Run(t, "go install "+outside.ModulePath+"/cmd/hipinfo@latest")
	checkHipinfo(t, user, `"$GOBIN/hipinfo"`, runtime.GOARCH)
}

func TestLongReleaseArchives(t *testing.T) {
	testenv.Long(t)
	dist := outside.Shell{Dir: t.TempDir()}
	outside.Checkout(t).With("DIST="+dist.Dir).Run(t, `go run ./internal/release -o "$DIST" `+outside.Version)
	verified := dist.Run(t, "LC_ALL=C sha256sum --check --strict SHA256SUMS")

	for arch, emulator := range map[string]string{"amd64": "qemu-x86_64-static", "arm64": "qemu-aarch64-static"} {
		t.Run(arch, func(t *testing.T) {
			name := "hipinfo-" + outside.Version + "-linux-" + arch
			if !strings.Contains(verified, name+".tar.gz: OK") {
				t.Errorf("the archive has no checksum:\n%s", verified)
			}
			dist.Run(t, "tar -xzf "+name+".tar.gz")
			requireStatic(t, filepath.Join(dist.Dir, name, "hipinfo"))
			checkLicences(t, filepath.Join(dist.Dir, name), "hipinfo")
			command := name + "/hipinfo"
			if arch != runtime.GOARCH {
				command = testenv.Tool(t, emulator, "qemu-user-static") + " " + command
			}
			checkHipinfo(t, dist, command, arch)
		})
	}

	t.Run("C library", func(t *testing.T) {
		name := "hiplib-" + outside.Version + "-linux-" + runtime.GOARCH
		dist.Run(t, "tar -xzf "+name+".tar.gz")
		checkLicences(t, filepath.Join(dist.Dir, name), hiplib.Core)
		const script = `import ctypes; v = ctypes.c_int(); ctypes.CDLL("%s").hipRuntimeGetVersion(ctypes.byref(v)); print(v.value // 10**7)`
		for file, want := range map[string]string{hiplib.Name(6): "6", hiplib.Name(7): "7", hiplib.Link: "7"} {
			command := fmt.Sprintf("ROCGO_DRIVER=sim://gfx90a LD_LIBRARY_PATH=%s %s -c '"+script+"'", name, testenv.Tool(t, "python3", "python3"), file)
			if got := strings.TrimSpace(dist.Run(t, command)); got != want {
				t.Errorf("%s is of version %s", file, got)
			}
		}
	})

	t.Run("reproducible", func(t *testing.T) {
		elsewhere := outside.Copy(t).With("TZ=Asia/Tokyo", "GOARM64=v9.0", "GOFLAGS=-trimpath -tags=netgo")
		got := elsewhere.Run(t, "umask 077; go run ./internal/release "+outside.Version+"; cat dist/SHA256SUMS")
		if want := dist.Run(t, "cat SHA256SUMS"); got != want {
			t.Errorf("another directory, time and environment give\n%sin place of\n%s", got, want)
		}
	})
}

// checkLicences takes the list of modules from the program itself.
func checkLicences(t *testing.T, dir, program string) {
	t.Helper()
	if string(must(os.ReadFile(filepath.Join(dir, "LICENSE")))) != string(must(os.ReadFile(filepath.Join(testenv.Root(t), "LICENSE")))) {
		t.Error("LICENSE is not the project's")
	}
	notices := string(must(os.ReadFile(filepath.Join(dir, "THIRD_PARTY_NOTICES"))))
	want := []string{"==== Go: LICENSE", "The Go Authors", "zstd/internal/xxhash/LICENSE.txt"}
	for _, module := range must(buildinfo.ReadFile(filepath.Join(dir, program))).Deps {
		want = append(want, "==== "+module.Path+" "+module.Version+": ")
	}
	for _, text := range want {
		if !strings.Contains(notices, text) {
			t.Errorf("the notices lack %q", text)
		}
	}
}
