package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pinion-fleet/pinion/agent/helm"
	"github.com/pinion-fleet/pinion/agent/keyring"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/values"
)

// This file opens the Secrets that the hub has sealed into an order. What it
// opens stays in memory: the record keeps the order as it came.

// openValues returns the values of an order's Secrets, each a layer, in order.
func (a *addOn) openValues(ctx context.Context, order *v1alpha1.AddOnOrderSpec) (layers []values.Values, err error) {
	for _, secret := range order.Secrets {
		content, err := a.keys.Open(ctx, secret.Name, secret.Sealed)
		if err != nil {
			return nil, err
		}
		layer, err := chart.ParseValues(content)
		if err != nil {
			// The parser's own words could quote the Secret.
			return nil, &keyring.UnavailableError{Refusal: policy.Refuse(v1alpha1.ReasonSecretUnusable,
				"%s in the hub's Secret %s is not a valid values file. Correct it, and roll the profile out again", secret.Key, secret.Name)}
		}
		a.secrets.Hide(layer.Scalars()...)
		layers = append(layers, layer)
	}
	return layers, nil
}

// learnPullSecrets hides an order's pull Secrets. One that cannot be opened cannot be quoted either.
func (a *addOn) learnPullSecrets(ctx context.Context, order *v1alpha1.AddOnOrderSpec) {
	for _, source := range order.PullSources() {
		if source.DistributesSecret() {
			entries, _ := openPullSecret(ctx, a.keys, order, source)
			a.secrets.Hide(entries.Secrets()...)
		}
	}
}

func openPullSecret(ctx context.Context, keys *keyring.Keyring, order *v1alpha1.AddOnOrderSpec, source v1alpha1.ChartSource) (entries registry.PullEntries, err error) {
	name := source.SecretRef.Name
	content, err := keys.Open(ctx, name, order.SealedLogin(source))
	if err == nil && json.Unmarshal(content, &entries) != nil {
		return nil, fmt.Errorf("the hub has sent the Secret %s in a form that this agent cannot read", name)
	}
	return entries, err
}

// pullCredentials finds the credentials for a source or a mirror: in the order if the hub distributes them, and otherwise on the cluster.
func pullCredentials(keys *keyring.Keyring, local registry.Secrets) helm.Credentials {
	return func(ctx context.Context, order *v1alpha1.AddOnOrderSpec, source v1alpha1.ChartSource) (registry.Credentials, error) {
		if !source.DistributesSecret() {
			return local.Credentials(ctx, source.SecretRef)
		}
		entries, err := openPullSecret(ctx, keys, order, source)
		if err != nil {
			return registry.Credentials{}, err
		}
		return entries.Credentials()
	}
}

// copySeals gives a running step what the hub has sealed since it began, to a new key or from a rotated pull Secret.
// A later request's order serves too, as far as it has the same Secrets. What the hub cannot seal now stays as it was.
func copySeals(running, latest *v1alpha1.AddOnOrderSpec) {
	running.Secrets = slices.Clone(running.Secrets) // copies of a record share these
	for i := range running.Secrets {
		if sealed := latest.SealedCopy(running.Secrets[i].Copy); sealedData(sealed) != nil {
			running.Secrets[i].Sealed = sealed
		}
	}
	if running.NeedsPullSecret() && latest.NeedsPullSecret() && running.Helm.SameLogin(latest.Helm.ChartSource) && sealedData(latest.PullSecret) != nil {
		running.PullSecret = latest.PullSecret
	}
}

// copyMirrors gives a running step the mirrors that its chart has now. A later request's order serves too, if its chart has the same address.
func copyMirrors(running, latest *v1alpha1.AddOnOrderSpec) {
	if !running.PullsChart() || !latest.PullsChart() || running.Helm.Repository != latest.Helm.Repository || running.Helm.Chart != latest.Helm.Chart {
		return
	}
	mirrors := slices.Clone(latest.Mirrors)
	for i, mirror := range mirrors {
		if had := running.SealedLogin(mirror.Source()); mirror.Source().DistributesSecret() && sealedData(mirror.PullSecret) == nil && sealedData(had) != nil {
			mirrors[i].PullSecret = had
		}
	}
	running.Mirrors = mirrors
}

// sealedData is nil for what is absent or has a problem.
func sealedData(sealed *v1alpha1.Sealed) []byte {
	if sealed == nil {
		return nil
	}
	return sealed.Data
}
