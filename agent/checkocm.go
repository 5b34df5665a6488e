package agent

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/configs"
	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/preflight"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/values"
)

// isCheckable reports whether an order has what the checks need: a chart, or the hub's word on what OCM will render.
func isCheckable(order *v1alpha1.AddOnOrderSpec) bool {
	return order.Site().Delivery == v1alpha1.DeliveryHelm || order.Manifests != nil
}

// planByOCM is plan for an order that has manifests.
func (a *addOn) planByOCM(ctx context.Context, order *v1alpha1.AddOnOrderSpec) (*delivery.Plan, error) {
	manifests := order.Manifests
	if manifests.Unknown != "" || manifests.Unusable != "" {
		return &delivery.Plan{ByOCM: true, Unknown: manifests.Unknown, Unusable: manifests.Unusable}, nil
	}
	content, err := a.keys.Open(ctx, "with the add-on's manifests", manifests.Sealed)
	if err != nil {
		return nil, err
	}
	preview, err := ocmconfig.DecodePreview(content)
	if err != nil {
		return nil, err
	}
	a.learnPreview(order, preview)
	return configs.Plan(ctx, a.client, preview)
}

// learnPreview hides the content of a template's Secrets. Nothing marks a template's other
// secrets as valuesFrom does a chart's, so it also hides whatever looks like one.
func (a *addOn) learnPreview(order *v1alpha1.AddOnOrderSpec, preview ocmconfig.Preview) {
	objects := slices.Concat(preview.Changed, preview.Unchanged, preview.Replaced)
	a.secrets.AllowNames(string(order.Version), string(order.From))
	a.secrets.Hide(preview.Secrets...)
	a.learnRendered(objects)
	for _, o := range objects {
		if name := kubeobj.RefOf(o); !name.IsCRD() && !name.IsSecret() {
			a.secrets.Hide(values.Values(o.Object).SecretLookingTexts()...)
		}
	}
}

// learnDelivered hides the content of the Secrets that OCM has delivered, which a pod may quote as it crashes.
func (a *addOn) learnDelivered(ctx context.Context, objects []kubeobj.Ref) error {
	for _, name := range objects {
		if !name.IsSecret() || name.Namespace == "" {
			continue
		}
		secret, err := kubeobj.Get(ctx, a.client, name)
		// A Secret that can never be read, such as one with a malformed name, must not keep its version from being rolled back.
		if err != nil && !kubeobj.IsAboutObject(err) {
			return err
		}
		if secret != nil {
			a.learnSecrets([]*unstructured.Unstructured{secret}, sortedNames(objects))
		}
	}
	return nil
}

// changesByOCM is changes for a plan of planByOCM. An object's twin is the object without its secrets.
func (a *addOn) changesByOCM(plan *delivery.Plan) string {
	twinsOf := func(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
		return preflight.RedactedTwins(objects, a.secrets.Text)
	}
	return preflight.Changes(plan, delivery.Twins{Next: twinsOf(plan.Objects()), Installed: twinsOf(plan.Installed)}, a.secrets.Text)
}
