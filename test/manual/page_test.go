package manual

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

const root = "../.."

var checkout = os.DirFS(root)

// pageMarks holds the mark of every block on a page where all have the same reason.
// Of such a page's blocks, only the commands are checked.
var pageMarks = map[string]mark{
	"docs/api.md":         {notChecked, "it is generated from the CRDs"},
	"docs/cli.md":         {notChecked, "it is generated from the programs' help"},
	"docs/chaos.md":       {notRun, "a storm takes many minutes; test/chaos runs a short one"},
	"docs/performance.md": {notRun, "benchmarks take minutes, and need a quiet machine"},
	"docs/releasing.md":   {notRun, "make test-dist builds a package and tries it"},
	"docs/sandbox.md":     {notRun, "they start and stop a sandbox, as test/sandbox/command does"},
}

// treatment is what a mark asks for. The zero value is to run or apply the block.
type treatment string

const (
	partOf     treatment = "part of"
	notRun     treatment = "not run"
	notChecked treatment = "not checked"
)

// mark is the HTML comment before a block.
type mark struct {
	treatment treatment
	// detail is the file that the block is part of, or else the reason.
	detail string
}

// block is a fenced block.
type block struct {
	mark
	// place is the file and line of its opening fence.
	place, language, text string
}

// row is a row of a table's body.
type row struct {
	// names are the code spans of its first cell.
	names, cells, links []string
}

// page is what the tests read from a Markdown file.
type page struct {
	path                  string
	blocks                []block
	rows                  []row
	spans, links, anchors []string
}

func readManual(t *testing.T) []page {
	t.Helper()
	paths, err := fs.Glob(checkout, "docs/*.md")
	must(t, err)
	var pages []page
	for _, path := range append(paths, "README.md") {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	source, err := fs.ReadFile(checkout, path)
	must(t, err)
	return parsePage(path, source)
}

// sample parses a test's own page, in which ~ stands for a backquote.
func sample(source string) page {
	return parsePage("docs/sample.md", []byte(strings.ReplaceAll(source, "~", "`")))
}

func parsePage(path string, source []byte) page {
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	p := page{path: path, spans: spansIn(document, source), links: linksIn(document)}
	seen := map[string]int{}
	for _, heading := range below[*ast.Heading](document) {
		anchor := anchorOf(textOf(heading, source))
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		p.anchors = append(p.anchors, anchor)
	}
	for _, fenced := range below[*ast.FencedCodeBlock](document) {
		b := block{mark: pageMarks[path], place: path, language: string(fenced.Language(source)), text: string(fenced.Lines().Value(source))}
		if b.treatment == notRun && len(b.scripts()) == 0 {
			b.treatment = notChecked
		}
		if fenced.Lines().Len() > 0 {
			b.place = fmt.Sprintf("%s:%d", path, bytes.Count(source[:fenced.Lines().At(0).Start], []byte("\n")))
		}
		if comment, ok := fenced.PreviousSibling().(*ast.HTMLBlock); ok {
			if m := markPattern.FindSubmatch(comment.Lines().Value(source)); m != nil {
				b.mark = mark{treatment(m[1]), string(m[2])}
			}
		}
		p.blocks = append(p.blocks, b)
	}
	for _, node := range below[*tables.TableRow](document) {
		r := row{names: spansIn(node.FirstChild(), source), links: linksIn(node)}
		for _, cell := range below[*tables.TableCell](node) {
			r.cells = append(r.cells, textOf(cell, source))
		}
		p.rows = append(p.rows, r)
	}
	return p
}

var (
	markPattern = regexp.MustCompile(`^<!-- (part of|not run|not checked): (\S.*?) -->`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchorOf returns the anchor that GitHub gives a heading.
func anchorOf(heading string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

// below returns a node's descendants of one type, in the order of the text.
func below[T ast.Node](node ast.Node) (found []T) {
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		if match, ok := child.(T); ok {
			found = append(found, match)
		}
		found = append(found, below[T](child)...)
	}
	return found
}

func textOf(node ast.Node, source []byte) string {
	var all strings.Builder
	for _, part := range below[*ast.Text](node) {
		all.Write(part.Segment.Value(source))
	}
	return all.String()
}

func spansIn(node ast.Node, source []byte) (spans []string) {
	for _, span := range below[*ast.CodeSpan](node) {
		spans = append(spans, textOf(span, source))
	}
	return spans
}

func linksIn(node ast.Node) (links []string) {
	for _, link := range below[*ast.Link](node) {
		links = append(links, string(link.Destination))
	}
	for _, image := range below[*ast.Image](node) {
		links = append(links, string(image.Destination))
	}
	return links
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// finds fails unless a check of something broken gave an error with these words.
func finds(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
