package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/internal/expr"
	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// Position is a line of a file. Lines start at 1.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// source is a file, or an inline patch, which is written inside a kustomization.
type source struct {
	*yamlfile.File
	name string
	// host is the string that holds an inline patch, and nil for a file.
	host *node
	// lines holds the offset in Text of each line.
	lines []int
	// aliased holds the nodes that an alias repeats.
	aliased map[*yaml.Node]bool
}

// decode fills in the source from its bytes.
func (s *source) decode(data []byte) (err error) {
	if s.File, err = yamlfile.Decode(data); err != nil {
		return err
	}
	s.lines, s.aliased = lineStarts(s.Text), map[*yaml.Node]bool{}
	for _, document := range s.Documents {
		for n := range yamlfile.All(document) {
			if n.Kind == yaml.AliasNode {
				s.aliased[n.Alias] = true
			}
		}
	}
	return nil
}

// documents returns the top node of each document.
func (s *source) documents() []node { return node{source: s}.children(s.Documents) }

// lineStarts counts lines as the YAML parser does.
func lineStarts(text []byte) []int {
	starts := []int{0}
	for i, r := range string(text) {
		if isLineBreak(r) && !bytes.HasPrefix(text[i:], []byte("\r\n")) {
			starts = append(starts, i+utf8.RuneLen(r))
		}
	}
	return starts
}

func isLineBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// position returns where a line of the source is in its file. Only in a | block do the lines of an
// inline patch match those of the file.
func (s *source) position(line int) Position {
	switch {
	case s.host == nil:
		return Position{s.name, line}
	case s.host.Style&yaml.LiteralStyle != 0:
		return Position{s.name, s.host.Line + line}
	default:
		return s.host.position()
	}
}

const templateAdvice = "is a template. Render it first, or write the object as plain YAML"

// unquotedTemplate matches up to a {{ that is in no string and no comment, and so breaks the YAML.
// A profile's ${{ is no template: it reaches the hub as it is written.
var unquotedTemplate = regexp.MustCompile(`(?m)^(?:[^"'#\n]*[^"'#\n${])?\{\{`)

// noteOn returns the note on an error of package yamlfile about this source, whose bytes are data.
func (s *source) noteOn(err error, data []byte) Note {
	text := yamlfile.Searchable(data)
	if match := unquotedTemplate.FindIndex(text); match != nil {
		return Note{s.position(len(lineStarts(text[:match[1]]))), Skipped, templateAdvice}
	}
	if refusal, ok := errors.AsType[*yamlfile.Error](err); ok {
		return Note{s.position(refusal.Line), Broken, refusal.Problem + expr.QuotingAdvice(string(text))}
	}
	return Note{s.position(1), Broken, err.Error()}
}
