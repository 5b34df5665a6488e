package manifest

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// span is a range of bytes.
type span struct{ start, end int }

// cursor remembers the last place found, so that a file of one long line is read only once.
type cursor struct {
	source               *source
	line, column, offset int
}

// seek returns the offset of a node, whose column counts characters.
func (c *cursor) seek(s *source, node *yaml.Node) int {
	if node.Line > len(s.lines) {
		return len(s.Text)
	}
	if c.source != s || c.line != node.Line || c.column > node.Column {
		*c = cursor{s, node.Line, 1, s.lines[node.Line-1]}
	}
	for ; c.column < node.Column; c.column++ {
		_, size := utf8.DecodeRune(s.Text[c.offset:])
		c.offset += size
	}
	return c.offset
}

// opening matches what comes before the content of a scalar: its anchor and tag, any
// comments after those, and a quote or the header of a block.
var opening = regexp.MustCompile(`^(?:[&!]\S*\s+(?:#[^\r\n]*\s+)*)*(?:["']|[|>][^\r\n]*)?\s*`)

// findSpans sets the pin's spans to the characters of its version, and reports whether it could.
func (p *locatedPin) findSpans(c *cursor) bool {
	s, node := p.scalar.source, p.scalar.Node
	start := c.seek(s, node)
	start += len(opening.Find(s.Text[start:min(len(s.Text), start+maxOpening)]))
	written := []byte(strings.TrimSpace(node.Value))
	if !bytes.HasPrefix(s.Text[start:], written) {
		// A JSON encoder may have escaped a character.
		end := bytes.IndexByte(s.Text[start:], '"')
		if node.Style&yaml.DoubleQuotedStyle == 0 || end < 0 || len(written) != len(node.Value) || bytes.ContainsAny(s.Text[start:start+end], "\r\n") {
			return false
		}
		written = s.Text[start : start+end]
	}
	p.span = span{start, start + len(written)}
	p.fileSpan = p.span
	if s.host == nil {
		return true
	}
	// A line of a literal block is the same line of the file, less its indentation.
	file, before := s.host.source, lineStarts(s.Text[:start])
	line := s.position(len(before)).Line
	if s.host.Style&yaml.LiteralStyle == 0 || line > len(file.lines) {
		return false
	}
	inner, outer := firstLine(s.Text[before[len(before)-1]:]), firstLine(file.Text[file.lines[line-1]:])
	shift := file.lines[line-1] + len(outer) - len(inner) - before[len(before)-1]
	p.fileSpan = span{p.span.start + shift, p.span.end + shift}
	return bytes.HasSuffix(outer, inner)
}

// maxOpening bounds the search for a scalar's content.
const maxOpening = 4096

func firstLine(text []byte) []byte {
	if end := bytes.IndexFunc(text, isLineBreak); end >= 0 {
		return text[:end]
	}
	return text
}
