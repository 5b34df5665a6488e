package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

// checkNoSecrets refuses an inventory that would put a secret-looking value into Git.
// Leaving the value out instead would remove it from the cluster at the next sync.
func (v inventory) checkNoSecrets() error {
	lines := slices.Concat(secretLines(v.pins), secretLines(v.releases), secretLines(v.catalogs))
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - maxNamed; more > 0 {
		lines = append(lines[:maxNamed], "and "+message.Count(more, "more object"))
	}
	return fmt.Errorf("these values look like secrets, so nothing was written:\n%s\n"+
		"Move a pin's to its cluster with pinion pin ADDON VERSION --cluster NAME --secrets-to CONTEXT. "+
		"A release cannot change: publish another version without them, and delete it. "+
		"List a value that is no secret in the object's annotation %s", strings.Join(lines, "\n"), v1alpha1.NotSecretAnnotation)
}

func secretLines[T any](items []stored[T]) (lines []string) {
	for _, item := range items {
		if _, paths := values.SecretsIn(item.raw); len(paths) > 0 {
			lines = append(lines, fmt.Sprintf("%s %s: %s", item.raw.GetKind(), item.name(), message.List(paths, maxNamed)))
		}
	}
	return lines
}
