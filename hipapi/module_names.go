package hipapi

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rocgo/rocgo/internal/sourcemap"
	"github.com/rocgo/rocgo/internal/suggest"
)

// symbolOf finds a kernel by the name that its source gives it, with or without its parameters.
func symbolOf(name string, symbols []string) (string, error) {
	unspaced := func(text string) string { return strings.Join(strings.Fields(text), "") }
	wanted := unspaced(name)
	slices.Sort(symbols)
	var matches, signatures []string
	readable := make([]string, len(symbols))
	for i, symbol := range symbols {
		readable[i] = sourcemap.Name(symbol)
		if !strings.Contains(wanted, unspaced(readable[i])) && symbol != wanted {
			continue
		}
		signature := sourcemap.Signature(symbol)
		if slices.Contains([]string{symbol, unspaced(readable[i]), unspaced(signature), unspaced("void" + signature)}, wanted) {
			matches, signatures = append(matches, symbol), append(signatures, signature)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return "", refuse(ErrNotFound, "%q stands for several kernels; choose from %s", name, sample(signatures))
	}
	if nearest, found := suggest.Nearest(strings.TrimSpace(name), readable); found {
		return "", refuse(ErrNotFound, "no kernel %q; did you mean %q?", name, nearest)
	}
	return "", refuse(ErrNotFound, "no kernel %q; the module has %s", name, sample(readable))
}

// sample quotes the first few of some names.
func sample(names []string) string {
	const most = 8
	if len(names) == 0 {
		return "none"
	}
	slices.Sort(names)
	quoted := make([]string, min(len(names), most))
	for i := range quoted {
		quoted[i] = strconv.Quote(names[i])
	}
	text := strings.Join(quoted, ", ")
	if rest := len(names) - most; rest > 0 {
		text += " and " + strconv.Itoa(rest) + " more"
	}
	return text
}
