package chart

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	k8sjson "k8s.io/apimachinery/pkg/util/json"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/internal/message"
)

// document is one YAML document that is not empty.
type document struct {
	root *yaml.Node
	// value is the document as Kubernetes and Helm read it.
	value any
}

// readDocuments reads YAML or JSON as people save it: in UTF-8 or UTF-16, with
// any line ending, in any number of documents. It refuses a repeated key.
func readDocuments(data []byte) ([]document, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return nil, errors.New("the text is not UTF-8: save it in that encoding")
	}
	// JSON has escapes that YAML lacks, such as \/ and surrogate pairs.
	if trimmed := bytes.TrimSpace(data); bytes.ContainsRune(data, '\\') && json.Valid(trimmed) {
		var value any
		if err := k8sjson.Unmarshal(trimmed, &value); err != nil {
			return nil, err
		}
		return []document{{root: &yaml.Node{Line: 1}, value: value}}, nil
	}
	if err := findMistake(data, hiddenIndent); err != nil {
		return nil, err
	}
	var documents []document
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			if likely := findMistake(data, pasteMistakes...); likely != nil {
				return nil, fmt.Errorf("%w; %w", likely, err)
			}
			return nil, err
		}
		if err := checkDecodes(&node); err != nil {
			return nil, errors.New(message.Cap(err.Error()))
		}
		value, err := kubernetesValue(node.Content[0])
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", node.Line, err)
		}
		if value != nil {
			documents = append(documents, document{root: node.Content[0], value: value})
		}
	}
}

// checkDecodes finds repeated keys, and aliases that expand without bound. The
// merge key may be repeated, as in Helm, so each goes by a name of its own meanwhile.
func checkDecodes(root *yaml.Node) error {
	merges := map[*yaml.Node]yaml.Node{}
	walk(root, func(n *yaml.Node) {
		if n.Tag == "!!merge" {
			merges[n] = *n
			n.SetString(fmt.Sprint("<<", len(merges)))
		}
	})
	err := root.Decode(new(any))
	for n, original := range merges {
		*n = original
	}
	return err
}

// mistake is damage that text takes on its way from a web page or an editor,
// and that a YAML parser does not name.
type mistake struct {
	pattern *regexp.Regexp
	text    string
}

var (
	// hiddenIndent parses, but makes a nested key a top-level one with an odd name.
	hiddenIndent  = mistake{regexp.MustCompile(`(?m)^\x{a0}`), "is indented with no-break spaces: use plain ones"}
	pasteMistakes = []mistake{
		{regexp.MustCompile("(?m)^```"), "is a Markdown fence: remove it"},
		{regexp.MustCompile(`(?m)^\t`), "is indented with a tab: use spaces"},
		{regexp.MustCompile(`:\x{a0}`), "has a no-break space after the colon: use a plain one"},
	}
)

func findMistake(data []byte, mistakes ...mistake) error {
	for _, m := range mistakes {
		if at := m.pattern.FindIndex(data); at != nil {
			return fmt.Errorf("line %d %s", 1+bytes.Count(data[:at[0]], []byte("\n")), m.text)
		}
	}
	return nil
}

// kubernetesValue reads a node by the rules of YAML 1.1, where "yes" is true.
func kubernetesValue(root *yaml.Node) (any, error) {
	// Quoted strings are the only ones that every encoder writes back faithfully.
	walk(root, func(n *yaml.Node) {
		n.HeadComment, n.LineComment, n.FootComment = "", "", ""
		if n.Kind != yaml.ScalarNode {
			n.Style &^= yaml.FlowStyle
		} else if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle|yaml.SingleQuotedStyle) != 0 || strings.Contains(n.Value, "\n") {
			n.Style = n.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
		}
	})
	text, err := yaml.Marshal(root)
	if err != nil {
		return nil, err
	}
	data, err := k8syaml.YAMLToJSON(text)
	if err != nil {
		return nil, err
	}
	var value any
	err = k8sjson.Unmarshal(data, &value)
	return value, err
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}
