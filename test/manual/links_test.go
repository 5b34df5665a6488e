package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"testing"
)

func TestEveryLinkResolves(t *testing.T) {
	pages := readManual(t)
	for _, p := range pages {
		if err := checkLinks(p, pages); err != nil {
			t.Error(err)
		}
	}
}

func TestABrokenLinkIsFound(t *testing.T) {
	pages := readManual(t)
	for source, want := range map[string]string{
		"[a](absent.md)":                    "docs/absent.md is not in the checkout",
		"![a](../absent.png)":               "absent.png is not in the checkout",
		"| a |\n|-|\n| [b](pinning.md#c) |": "docs/pinning.md has no heading #c",
		"# Here\n[a](#there)":               "docs/sample.md has no heading #there",
	} {
		finds(t, checkLinks(sample(source), pages), want)
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	var listed []string
	for _, r := range readPage(t, "README.md").rows {
		listed = append(listed, r.links...)
	}
	for _, p := range readManual(t) {
		if p.path != "README.md" && !slices.Contains(listed, p.path) {
			t.Errorf("the README's table lacks %s", p.path)
		}
	}
}

// checkLinks follows a page's relative links.
func checkLinks(p page, pages []page) error {
	var errs []error
	for _, link := range p.links {
		if err := follow(link, p, pages); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", p.path, err))
		}
	}
	return errors.Join(errs...)
}

func follow(link string, from page, pages []page) error {
	address, err := url.Parse(link)
	if err != nil || address.IsAbs() {
		return err
	}
	target := from
	if address.Path != "" {
		target = page{path: path.Join(path.Dir(from.path), address.Path)}
		if _, err := fs.Stat(checkout, target.path); err != nil {
			return fmt.Errorf("%s is not in the checkout", target.path)
		}
		if i := slices.IndexFunc(pages, func(p page) bool { return p.path == target.path }); i >= 0 {
			target = pages[i]
		}
	}
	if address.Fragment != "" && !slices.Contains(target.anchors, address.Fragment) {
		return fmt.Errorf("%s has no heading #%s", target.path, address.Fragment)
	}
	return nil
}
