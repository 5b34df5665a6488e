package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
)

// valuesEdit is what pinion pin was asked to do to a pin's values, in the order in which it does so.
type valuesEdit struct {
	reset          bool
	unset          []string
	files          values.Values
	set, setString []string
	notSecret      []string
	// secret is nil without --secrets-to.
	secret *valuesSecret
}

// apply edits a pin's values, and returns remarks for the summary.
func (e valuesEdit) apply(pin *v1alpha1.AddOnPin) (remarks []string, err error) {
	declareNotSecret(&pin.ObjectMeta, e.notSecret)
	had, err := values.FromRaw(pin.Spec.Values)
	if err != nil && !e.reset {
		return nil, fmt.Errorf("the pin's own %w: drop them with --reset-values", err)
	}
	whole := had
	if e.secret != nil {
		onCluster, err := e.secret.read(pin)
		if err != nil && !e.reset {
			return nil, err
		}
		whole = values.Merge(had, onCluster)
	}
	whole, remarks, err = e.edit(whole)
	if err != nil {
		return nil, err
	}

	rest := whole
	switch i := valuesSecretIndex(pin); {
	case e.secret != nil:
		var secrets values.Values
		paths := whole.Secrets(pin.Annotations)
		secrets, rest = values.Split(whole, paths)
		remarks = append(remarks, e.secret.plan(pin, secrets, paths))
		if shown := had.Secrets(pin.Annotations); len(shown) > 0 {
			remarks = append(remarks, "the hub has held "+message.List(shown, maxNamed)+", so replace what must stay secret")
		}
	case i >= 0 && e.changesValues():
		remarks = append(remarks, fmt.Sprintf("the values in the Secret %s stay, and win: to change those, give --secrets-to", pin.Spec.ValuesFrom[i].Name))
	}
	if err := refuseSecrets(rest.NewSecrets(had, pin.Annotations), "pin", "Give --secrets-to with the cluster's kubeconfig context, to keep them in a Secret there"); err != nil {
		return nil, err
	}
	if raw := rest.Raw(); !policy.SameValues(raw, pin.Spec.Values) {
		pin.Spec.Values = raw
	}
	return remarks, values.Check(pin.Spec.Values)
}

func (e valuesEdit) changesValues() bool {
	return e.reset || len(e.unset)+len(e.files)+len(e.set)+len(e.setString) > 0
}

func (e valuesEdit) edit(base values.Values) (edited values.Values, remarks []string, err error) {
	if e.reset {
		base = nil
	}
	for _, typed := range e.unset {
		path := v1alpha1.ValuePath(strings.TrimSpace(typed))
		switch _, found := base.At(path); {
		case found:
			base = base.Without(path)
		case slices.Contains(values.Keys(path), "") || strings.ContainsAny(typed, "=["):
			return nil, nil, errors.New("--unset takes the path of a key or of a whole list, such as image.tag, with no value or index")
		default:
			// That is no error, so that the command can be repeated.
			remarks = append(remarks, fmt.Sprintf("it has no value %s to unset", path))
		}
	}
	// strvals writes into nested maps, which must not be those of e.files.
	merged := runtime.DeepCopyJSON(values.Merge(base, e.files))
	for _, assignment := range e.set {
		if err := strvals.ParseInto(assignment, merged); err != nil {
			return nil, nil, fmt.Errorf("--set: %w: write key=value, such as image.tag=1.2.3", err)
		}
	}
	for _, assignment := range e.setString {
		if err := strvals.ParseIntoString(assignment, merged); err != nil {
			return nil, nil, fmt.Errorf("--set-string: %w: write key=value, such as image.tag=123", err)
		}
	}
	return merged, remarks, nil
}
