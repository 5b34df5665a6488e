package advice

import (
	"maps"
	"slices"

	"github.com/pinion-fleet/pinion/internal/message"
)

// Shared has the clusters of which each text is true, so that a large fleet gets each text once.
type Shared map[string][]string

// Add notes a text about a cluster, unless it is empty.
func (s Shared) Add(cluster, text string) {
	if text != "" {
		s[text] = append(s[text], cluster)
	}
}

// Lines returns each text after its clusters, in order of text.
func (s Shared) Lines() (lines []string) {
	for _, text := range slices.Sorted(maps.Keys(s)) {
		lines = append(lines, message.List(s[text], maxNamed)+": "+text)
	}
	return lines
}
