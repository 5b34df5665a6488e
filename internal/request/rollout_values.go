package request

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

// ApplyToTarget makes a rollout's target do to each pin what the edit would do to one.
func (e ValuesEdit) ApplyToTarget(target *v1alpha1.RolloutTarget) error {
	given, _, err := e.edit(nil)
	if err != nil {
		return err
	}
	// A target can only replace a list. If the edit comes out otherwise for a pin that has one, it has an index.
	overLists, _, err := e.edit(longerLists(given))
	if err != nil {
		return err
	}
	if lists := values.Differing(given, overLists); len(lists) > 0 {
		return fmt.Errorf("a rollout cannot set one item of %s, since it replaces each pin's list as a whole: give the whole list with -f, or add --unset %s to start from an empty one",
			message.List(lists, maxNamed), lists[0])
	}
	var cleared metav1.ObjectMeta
	values.DeclareNotSecret(&cleared, e.NotSecret)
	if err := values.RefuseSecrets(given.Secrets(cleared.Annotations), "rollout or of its pins", "Keep them in a Secret on the hub that an AddOnProfile names in its secrets"); err != nil {
		return err
	}
	target.Values, target.Unset = given.Raw(), nil
	for _, typed := range e.Unset {
		if path := v1alpha1.ValuePath(strings.TrimSpace(typed)); !slices.Contains(target.Unset, path) {
			target.Unset = append(target.Unset, path)
		}
	}
	return values.Check(target.Values)
}

// longerLists returns values that have only the lists of v, each with one more item, and all items null.
func longerLists(v values.Values) values.Values {
	lists := values.Values{}
	for key, value := range v {
		switch value := value.(type) {
		case map[string]any:
			lists[key] = map[string]any(longerLists(value))
		case []any:
			lists[key] = make([]any, len(value)+1)
		}
	}
	return lists
}
