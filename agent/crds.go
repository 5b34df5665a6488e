package agent

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/internal/version"
)

// newerCRDs looks at the CRDs that a later version left behind, since a CRD is
// never downgraded. One that converts through a webhook of that version may be
// unusable without it, which problem then describes. atRisk is true if the answer
// can change without another step.
func (a *addOn) newerCRDs(ctx context.Context, r record.Record, installed *delivery.Installed) (problem string, atRisk bool) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	current := installed.Objects
	if r.LastGood != nil {
		current = slices.Concat(current, r.LastGood.Bundled)
	}
	for _, o := range r.Protected {
		if !o.IsCRD() || installed.Version == "" {
			continue
		}
		live, err := kubeobj.Get(ctx, a.client, o)
		crd := kubeobj.AsCRD(live)
		if crd == nil {
			atRisk = atRisk || err != nil
			continue
		}
		by, from, _ := delivery.AppliedBy(crd)
		if by != a.name || !version.Lower(installed.Version, from) || crd.Spec.Conversion == nil || crd.Spec.Conversion.Webhook == nil {
			continue
		}
		atRisk = true
		if cause := a.conversionFault(ctx, crd, slices.Contains(current, o)); cause != "" {
			return fmt.Sprintf("%s has the schema of %s, and cannot be used: %s. Go forward to %s or later, or mend the CRD by hand", o, from, cause, from), true
		}
	}
	return "", atRisk
}

// conversionFault says why a CRD's objects cannot be converted, if that is known.
// A CRD that the installed version does not use is only at fault once it has objects.
func (s *spoke) conversionFault(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, used bool) string {
	if config := crd.Spec.Conversion.Webhook.ClientConfig; used && len(crd.Spec.Versions) > 1 && config != nil && config.Service != nil {
		key := client.ObjectKey{Namespace: config.Service.Namespace, Name: config.Service.Name}
		if apierrors.IsNotFound(s.client.Get(ctx, key, &corev1.Service{})) {
			return fmt.Sprintf("its conversion webhook, the Service %s, does not exist", key)
		}
	}
	for _, v := range crd.Spec.Versions {
		if !v.Served {
			continue
		}
		list := kubeobj.EmptyList(schema.GroupVersionKind{Group: crd.Spec.Group, Version: v.Name, Kind: crd.Spec.Names.Kind})
		if kubeobj.IsConversionDown(s.client.List(ctx, list, client.Limit(1))) {
			return "its conversion webhook fails for " + v.Name
		}
	}
	return ""
}
