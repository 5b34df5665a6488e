package request

import (
	"bytes"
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

const (
	// ValuesSecretInfix follows the add-on's name in the name of a [ValuesSecret].
	ValuesSecretInfix = ".secret-values."
	// ValuesSecretKey is the key under which a [ValuesSecret] has the values.
	ValuesSecretKey = "values.yaml"
)

// ValuesEdit is a change of a pin's values. Its parts apply in the order of the fields.
type ValuesEdit struct {
	Reset bool
	Unset []string
	Files values.Values
	// Set and SetString are assignments, as Helm's flags of those names take them.
	Set, SetString []string
	// NotSecret are the paths of values that only look secret.
	NotSecret []string
	// Secret takes the values that look secret. If it is nil, new ones are refused.
	Secret *ValuesSecret
}

// ValuesSecret is the Secret that keeps the secret part of one pin's values on its cluster.
//
// New content goes into a new Secret. The pin's valuesFrom then changes, which makes
// a request, and a rollback still finds the old content.
type ValuesSecret struct {
	// Namespace is the agent's.
	Namespace string
	// Current is the content of the Secret that [ValuesSecretName] names, if there is one.
	Current values.Values
	// NewName is the name for a new Secret, should one be needed.
	NewName string
}

// apply edits a pin's values. It returns remarks for the summary, and the content of a new Secret, if one is needed.
func (e ValuesEdit) apply(pin *v1alpha1.AddOnPin) (remarks []string, newSecret values.Values, err error) {
	values.DeclareNotSecret(&pin.ObjectMeta, e.NotSecret)
	stored, err := values.FromRaw(pin.Spec.Values)
	if err != nil && !e.Reset {
		return nil, nil, fmt.Errorf("the pin's own %w: drop them with --reset-values", err)
	}
	base := stored
	if e.Secret != nil {
		base = values.Merge(stored, e.Secret.Current)
	}
	edited, remarks, err := e.edit(base)
	if err != nil {
		return nil, nil, err
	}
	switch name := ValuesSecretName(pin); {
	case e.Secret != nil:
		paths := edited.Secrets(pin.Annotations)
		var secrets values.Values
		secrets, edited = values.Split(edited, paths)
		newSecret = e.Secret.refer(pin, secrets)
		remarks = append(remarks, e.Secret.remarks(pin, paths, stored)...)
	case name != "" && e.ChangesValues():
		remarks = append(remarks, fmt.Sprintf("the values in the Secret %s stay, and win: to change those, give --secrets-to", name))
	}
	if err := values.RefuseSecrets(edited.NewSecrets(stored, pin.Annotations), "pin", "Give --secrets-to with the cluster's kubeconfig context, to keep them in a Secret there"); err != nil {
		return nil, nil, err
	}
	if raw := edited.Raw(); !policy.SameValues(raw, pin.Spec.Values) {
		pin.Spec.Values = raw
	}
	return remarks, newSecret, values.Check(pin.Spec.Values)
}

// ChangesValues reports whether the edit asks for anything.
func (e ValuesEdit) ChangesValues() bool {
	return e.Reset || len(e.Unset)+len(e.Files)+len(e.Set)+len(e.SetString) > 0
}

func (e ValuesEdit) edit(base values.Values) (edited values.Values, remarks []string, err error) {
	if e.Reset {
		base = nil
	}
	for _, typed := range e.Unset {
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
	// strvals writes into nested maps, which must not be those of e.Files.
	merged := runtime.DeepCopyJSON(values.Merge(base, e.Files))
	for _, assignment := range e.Set {
		if err := strvals.ParseInto(assignment, merged); err != nil {
			return nil, nil, fmt.Errorf("--set: %w: write key=value, such as image.tag=1.2.3", err)
		}
	}
	for _, assignment := range e.SetString {
		if err := strvals.ParseIntoString(assignment, merged); err != nil {
			return nil, nil, fmt.Errorf("--set-string: %w: write key=value, such as image.tag=123", err)
		}
	}
	return merged, remarks, nil
}

// ValuesSecretName returns the name of a pin's [ValuesSecret], or "" if it has none.
func ValuesSecretName(pin *v1alpha1.AddOnPin) string {
	if i := valuesSecretIndex(pin); i >= 0 {
		return pin.Spec.ValuesFrom[i].Name
	}
	return ""
}

func valuesSecretIndex(pin *v1alpha1.AddOnPin) int {
	return slices.IndexFunc(pin.Spec.ValuesFrom, func(from v1alpha1.ValuesReference) bool {
		return strings.HasPrefix(from.Name, pin.Name+ValuesSecretInfix)
	})
}

// refer makes a pin's valuesFrom name a Secret that holds secrets, or none if there are none.
// It returns them if that Secret has yet to be made.
func (s *ValuesSecret) refer(pin *v1alpha1.AddOnPin, secrets values.Values) (newSecret values.Values) {
	switch i := valuesSecretIndex(pin); {
	case len(secrets) == 0 && i >= 0:
		pin.Spec.ValuesFrom = slices.Delete(pin.Spec.ValuesFrom, i, i+1)
		return nil
	case len(secrets) == 0, bytes.Equal(secrets.JSON(), s.Current.JSON()):
		return nil
	case i >= 0:
		pin.Spec.ValuesFrom[i].Name = s.NewName
	default:
		// It goes first, so that the pin's other Secrets win over it as they did over the pin's own values.
		pin.Spec.ValuesFrom = slices.Insert(pin.Spec.ValuesFrom, 0, v1alpha1.ValuesReference{SecretReference: v1alpha1.SecretReference{Name: s.NewName}, Key: ValuesSecretKey})
	}
	return secrets
}

// remarks says where the values at paths are now, and which secrets the hub had stored before.
func (s *ValuesSecret) remarks(pin *v1alpha1.AddOnPin, paths []string, stored values.Values) []string {
	remarks := []string{"no value looks secret"}
	if name := ValuesSecretName(pin); name != "" {
		remarks[0] = fmt.Sprintf("the Secret %s/%s on the cluster keeps %s", s.Namespace, name, message.List(paths, maxNamed))
	}
	if exposed := stored.Secrets(pin.Annotations); len(exposed) > 0 {
		remarks = append(remarks, "the hub has held "+message.List(exposed, maxNamed)+", so replace what must stay secret")
	}
	return remarks
}
