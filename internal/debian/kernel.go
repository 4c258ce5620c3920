package debian

import (
	"context"
	"debug/elf"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// kernelSuites has the suite that carries each series of kernels.
var kernelSuites = map[string]string{"6.1": "bookworm", "6.12": "trixie", "new": "sid"}

// KernelSeries lists the series. The one named "new" is the newest that Debian has.
func KernelSeries() []string { return slices.Sorted(maps.Keys(kernelSuites)) }

// guestModules are those that a guest needs to reach its host and its GPUs.
var guestModules = []string{"virtio_pci", "virtio_console", "9pnet_virtio", "9p", "amdgpu"}

// Kernel returns a folder with a kernel for amd64. It holds vmlinuz, and in modules/
// the uncompressed NAME.ko of amdgpu, of virtio's console and file system, and of what
// they need. The file modules/order has their names, with amdgpu last.
func (c Cache) Kernel(ctx context.Context, series string) (string, error) {
	suite, err := suiteOf(series)
	if err != nil {
		return "", err
	}
	tools, err := c.Tools(ctx)
	if err != nil {
		return "", err
	}
	return c.entry(ctx, "linux-"+series, []string{suite}, func(a *archive, dir string) error {
		files, err := a.unpackKernel()
		if err != nil {
			return err
		}
		m := moduleSet{archive: a, tools: tools, files: files, dir: filepath.Join(dir, "modules")}
		if err := m.write(guestModules); err != nil {
			return err
		}
		return os.Rename(files["vmlinuz"], filepath.Join(dir, "vmlinuz"))
	})
}

// Headers returns a folder with a kernel's headers for user space, in uapi/.
func (c Cache) Headers(ctx context.Context, series string) (string, error) {
	suite, err := suiteOf(series)
	if err != nil {
		return "", err
	}
	return c.entry(ctx, "linux-headers-"+series, []string{suite}, func(a *archive, dir string) error {
		release, err := a.kernelRelease()
		if err != nil {
			return err
		}
		name := "linux-headers-" + strings.TrimSuffix(release, "-amd64") + "-common"
		if err := a.unpack(a.path("root"), name); err != nil {
			return err
		}
		return os.Rename(a.path("root/usr/src/"+name+"/include/uapi"), filepath.Join(dir, "uapi"))
	})
}

func suiteOf(series string) (string, error) {
	if suite, ok := kernelSuites[series]; ok {
		return suite, nil
	}
	return "", fmt.Errorf("unknown kernel %q: want one of %s", series, strings.Join(KernelSeries(), ", "))
}

// kernelRelease returns a name such as 6.1.0-40-amd64.
func (a *archive) kernelRelease() (string, error) {
	names, err := a.dependencies("linux-image-amd64")
	if err != nil {
		return "", err
	}
	for _, name := range names {
		if release, ok := strings.CutPrefix(name, "linux-image-"); ok {
			return release, nil
		}
	}
	return "", fmt.Errorf("linux-image-amd64 of %s depends on no kernel, only on %q", a.suite, names)
}

// unpackKernel returns the paths of vmlinuz and of each module, by name.
func (a *archive) unpackKernel() (map[string]string, error) {
	release, err := a.kernelRelease()
	if err != nil {
		return nil, err
	}
	// Later kernels come in several packages.
	packages, err := a.dependencies("linux-image-" + release)
	if err != nil {
		return nil, err
	}
	packages = slices.DeleteFunc(packages, func(name string) bool { return !strings.HasSuffix(name, release) })
	if err := a.unpack(a.path("root"), append(packages, "linux-image-"+release)...); err != nil {
		return nil, err
	}
	files := map[string]string{}
	return files, filepath.WalkDir(a.path("root"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if name, _, isModule := strings.Cut(entry.Name(), ".ko"); isModule {
			files[moduleName(name)] = path
		} else if strings.HasPrefix(name, "vmlinuz") {
			files["vmlinuz"] = path
		}
		return nil
	})
}

// moduleName spells a name as the kernel does, to which - and _ are the same.
func moduleName(name string) string { return strings.ReplaceAll(name, "-", "_") }

// A moduleSet collects modules in an order in which they can be loaded.
type moduleSet struct {
	*archive
	tools Tools
	files map[string]string
	dir   string
	order []string
}

func (m *moduleSet) write(names []string) error {
	if err := os.Mkdir(m.dir, 0o777); err != nil {
		return err
	}
	for _, name := range names {
		if err := m.add(name); err != nil {
			return fmt.Errorf("module %s: %w", name, err)
		}
	}
	return os.WriteFile(filepath.Join(m.dir, "order"), []byte(strings.Join(m.order, "\n")+"\n"), 0o666)
}

// add passes over a module that has no file, since that is built into the kernel.
func (m *moduleSet) add(name string) error {
	file := m.files[name]
	if file == "" || slices.Contains(m.order, name) {
		return nil
	}
	if plain, compressed := strings.CutSuffix(file, ".xz"); compressed {
		if _, err := m.run(m.tools.BusyBox(), "unxz", file); err != nil {
			return err
		}
		file = plain
	}
	needed, err := moduleDependencies(file)
	if err != nil {
		return err
	}
	for _, other := range needed {
		if err := m.add(moduleName(other)); err != nil {
			return err
		}
	}
	m.order = append(m.order, name)
	return os.Rename(file, filepath.Join(m.dir, name+".ko"))
}

func moduleDependencies(path string) ([]string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	section := file.Section(".modinfo")
	if section == nil {
		return nil, fmt.Errorf("%s has no .modinfo", path)
	}
	info, err := section.Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(field, "depends="); ok {
			return strings.Split(list, ","), nil
		}
	}
	return nil, err
}
