package chart

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// ParseValues reads a values file as Helm does, merging its documents in order.
func ParseValues(data []byte) (values.Values, error) {
	documents, err := readDocuments(data)
	if err != nil {
		return nil, err
	}
	var merged values.Values
	for _, d := range documents {
		tree, ok := d.value.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("line %d: values must be a map, such as \"replicas: 2\"", d.root.Line)
		}
		if err := cmp.Or(checkVersionsQuoted(d.root), checkNumbersFit(d.root)); err != nil {
			return nil, err
		}
		merged = values.Merge(merged, tree)
	}
	return merged, nil
}

var versionKey = regexp.MustCompile(`(^tag|Tag|^version|Version)$`)

// checkVersionsQuoted refuses "tag: 1.10", which would silently run 1.1.
func checkVersionsQuoted(root *yaml.Node) error {
	for n := range yamlfile.All(root) {
		if n.Kind != yaml.MappingNode {
			continue
		}
		for pair := range slices.Chunk(n.Content, 2) {
			key, value := pair[0], pair[1]
			if value.Tag != "!!float" || !versionKey.MatchString(key.Value) {
				continue
			}
			number, err := strconv.ParseFloat(value.Value, 64)
			if read := fmt.Sprint(number); err == nil && read != value.Value {
				return fmt.Errorf("line %d: %s: %s would be read as the number %s: write %q", value.Line, key.Value, value.Value, read, value.Value)
			}
		}
	}
	return nil
}

var wholeNumber = regexp.MustCompile(`^[-+]?[1-9][0-9]*$`)

// checkNumbersFit refuses a whole number of more than 64 bits, which would be rounded.
func checkNumbersFit(root *yaml.Node) error {
	for n := range yamlfile.All(root) {
		if (n.Tag != "!!int" && n.Tag != "!!float") || !wholeNumber.MatchString(n.Value) {
			continue
		}
		if _, err := strconv.ParseInt(n.Value, 10, 64); errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("line %d has a number that is too large to keep exactly: put it in quotes", n.Line)
		}
	}
	return nil
}
