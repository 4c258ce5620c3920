package manual

import (
	"errors"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// checkLink does not follow a link to another site.
func checkLink(root fs.FS, from, link string) error {
	u, err := url.Parse(link)
	if err != nil || u.IsAbs() {
		return err
	}
	target := from
	if u.Path != "" {
		target = path.Join(path.Dir(from), u.Path)
	}
	if u.Fragment == "" {
		_, err := fs.Stat(root, target)
		return err
	}
	source, err := fs.ReadFile(root, target)
	if err == nil && !slices.Contains(parsePage(target, source).anchors, u.Fragment) {
		return errors.New("no heading has that anchor")
	}
	return err
}

func TestLinks(t *testing.T) {
	pages := readPages(t)
	for _, p := range pages {
		for _, link := range p.links {
			if err := checkLink(checkout(t), p.path, link); err != nil {
				t.Errorf("%s links to %s: %v", p.path, link, err)
			}
		}
	}
	for _, p := range pages[1:] {
		if link, inManual := strings.CutPrefix(p.path, "docs/"); inManual && !slices.Contains(pages[0].links, link) {
			t.Errorf("%s does not link to %s", index, p.path)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	root := fstest.MapFS{"README.md": {Data: []byte("# Top")}, "docs/a.md": {Data: []byte("## Two words")}}
	for link, good := range map[string]bool{
		"#two-words": true, "../README.md#top": true, "a.md": true,
		"#top": false, "../README.md#two-words": false, "README.md": false, "b.md#top": false,
	} {
		if err := checkLink(root, "docs/a.md", link); (err == nil) != good {
			t.Errorf("%s: %v", link, err)
		}
	}
}
