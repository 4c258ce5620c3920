package hsa

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rocgo/rocgo/internal/setting"
	"github.com/rocgo/rocgo/kfd"
)

const overrideVariable = "HSA_OVERRIDE_GFX_VERSION"

// A Version is a processor's name in numbers: gfx90a is 9.0.10.
type Version struct{ Major, Minor, Stepping int }

func versionOf(n *kfd.Node) Version {
	v := int(n.GFXVersion)
	return Version{v / 10000, v / 100 % 100, v % 100}
}

func (v Version) processor() string { return fmt.Sprintf("gfx%d%x%x", v.Major, v.Minor, v.Stepping) }

// generation is equal for processors that encode instructions and start waves
// alike, so that one has a chance to run the other's code.
func (v Version) generation() Version {
	switch {
	case v == Version{9, 0, 10}:
		return v
	case v.Major == 9:
		return Version{Major: 9, Minor: min(v.Minor, 4)}
	case v.Major == 10:
		return Version{Major: 10, Minor: v.Minor}
	}
	return Version{Major: v.Major}
}

var (
	dottedVersion = regexp.MustCompile(`^(\d{1,2})\.(\d{1,2})\.(\d{1,2}|[a-f])$`)
	namedVersion  = regexp.MustCompile(`^gfx(\d{1,2})([0-9a-f])([0-9a-f])$`)
)

func parseVersion(text string) (Version, bool) {
	text = strings.ToLower(text)
	parts := dottedVersion.FindStringSubmatch(text)
	if parts == nil {
		parts = namedVersion.FindStringSubmatch(text)
		if parts == nil {
			return Version{}, false
		}
	}
	number := func(digits string) int {
		n, err := strconv.Atoi(digits)
		if err != nil {
			return int(digits[0]-'a') + 10
		}
		return n
	}
	v := Version{number(parts[1]), number(parts[2]), number(parts[3])}
	return v, v.Minor < 16 && v.Stepping < 16
}

// applyOverride sets the version whose code an agent takes. The number is that of
// ROCr's node (topology_sysfs_get_node_props).
func (s *System) applyOverride(a *Agent, number int) error {
	variable := setting.Lookup(fmt.Sprintf("%s_%d", overrideVariable, number))
	if variable.Text() == "" {
		variable = setting.Lookup(overrideVariable)
		if variable.Text() == "" {
			return nil
		}
	}
	wanted, ok := parseVersion(variable.Text())
	if !ok {
		return variable.Refuse("major.minor.stepping, such as 10.3.0")
	}
	_, known := traitsOf(wanted.processor())
	switch {
	case !known:
		s.warn("%v is refused for the %s at %s: the runtime knows no %s", variable, a.node.Target(), a.node.PCIAddress(), wanted.processor())
	case wanted.generation() != a.code.generation():
		s.warn("%v is refused for the %s at %s: %s is of another generation", variable, a.node.Target(), a.node.PCIAddress(), wanted.processor())
	default:
		a.code = wanted
	}
	return nil
}
