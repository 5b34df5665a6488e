package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	wordLike = regexp.MustCompile(`^[A-Za-z]([\w ./:@-]*[\w./])?$`)
	// needsQuotes matches versions, and what YAML 1.1 or 1.2 reads as other than text.
	needsQuotes = regexp.MustCompile(`^v\d+\.|: |^(?i:y|n|yes|no|on|off|true|false|null)$`)
	blockLike   = regexp.MustCompile(`^[!-~][ -~]*\n[ -~\n]*$`)
)

// IsPlain reports whether text may be written without quotes.
func IsPlain(text string) bool { return wordLike.MatchString(text) && !needsQuotes.MatchString(text) }

func readableStyle(text string) yaml.Style {
	switch {
	case blockLike.MatchString(text) && !strings.HasSuffix(text, "\n\n"):
		return yaml.LiteralStyle
	case !IsPlain(text):
		return yaml.DoubleQuotedStyle
	}
	return 0
}

// Render writes decoded JSON with sorted keys. It quotes all text but plain
// words, so that kubectl, kustomize and Helm read the same types back.
func Render(object map[string]any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(NodeOf(object, readableStyle)), encoder.Close())
	return text.Bytes(), err
}

// NodeOf returns decoded JSON as a node with sorted keys, in which each string has the style that styleOf gives it.
func NodeOf(value any, styleOf func(text string) yaml.Style) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, NodeOf(key, styleOf), NodeOf(value[key], styleOf))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, NodeOf(item, styleOf))
		}
	case string:
		node.Value, node.Style = value, styleOf(value)
	default:
		literal, _ := json.Marshal(value) // a number, a boolean or null, which came from JSON
		node.Value = string(literal)
	}
	return node
}
