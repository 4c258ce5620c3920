package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"
)

//go:embed init.sh
var initScript []byte

const (
	// guestTemp is the program's TMPDIR, because a shared folder cannot hold sockets.
	guestTemp = "/dev/shm"
	// guestBusyBox is where init.sh puts it within the program's root.
	guestBusyBox = "/.gpuvm/busybox"
)

// writeInitrd packs the guest's first file system.
func (g *guest) writeInitrd(ctx context.Context) error {
	busybox, err := os.ReadFile(g.tools.BusyBox())
	if err != nil {
		return err
	}
	files := fstest.MapFS{
		"init":        {Data: initScript, Mode: 0o755},
		"bin/busybox": {Data: busybox, Mode: 0o755},
		"settings":    {Data: []byte(g.settings())},
	}
	for name, data := range g.machine.Firmware() {
		files["lib/firmware/amdgpu/"+name] = &fstest.MapFile{Data: data}
	}
	for i, dir := range g.writable {
		files["writable/"+shareTag(i)] = &fstest.MapFile{Data: []byte(dir)}
	}
	if err := os.CopyFS(g.path("root"), files); err != nil {
		return err
	}
	initrd, err := os.Create(g.path("initrd"))
	if err != nil {
		return err
	}
	defer initrd.Close()
	// The kernel unpacks one archive after another.
	if err := g.pack(ctx, initrd, g.kernel, "modules"); err != nil {
		return err
	}
	return g.pack(ctx, initrd, g.path("root"), ".")
}

// pack appends a tree within dir to a cpio archive.
func (g *guest) pack(ctx context.Context, archive *os.File, dir, tree string) error {
	var names, stderr bytes.Buffer
	if err := fs.WalkDir(os.DirFS(dir), tree, func(name string, _ fs.DirEntry, err error) error {
		fmt.Fprintln(&names, name)
		return err
	}); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, g.tools.BusyBox(), "cpio", "-o", "-H", "newc", "-R", "0:0")
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, &names, archive, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("cpio: %w: %s", err, &stderr)
	}
	return nil
}

// settings returns the script that tells init.sh what to do.
func (g *guest) settings() string {
	var evict string
	if g.evict > 0 {
		evict = strconv.FormatFloat(g.evict.Seconds(), 'f', -1, 64)
	}
	// The variables are set last, so that no shell changes them. With setsid between,
	// env cannot take a program whose path has an = for one more.
	command := slices.Concat(
		[]string{"sh", "-c", `cd "$0" && exec "$@"`, g.workDir, guestBusyBox, "env", "-i"},
		slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.Index(v, "=") <= 0 }),
		[]string{"TMPDIR=" + guestTemp, guestBusyBox, "setsid"}, g.command)
	return fmt.Sprintf("GPUS=%d\nMODULE_OPTIONS=%s\nEVICT_SECONDS=%s\nset -- %s\n",
		g.gpus, quote(g.machine.ModuleOptions()), evict, quote(command...))
}

// quote spells words for the shell.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

func shareTag(index int) string { return fmt.Sprint("share", index) }

// writableFolders returns the real paths of the folders that the program may write, of
// which none lies within another.
func writableFolders(dirs ...string) ([]string, error) {
	var resolved []string
	for _, dir := range dirs {
		dir, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return nil, err
		}
		// The root would hide the guest's devices.
		if dir != "/" {
			resolved = append(resolved, dir+"/")
		}
	}
	slices.Sort(resolved)
	var outermost []string
	for _, dir := range resolved {
		if !slices.ContainsFunc(outermost, func(outer string) bool { return strings.HasPrefix(dir, outer) }) {
			outermost = append(outermost, dir)
		}
	}
	return outermost, nil
}
