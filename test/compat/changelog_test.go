package compat

import (
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

const (
	changelogFile   = "CHANGELOG.md"
	breakingHeading = "Breaking changes"
)

// unannounced returns the breaks that a changelog does not name.
func unannounced(found []breakage, changelog []byte) []breakage {
	announced := announcedNames(changelog)
	return slices.DeleteFunc(slices.Clone(found), func(b breakage) bool { return slices.Contains(announced, b.name) })
}

// announcedNames returns what stands in backticks among the breaking changes of a
// changelog's first release. Those of later sections have been released, and excuse nothing more.
func announcedNames(changelog []byte) (announced []string) {
	const releaseLevel = 2
	releases := 0
	// breakingLevel is that of the heading of the breaking changes while below it, and otherwise 0.
	breakingLevel := 0
	for node := goldmark.DefaultParser().Parse(text.NewReader(changelog)).FirstChild(); node != nil; node = node.NextSibling() {
		if heading, ok := node.(*ast.Heading); ok {
			if heading.Level <= breakingLevel {
				breakingLevel = 0
			}
			if heading.Level == releaseLevel {
				releases++
			}
			if releases == 1 && heading.Level > releaseLevel && string(heading.Lines().Value(changelog)) == breakingHeading {
				breakingLevel = heading.Level
			}
		}
		if breakingLevel > 0 {
			announced = append(announced, codeSpans(node, changelog)...)
		}
	}
	return announced
}

func codeSpans(node ast.Node, source []byte) (spans []string) {
	if _, isSpan := node.(*ast.CodeSpan); isSpan {
		// A span that is wrapped has one text for each line.
		var words []string
		for line := node.FirstChild(); line != nil; line = line.NextSibling() {
			words = append(words, strings.Fields(string(line.(*ast.Text).Value(source)))...)
		}
		return []string{strings.Join(words, " ")}
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		spans = append(spans, codeSpans(child, source)...)
	}
	return spans
}

func TestOnlyTheComingReleaseAnnouncesABreak(t *testing.T) {
	const (
		coming   = "# Changelog\n\n## 0.3.0\n\n"
		breaking = "### Breaking changes\n\n"
		entry    = "- ~pinion pin --old~ is gone.\n\n"
	)
	removed := breaks(names{"pinion pin": {}, "pinion pin --old": {}}, names{"pinion pin": {}})
	for name, c := range map[string]struct {
		changelog string
		recorded  bool
	}{
		"among its breaking changes": {coming + breaking + entry, true},
		"after its other changes":    {coming + "### New\n\n- More.\n\n" + breaking + entry, true},
		"in a table":                 {coming + breaking + "| Change |\n|---|\n| ~pinion pin --old~ is gone |\n", true},
		"below a subheading":         {coming + breaking + "#### Commands\n\n" + entry, true},
		"across two lines":           {coming + breaking + "- ~pinion pin\n  --old~ is gone.\n", true},

		"in an empty changelog":    {"", false},
		"without backticks":        {coming + breaking + "- pinion pin --old is gone.\n", false},
		"by its parent":            {coming + breaking + "- ~pinion pin~ has changed.\n", false},
		"as part of a longer name": {coming + breaking + "- ~pinion pin --older~ is gone.\n", false},
		"before the heading":       {coming + entry + breaking, false},
		"under the next heading":   {coming + breaking + "### New\n\n" + entry, false},
		"in the next release":      {coming + breaking + "## 0.2.0\n\n" + entry, false},
		"by an earlier release":    {coming + "## 0.2.0\n\n" + breaking + entry, false},
		"before any release":       {"# Changelog\n\n" + breaking + entry + "## 0.3.0\n", false},
		"in a fenced block":        {coming + breaking + "~~~\n" + entry + "~~~\n", false},
	} {
		left := unannounced(removed, []byte(strings.ReplaceAll(c.changelog, "~", "`")))
		if recorded := len(left) == 0; recorded != c.recorded {
			t.Errorf("a break that is named %s: recorded is %t, want %t", name, recorded, c.recorded)
		}
	}
}

func TestAnAnnouncedBreakExcusesNoOther(t *testing.T) {
	found := breaks(names{"spec": {}, "spec.a": {}, "spec.a.b": {}}, names{"spec": {}})
	left := unannounced(found, []byte("## 0.3.0\n\n### Breaking changes\n\n`spec.a` is gone.\n"))
	if got, want := describe(left, "; "), "spec.a.b was removed or renamed"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
