package importer

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

const versionLabel = "app.kubernetes.io/version"

// versionInName takes only the usual words for a prerelease: in hello-1.2.0-arm64
// the rest is likelier to be something else.
var versionInName = regexp.MustCompile(`(?:^|-)v?(\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)[.\d]*)?)$`)

// versionHints returns the distinct versions that configs declare for
// themselves. Only if there is none do images count, since sidecars have
// versions of their own; a tag that is no version then leaves room for doubt.
func versionHints(configs []*unstructured.Unstructured) []string {
	var declared, tags []string
	for _, config := range configs {
		declared = append(declared, config.GetLabels()[versionLabel])
		if match := versionInName.FindStringSubmatch(config.GetName()); match != nil {
			declared = append(declared, match[1])
		}
		walk(config.Object["spec"], func(fields map[string]any) {
			if value, ok := fields["value"].(string); ok && fields["name"] == v1alpha1.VersionVariable {
				declared = append(declared, value)
			}
			if image, ok := fields["image"].(string); ok {
				tags = append(tags, tagOf(image))
			}
		})
	}
	if versions, _ := versionsAmong(declared); len(versions) > 0 {
		return versions
	}
	if versions, all := versionsAmong(tags); all || len(versions) > 1 {
		return versions
	}
	return nil
}

// versionsAmong returns the distinct versions in texts, and whether each text is one.
func versionsAmong(texts []string) (versions []string, all bool) {
	for _, text := range texts {
		if v, err := version.Parse(text); err == nil {
			versions = append(versions, string(v))
		}
	}
	all = len(versions) == len(texts)
	slices.Sort(versions)
	return slices.Compact(versions), all
}

// tagOf returns an image's tag, or "".
func tagOf(image string) string {
	name, _, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	return tag
}

// walk visits every object within a JSON value.
func walk(value any, visit func(map[string]any)) {
	switch value := value.(type) {
	case map[string]any:
		visit(value)
		for _, field := range value {
			walk(field, visit)
		}
	case []any:
		for _, item := range value {
			walk(item, visit)
		}
	}
}
