package export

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

func plainText(text string) bool { return wordLike.MatchString(text) && !needsQuotes.MatchString(text) }

// RenderYAML writes decoded JSON with sorted keys. It quotes all text but plain
// words, so that kubectl, kustomize and Helm read the same types back.
func RenderYAML(object map[string]any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(yamlNode(object)), encoder.Close())
	return text.Bytes(), err
}

func yamlNode(value any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, yamlNode(key), yamlNode(value[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, yamlNode(item))
		}
	case string:
		node.Value = value
		if blockLike.MatchString(value) && !strings.HasSuffix(value, "\n\n") {
			node.Style = yaml.LiteralStyle
		} else if !plainText(value) {
			node.Style = yaml.DoubleQuotedStyle
		}
	default:
		literal, _ := json.Marshal(value) // a number, a boolean or null, which came from JSON
		node.Value = string(literal)
	}
	return node
}
