package chart

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// document is one YAML document that is not empty.
type document struct {
	root *yaml.Node
	// value is the document as Kubernetes and Helm read it.
	value any
}

// readDocuments reads a YAML or JSON file. It refuses a repeated key, of which Helm would keep only the last.
func readDocuments(data []byte) ([]document, error) {
	file, err := yamlfile.Decode(data)
	if err != nil {
		return nil, err
	}
	var documents []document
	for _, root := range file.Documents {
		for first, repeated := range yamlfile.RepeatedKeys(root) {
			return nil, fmt.Errorf("line %d: mapping key %.100q already defined at line %d: remove one", repeated.Line, repeated.Value, first.Line)
		}
		value, err := yamlfile.Value(root)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document{root: root, value: value})
	}
	return documents, nil
}
