package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceName = regexp.MustCompile(`(?i)^(LICEN[CS]E|COPYING|NOTICE|PATENTS)(\.txt|\.md)?$`)

// A linkedPackage is what "go list -json" says of a package in the program.
type linkedPackage struct {
	Dir    string
	Root   string // of its module, or of Go
	Module *struct {
		Path, Version string
		Main          bool
	}
}

// licences returns rocgo's licence, and those of all else that is linked into the program.
func licences(program string, variables []string) ([]file, error) {
	listing, err := runGo(variables, "list", "-deps", "-json=Dir,Root,Module", program)
	if err != nil {
		return nil, err
	}
	var ownRoot string
	paths := map[string]string{} // by heading
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var pkg linkedPackage
		if err := decoder.Decode(&pkg); err != nil {
			return nil, err
		}
		if pkg.Module != nil && pkg.Module.Main {
			ownRoot = pkg.Root
		} else if err := pkg.findLicences(paths); err != nil {
			return nil, err
		}
	}
	others := []byte(filepath.Base(program) + " contains the following software, under the following terms.\n")
	for _, heading := range slices.Sorted(maps.Keys(paths)) {
		text, err := os.ReadFile(paths[heading])
		if err != nil {
			return nil, err
		}
		others = fmt.Appendf(others, "\n==== %s\n\n%s\n", heading, bytes.TrimSpace(text))
	}
	own, err := os.ReadFile(filepath.Join(ownRoot, "LICENSE"))
	return []file{{name: "LICENSE", mode: 0o644, data: own}, {name: "THIRD_PARTY_NOTICES", mode: 0o644, data: others}}, err
}

// findLicences looks in every directory from the package's up to the root, since a
// module may hold borrowed code under other terms.
func (pkg linkedPackage) findLicences(paths map[string]string) error {
	owner, found := "Go", false
	if pkg.Module != nil {
		owner = pkg.Module.Path + " " + pkg.Module.Version
	}
	for dir := pkg.Dir; pkg.Root != "" && strings.HasPrefix(dir, pkg.Root); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if licenceName.MatchString(entry.Name()) {
				path := filepath.Join(dir, entry.Name())
				paths[owner+": "+filepath.ToSlash(path[len(pkg.Root)+1:])], found = path, true
			}
		}
	}
	if !found {
		return fmt.Errorf("found no licence of %s for %s", owner, pkg.Dir)
	}
	return nil
}
