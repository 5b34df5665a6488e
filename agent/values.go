package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/values"
)

// errValuesUnavailable marks values that a person has yet to provide or correct.
var errValuesUnavailable = errors.New("valuesFrom")

// resolveValues merges over an order's values its sealed Secrets, the pin's own values again, and the Secrets that it names on the cluster.
func (a *addOn) resolveValues(ctx context.Context, order *v1alpha1.AddOnOrderSpec) (values.Values, error) {
	if order.Action != v1alpha1.ActionApply || order.Site().Delivery != v1alpha1.DeliveryHelm {
		return nil, nil
	}
	merged, err := values.FromRaw(order.Helm.Values)
	if err != nil {
		return nil, err
	}
	layers, errLayers := a.openValues(ctx, order)
	own, errOwn := values.FromRaw(order.ValuesOverSecrets)
	if err := cmp.Or(errLayers, errOwn); err != nil {
		return nil, err
	}
	for _, layer := range append(layers, own) {
		merged = values.Merge(merged, layer)
	}
	a.learnPullSecrets(ctx, order)
	for _, from := range order.ValuesFrom {
		var secret corev1.Secret
		key := client.ObjectKey{Namespace: a.namespace, Name: from.Name}
		if err := a.client.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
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
	a.learnOrder(order, merged)
	return merged, nil
}
