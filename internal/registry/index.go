package registry

import (
	"bytes"
	"encoding/json"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// entriesIn returns what an index.yaml lists for a chart. It reports false if that is no index.
func entriesIn(data []byte, chart string) (entries []indexEntry, ok bool) {
	read := func(decode func([]byte, any) error, data []byte) bool {
		var index struct {
			Entries map[string][]indexEntry `json:"entries" yaml:"entries"`
		}
		err := decode(data, &index)
		entries = index.Entries[chart]
		return err == nil && index.Entries != nil
	}
	if json.Valid(data) {
		ok = read(json.Unmarshal, data)
	} else {
		// The whole is needed only if the chart has an alias of something in another.
		ok = read(yaml.Unmarshal, withoutOtherCharts(data, chart)) || read(yaml.Unmarshal, data)
	}
	return entries, ok
}

var chartHeading = regexp.MustCompile(`^([\w.-]+):\s*$`)

// withoutOtherCharts leaves out the other charts' versions, where indentation shows them, as it does in
// an index that Helm wrote. Parsed YAML takes many times its size, and an index can have thousands of charts.
func withoutOtherCharts(index []byte, chart string) (kept []byte) {
	var (
		inEntries, other bool
		// indent is that of the charts' names, or zero before the first.
		indent int
	)
	for line := range bytes.Lines(index) {
		text := bytes.TrimLeft(line, " ")
		switch depth := len(line) - len(text); {
		case len(bytes.TrimSpace(text)) == 0 || text[0] == '#':
		case depth == 0:
			inEntries, other, indent = string(bytes.TrimSpace(text)) == "entries:", false, 0
		case indent == 0 && text[0] == '{':
			inEntries = false
		case inEntries && (indent == 0 || (depth == indent && text[0] != '-')):
			heading, first := chartHeading.FindSubmatch(text), indent == 0
			indent, other = depth, heading != nil && string(heading[1]) != chart
			if first && other {
				kept = append(kept, line...) // so that entries is not left empty
			}
		}
		if !other {
			kept = append(kept, line...)
		}
	}
	return kept
}
