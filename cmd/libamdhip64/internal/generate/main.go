// Generate writes what follows from functions.txt. Run it in cmd/libamdhip64.
package main

import (
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	if err := write("."); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func write(dir string) error {
	files, err := generate(dir)
	if err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o666); err != nil {
			return err
		}
	}
	return nil
}

const (
	dispatchFile = "internal/hip/dispatch_unsafe.go"
	manualFile   = "../../docs/reference/hip-compatibility.md"
)

// generate returns the files' contents by their paths from dir.
func generate(dir string) (map[string][]byte, error) {
	methods, err := readMethods(filepath.Join(dir, filepath.Dir(dispatchFile)))
	if err != nil {
		return nil, err
	}
	table, err := os.ReadFile(filepath.Join(dir, "functions.txt"))
	if err != nil {
		return nil, err
	}
	functions, err := parseTable(string(table), methods)
	if err != nil {
		return nil, err
	}
	manual, err := os.ReadFile(filepath.Join(dir, manualFile))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"entries.c": entries(functions), "libamdhip64.map": versionScript(functions)}
	if files[dispatchFile], err = dispatch(functions); err != nil {
		return nil, err
	}
	files[manualFile], err = withCoverage(manual, functions)
	return files, err
}
