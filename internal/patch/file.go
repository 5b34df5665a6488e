package patch

import (
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

var errNoList = errors.New("it must hold one list, as under patches in a kustomization, in which each entry has a patch and may have a target")

// ParseFile reads and checks a list of patches, which may be under the key patches.
func ParseFile(data []byte) (v1alpha1.Patches, error) {
	file, err := yamlfile.Decode(data)
	if err != nil {
		return nil, err
	}
	if len(file.Documents) != 1 {
		return nil, errNoList
	}
	for first, repeated := range yamlfile.RepeatedKeys(file.Documents[0]) {
		return nil, fmt.Errorf("line %d repeats the key %q of line %d. Start each entry with a dash", repeated.Line, first.Value, first.Line)
	}
	content, err := yamlfile.Value(file.Documents[0])
	if err != nil {
		return nil, err
	}
	// The rest of a kustomization would be lost without a word, so such a file is refused.
	if fields, _ := content.(map[string]any); len(fields) == 1 {
		content = fields["patches"]
	}
	entries, isList := content.([]any)
	if !isList {
		return nil, errNoList
	}
	path, patches := field.NewPath("patches"), make(v1alpha1.Patches, len(entries))
	for i, entry := range entries {
		fields, _ := entry.(map[string]any)
		if _, isText := fields["patch"].(string); !isText {
			return nil, fmt.Errorf("%s has no patch as text. Write patch: | with the patch indented below it; a path is not followed", path.Index(i))
		}
		text, _ := json.Marshal(entry) // it was decoded from JSON
		if err := yaml.UnmarshalStrict(text, &patches[i]); err != nil {
			return nil, fmt.Errorf("%s may have only patch and target, with the fields that 'kubectl explain addonpin.spec.patches.target' lists: %w", path.Index(i), err)
		}
	}
	return patches, Check(patches, path).ToAggregate()
}
