// Package yamlfile reads the YAML and JSON files that users write: values, manifests and kustomizations.
// It also renders the files that Pinion writes for them.
//
// A file may be in UTF-8 or, with a byte-order mark, UTF-16. It may have any line ends and any number
// of documents. Every value keeps its line, and every refusal names a line and what to do there.
package yamlfile

import (
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is a decoded file.
type File struct {
	// Text is the content in UTF-8, without a byte-order mark. The lines and columns of nodes refer to it.
	Text []byte
	// Documents holds the top node of each document that is not empty.
	Documents []*yaml.Node

	encoding encoding.Encoding
}

// Decode reads a file. Its errors are of type *Error.
func Decode(data []byte) (*File, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	f := &File{Text: text, encoding: encodingOf(data)}
	// Damaged UTF-16 decodes without an error, but does not encode to the same bytes.
	if err != nil || !bytes.Equal(f.Encode(text), data) {
		return nil, &Error{Line: 1 + bytes.Count(text, []byte("\n")), Problem: notUTF8}
	}
	if mistake := findMistake(text, silentMistakes); mistake != nil {
		return nil, mistake
	}
	aliases := aliasCounter{sizes: map[*yaml.Node]extent{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(respellJSON(text))); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return f, nil
		case err != nil:
			return nil, syntaxError(text, err)
		}
		top := document.Content[0]
		if _, err := aliases.count(top); err != nil {
			return nil, err
		}
		if top.ShortTag() != "!!null" {
			f.Documents = append(f.Documents, top)
		}
	}
}

// Encode returns text in the file's own encoding, so that an edit changes no other byte.
func (f *File) Encode(text []byte) []byte {
	data, _ := f.encoding.NewEncoder().Bytes(text) // These encodings can spell any text.
	return data
}

// encodingOf returns the encoding to write a file back in. BOMOverride does not say which one it read.
func encodingOf(data []byte) encoding.Encoding {
	for mark, marked := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": unicode.UTF8BOM,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if bytes.HasPrefix(data, []byte(mark)) {
			return marked
		}
	}
	return encoding.Nop
}

// Searchable returns a file's bytes in a form in which ASCII words can be found, whatever its
// encoding. It lets a caller tell whether a file that Decode would refuse is meant for it.
func Searchable(data []byte) []byte { return bytes.ReplaceAll(data, []byte{0}, nil) }
