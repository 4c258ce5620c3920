// Package debian fetches kernels, QEMU and programs for ROCm from Debian's archive into the
// user's cache folder. It installs nothing, and needs no root.
//
// It runs apt-get with a configuration of its own, on the mirror that this machine's
// apt uses, so the archive's signatures are checked.
package debian

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrNoApt means that the machine is not a Debian system.
var ErrNoApt = errors.New("these programs come from Debian's archive, which needs a Debian system with apt-get and dpkg-deb")

// A Cache is a folder of what has been fetched. Delete a part of it to get a newer one.
type Cache struct {
	Dir      string
	Progress io.Writer // is told of each fetch
}

// UserCache returns the cache in the user's cache folder.
func UserCache(progress io.Writer) (Cache, error) {
	dir, err := os.UserCacheDir()
	return Cache{filepath.Join(dir, "rocgo", "debian"), progress}, err
}

// entry returns a folder of the cache. If it is missing, fill makes it from the
// archive's suites, of which the last is preferred.
func (c Cache) entry(ctx context.Context, name string, suites []string, fill func(a *archive, dir string) error) (string, error) {
	dir := filepath.Join(c.Dir, name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(c.Dir, 0o777); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(c.Dir, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)

	fmt.Fprintf(c.Progress, "Fetching %s from Debian into %s\n", name, c.Dir)
	a, filled := &archive{ctx, work, suites[len(suites)-1]}, filepath.Join(work, name)
	if err := errors.Join(os.Mkdir(filled, 0o777), a.update(suites)); err != nil {
		return "", fmt.Errorf("fetch %s: %w", name, err)
	}
	if err := fill(a, filled); err != nil {
		return "", fmt.Errorf("fetch %s: %w", name, err)
	}
	// Another process may have fetched the same meanwhile.
	if err := os.Rename(filled, dir); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return dir, nil
}

// An archive is apt's view of some suites, kept in a temporary folder.
type archive struct {
	ctx   context.Context
	dir   string
	suite string
}

func (a *archive) update(suites []string) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return ErrNoApt
	}
	mirrors, err := a.run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")
	if err != nil {
		return err
	}
	mirror, _, _ := strings.Cut(mirrors, "\n")
	if mirror == "" {
		return fmt.Errorf("apt knows no mirror; run apt-get update: %w", ErrNoApt)
	}
	var sources string
	for _, suite := range suites {
		sources += fmt.Sprintf("deb [arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s %s main\n", mirror, suite)
	}
	if err := errors.Join(
		os.WriteFile(a.path("sources"), []byte(sources), 0o666),
		os.WriteFile(a.path("status"), nil, 0o666),
		os.MkdirAll(a.path("lists/partial"), 0o777),
		os.MkdirAll(a.path("archives/partial"), 0o777),
	); err != nil {
		return err
	}
	_, err = a.apt("apt-get", "--error-on=any", "update")
	return err
}

func (a *archive) path(name string) string { return filepath.Join(a.dir, name) }

func (a *archive) apt(program string, args ...string) (string, error) {
	var options []string
	for _, option := range []string{
		"Dir::Etc::SourceList=" + a.path("sources"), "Dir::Etc::SourceParts=-", "Dir::Cache=" + a.dir,
		"Dir::State::Lists=" + a.path("lists"), "Dir::State::status=" + a.path("status"),
		"APT::Architecture=amd64", "APT::Sandbox::User=root", "Debug::NoLocking=true", "Acquire::Languages=none",
	} {
		options = append(options, "-o", option)
	}
	return a.run(program, append(options, args...)...)
}

func (a *archive) run(program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(a.ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = a.dir, append(os.Environ(), "LC_ALL=C"), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// dependencies returns the packages that one needs directly.
func (a *archive) dependencies(name string) ([]string, error) {
	out, err := a.apt("apt-cache", "depends", name)
	var names []string
	for line := range strings.Lines(out) {
		if dependency, ok := strings.CutPrefix(strings.TrimSpace(line), "Depends: "); ok {
			names = append(names, dependency)
		}
	}
	return names, err
}

// unpack extracts packages into dir, without what they depend on.
func (a *archive) unpack(dir string, packages ...string) error {
	if _, err := a.apt("apt-get", append([]string{"download"}, packages...)...); err != nil {
		return err
	}
	return a.extract(a.dir, dir)
}

// unpackAll extracts packages into dir, with all that they depend on.
func (a *archive) unpackAll(dir string, packages ...string) error {
	args := []string{"install", "--download-only", "--yes", "--no-install-recommends", "--target-release", a.suite}
	if _, err := a.apt("apt-get", append(args, packages...)...); err != nil {
		return err
	}
	return a.extract(a.path("archives"), dir)
}

func (a *archive) extract(from, to string) error {
	files, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".deb" {
			continue
		}
		if _, err := a.run("dpkg-deb", "--extract", filepath.Join(from, file.Name()), to); err != nil {
			return err
		}
	}
	return nil
}
