package main

import (
	"bytes"
	"fmt"
	"strings"
)

// page is a Markdown file, built a block at a time.
type page struct{ bytes.Buffer }

func newPage(title, source string) *page {
	p := &page{}
	fmt.Fprintf(p, "# %s\n\n<!-- Generated from %s by `make generate`. Do not edit. -->\n", title, source)
	return p
}

func (p *page) block(markdown string) { fmt.Fprintf(p, "\n%s\n", markdown) }

func (p *page) heading(level int, title string) { p.block(strings.Repeat("#", level) + " " + title) }

// listing adds lines to be read as they are, if there are any.
func (p *page) listing(lines []string) {
	if len(lines) > 0 {
		p.block("```text\n" + strings.Join(lines, "\n") + "\n```")
	}
}

// table adds rows of Markdown, if there are any.
func (p *page) table(titles []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	lines := []string{tableRow(titles), strings.Repeat("|---", len(titles)) + "|"}
	for _, row := range rows {
		lines = append(lines, tableRow(row))
	}
	p.block(strings.Join(lines, "\n"))
}

var cellEscaper = strings.NewReplacer("|", `\|`, "\n", " ")

func tableRow(cells []string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + cellEscaper.Replace(cell) + " |"
	}
	return row
}

var textEscaper = strings.NewReplacer(`\`, `\\`, "<", "&lt;", "*", `\*`, "[", `\[`, "$", `\$`)

// text returns plain text as Markdown.
func text(plain string) string { return textEscaper.Replace(plain) }

// code returns each word as code, with commas between them.
func code(words ...string) string { return "`" + strings.Join(words, "`, `") + "`" }

// link points to a heading of the same page.
func link(heading string) string {
	return fmt.Sprintf("[%s](#%s)", heading, strings.ToLower(strings.ReplaceAll(heading, " ", "-")))
}
