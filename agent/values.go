package agent

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/values"
)

// errValuesUnavailable marks values that a person has yet to provide or mend.
var errValuesUnavailable = errors.New("valuesFrom")

// resolveValues merges the Secrets that an order names over its values.
func (s *spoke) resolveValues(ctx context.Context, order *v1alpha1.AddOnOrderSpec) (values.Values, error) {
	if order.Action != v1alpha1.ActionApply || order.Helm == nil {
		return nil, nil
	}
	merged, err := values.FromRaw(order.Helm.Values)
	if err != nil {
		return nil, err
	}
	for _, from := range order.ValuesFrom {
		var secret corev1.Secret
		key := client.ObjectKey{Namespace: s.namespace, Name: from.Name}
		if err := s.client.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("%w: the Secret %s does not exist on the cluster. Create it there", errValuesUnavailable, key)
		} else if err != nil {
			return nil, fmt.Errorf("read the Secret %s: %w", key, err)
		}
		data, ok := secret.Data[from.Key]
		if !ok {
			return nil, fmt.Errorf("%w: the Secret %s has no key %s. Add it, or name another key", errValuesUnavailable, key, from.Key)
		}
		over, err := chart.ParseValues(data)
		if err != nil {
			// The parser's own words could quote the Secret.
			return nil, fmt.Errorf("%w: %s in the Secret %s is not a valid values file. 'pinion pin --dry-run -f FILE' on a copy says why",
				errValuesUnavailable, from.Key, key)
		}
		merged = values.Merge(merged, over)
	}
	return merged, nil
}

// minSecretLength keeps values such as "1" and "yes" from blanking out whole messages.
const minSecretLength = 4

// secrets are the values that must not reach the hub or a log: all but those
// that the hub sent. Templates and API servers quote values in their errors.
type secrets map[string]struct{}

func (s secrets) add(order *v1alpha1.AddOnOrderSpec, all values.Values) {
	var public values.Values
	if order.Helm != nil {
		public, _ = values.FromRaw(order.Helm.Values) // what cannot be read is not public
	}
	known := public.Scalars()
	for _, text := range all.Scalars() {
		if len(text) < minSecretLength || slices.Contains(known, text) {
			continue
		}
		quoted := strconv.Quote(text)
		forms := append(strings.Split(text, "\n"), text, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(text)))
		for _, form := range forms {
			if form = strings.TrimSpace(form); len(form) >= minSecretLength {
				s[form] = struct{}{}
			}
		}
	}
}

func (s secrets) redact(text string) string { return s.redactor()(text) }

// redactor is redact for many texts.
func (s secrets) redactor() func(string) string {
	longestFirst := slices.SortedFunc(maps.Keys(s), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, secret := range longestFirst {
		pairs = append(pairs, secret, "[redacted]")
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string {
		return replacer.Replace(quotedPatch.ReplaceAllString(text, "${1}[redacted]"))
	}
}

// quotedPatch is how an API server refuses a patch that it cannot decode: by
// quoting all of it, with whatever a template has generated or looked up.
var quotedPatch = regexp.MustCompile(`(patch: Invalid value: )"(?:[^"\\]|\\.)*"`)
