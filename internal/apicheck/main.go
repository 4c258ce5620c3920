// Apicheck fails if the Go API or the C library has lost something that the
// baseline in api/ promises. With -update it records the present state instead.
//
//	go -C internal/apicheck run . [-update]
//
// It is a module of its own, so that rocgo's users do not inherit its requirements.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// The files, from the root of the checked module.
const (
	goBaseline    = "api/go.txtar"
	promisedNames = "api/floors.txt"
	cBaseline     = "api/libamdhip64.txt"
	versionScript = "cmd/libamdhip64/libamdhip64.map"
)

var errIncompatible = errors.New("programs that build against the last release would break")

// A change is one difference from the baseline.
type change struct {
	message    string
	compatible bool
}

func main() {
	root := flag.String("root", "../..", "the `directory` of the module to check")
	shouldUpdate := flag.Bool("update", false, "rewrite the baseline")
	flag.Parse()
	var err error
	if *shouldUpdate {
		err = update(*root)
	} else {
		err = check(*root, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(1)
	}
}

func check(root string, out io.Writer) error {
	changes, err := changesSinceBaseline(root)
	if err != nil {
		return err
	}
	for _, c := range changes {
		label := "compatible"
		if !c.compatible {
			label, err = "INCOMPATIBLE", errIncompatible
		}
		fmt.Fprintf(out, "%s: %s\n", label, c.message)
	}
	return err
}

func changesSinceBaseline(root string) ([]change, error) {
	current, err := loadAPI(root)
	if err != nil {
		return nil, err
	}
	stubs, err := os.ReadFile(filepath.Join(root, goBaseline))
	if err != nil {
		return nil, err
	}
	goChanges, err := current.changesSince(stubs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", goBaseline, err)
	}
	symbols, err := readSymbols(root)
	if err != nil {
		return nil, err
	}
	promised, err := os.ReadFile(filepath.Join(root, cBaseline))
	return slices.Concat(goChanges, symbols.changesSince(promised)), err
}

func update(root string) error {
	current, err := loadAPI(root)
	if err != nil {
		return err
	}
	stubs, err := current.stubs()
	if err != nil {
		return err
	}
	// Whatever the stubs failed to express would go unchecked.
	if changes, err := current.changesSince(stubs); err != nil || len(changes) > 0 {
		return errors.Join(fmt.Errorf("the new baseline does not equal the API: %v", changes), err)
	}
	symbols, err := readSymbols(root)
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(filepath.Join(root, filepath.Dir(goBaseline)), 0o755),
		os.WriteFile(filepath.Join(root, goBaseline), stubs, 0o644),
		os.WriteFile(filepath.Join(root, cBaseline), symbols.baseline(), 0o644))
}
