package chart

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/internal/values"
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
func checkVersionsQuoted(root *yaml.Node) (err error) {
	walk(root, func(n *yaml.Node) {
		for i := 0; err == nil && n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			key, value := n.Content[i], n.Content[i+1]
			if value.Tag != "!!float" || !versionKey.MatchString(key.Value) {
				continue
			}
			number, parseErr := strconv.ParseFloat(value.Value, 64)
			if read := fmt.Sprint(number); parseErr == nil && read != value.Value {
				err = fmt.Errorf("line %d: %s: %s would be read as the number %s: write %q", value.Line, key.Value, value.Value, read, value.Value)
			}
		}
	})
	return err
}

var wholeNumber = regexp.MustCompile(`^[-+]?[1-9][0-9]*$`)

// checkNumbersFit refuses a whole number of more than 64 bits, which would be rounded.
func checkNumbersFit(root *yaml.Node) (err error) {
	walk(root, func(n *yaml.Node) {
		if err != nil || (n.Tag != "!!int" && n.Tag != "!!float") || !wholeNumber.MatchString(n.Value) {
			return
		}
		if _, parseErr := strconv.ParseInt(n.Value, 10, 64); errors.Is(parseErr, strconv.ErrRange) {
			err = fmt.Errorf("line %d has a number that is too large to keep exactly: put it in quotes", n.Line)
		}
	})
	return err
}
