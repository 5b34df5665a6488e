package manifest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// source is a stream of documents: a file, or a patch written inside a kustomization.
type source struct {
	name     string
	encoding encoding
	// text is UTF-8, without a byte-order mark.
	text []byte
	// lines holds the offset in text of each line.
	lines     []int
	nodes     []*yaml.Node
	documents []*value
	// host is the string that holds an inline patch, and nil for a file.
	host *value
}

// encoding is a file's byte-order mark.
type encoding string

const (
	plainUTF8  encoding = ""
	markedUTF8 encoding = "\xef\xbb\xbf"
	utf16LE    encoding = "\xff\xfe"
	utf16BE    encoding = "\xfe\xff"
)

// decode returns a file's text, and whether encode gives the same bytes back.
func decode(data []byte) (text []byte, e encoding, exact bool) {
	e = plainUTF8
	for _, mark := range []encoding{markedUTF8, utf16LE, utf16BE} {
		if bytes.HasPrefix(data, []byte(mark)) {
			e = mark
		}
	}
	text = data[len(e):]
	if e != utf16LE && e != utf16BE {
		return text, e, utf8.Valid(text) && bytes.IndexByte(text, 0) < 0
	}
	var order binary.ByteOrder = binary.LittleEndian
	if e == utf16BE {
		order = binary.BigEndian
	}
	units := make([]uint16, len(text)/2)
	for i := range units {
		units[i] = order.Uint16(text[2*i:])
	}
	text = []byte(string(utf16.Decode(units)))
	return text, e, bytes.Equal(e.encode(text), data)
}

func (e encoding) encode(text []byte) []byte {
	data := []byte(e)
	if e != utf16LE && e != utf16BE {
		return append(data, text...)
	}
	var order binary.AppendByteOrder = binary.LittleEndian
	if e == utf16BE {
		order = binary.BigEndian
	}
	for _, unit := range utf16.Encode(bytes.Runes(text)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

// parse reads a source, and counts its values towards MaxValues.
func (r *reader) parse(s *source) (err error) {
	if s.nodes, err = parseNodes(s.text); err != nil {
		return err
	}
	if r.values += count(s.nodes); r.values > MaxValues {
		r.err = fmt.Errorf("%w: it has more than %d keys and values to read. Keep the fleet's files in a smaller one", ErrTooLarge, MaxValues)
		return r.err
	}
	s.lines = lineStarts(s.text)
	c := converter{source: s, anchors: map[*yaml.Node]*value{}}
	for _, node := range s.nodes {
		if document := c.convert(node); !document.null() {
			s.documents = append(s.documents, document)
		}
	}
	return c.err
}

func count(nodes []*yaml.Node) int {
	n := len(nodes)
	for _, node := range nodes {
		n += count(node.Content)
	}
	return n
}

// parseNodes returns the top node of each document.
func parseNodes(text []byte) ([]*yaml.Node, error) {
	if json.Valid(text) {
		text = jsonAsYAML(text)
	}
	var nodes []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nodes, nil
		case err != nil:
			return nil, err
		}
		nodes = append(nodes, document.Content...)
	}
}

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)
)

// jsonAsYAML respells what the YAML parser refuses in JSON, and leaves every token in its column.
func jsonAsYAML(text []byte) []byte {
	text = bytes.ReplaceAll(text, []byte("\t"), []byte(" "))
	if !bytes.Contains(text, []byte(`\`)) {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		respelt := jsonEscape.ReplaceAllFunc(quoted, func(escape []byte) []byte {
			var character string
			switch {
			case string(escape) == `\/`:
				return []byte("/")
			case len(escape) > 2 && json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &character) == nil:
				return fmt.Appendf(nil, `\U%08X`, []rune(character)[0])
			}
			return escape
		})
		return append(respelt, bytes.Repeat([]byte(" "), len(quoted)-len(respelt))...)
	})
}

// lineStarts counts lines as the YAML parser does.
func lineStarts(text []byte) []int {
	starts := []int{0}
	for i, r := range string(text) {
		if isBreak(r) && !bytes.HasPrefix(text[i:], []byte("\r\n")) {
			starts = append(starts, i+utf8.RuneLen(r))
		}
	}
	return starts
}

func isBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// position returns where a line of the source is in its file.
func (s *source) position(line int) Position {
	switch {
	case s.host == nil:
		return Position{s.name, line}
	case s.host.node.Style&yaml.LiteralStyle != 0:
		return Position{s.name, s.host.node.Line + line}
	default:
		return s.host.position()
	}
}

var parserMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// malformed explains why the source could not be parsed.
func (s *source) malformed(err error) Note {
	if at := bytes.Index(s.text, []byte("{{")); at >= 0 && !quotedTemplatesOnly(s.text) {
		return Note{s.position(len(lineStarts(s.text[:at]))), Skipped, templateAdvice}
	}
	parts := parserMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	fix := "Correct it here or just above"
	if strings.Contains(parts[2], "tab character") || strings.Contains(parts[2], "cannot start any token") {
		fix = "Indent with spaces, and quote a value that starts with a symbol"
	}
	if at := bytes.Index(s.text, []byte(":\u00a0")); at >= 0 {
		line, fix = len(lineStarts(s.text[:at])), "Replace the no-break space after the colon with an ordinary one"
	}
	if bytes.HasPrefix(s.text, []byte("```")) {
		line, fix = 1, "Remove the ``` lines around it"
	}
	return Note{s.position(max(line, 1)), Broken, fmt.Sprintf("cannot be read as YAML or JSON: %s. %s", parts[2], fix)}
}

const templateAdvice = "is a template. Render it first, or write the object as plain YAML"

var bareTemplate = regexp.MustCompile(`(?m)^[^"'#\n]*\{\{`)

// quotedTemplatesOnly reports whether every {{ is in a string or a comment, where it breaks nothing.
func quotedTemplatesOnly(text []byte) bool { return !bareTemplate.Match(text) }
