package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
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
func (s *spoke) newerCRDs(ctx context.Context, addOn string, r record.Record, installed *delivery.Installed) (problem string, atRisk bool) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	current := installed.Objects
	if r.LastGood != nil {
		current = slices.Concat(current, r.LastGood.Bundled)
	}
	for _, o := range r.Protected {
		if !o.IsCRD() || installed.Version == "" {
			continue
		}
		crd, err := s.readCRD(ctx, o)
		if err != nil {
			atRisk = atRisk || !apierrors.IsNotFound(err)
			continue
		}
		by, from, _ := delivery.AppliedBy(crd)
		if by != addOn || !version.Lower(installed.Version, from) || crd.Spec.Conversion == nil || crd.Spec.Conversion.Webhook == nil {
			continue
		}
		atRisk = true
		if cause := s.conversionFault(ctx, crd, slices.Contains(current, o)); cause != "" {
			return fmt.Sprintf("%s has the schema of %s, and cannot be used: %s. Go forward to %s or later, or mend the CRD by hand", o, from, cause, from), true
		}
	}
	return "", atRisk
}

func (s *spoke) readCRD(ctx context.Context, o kubeobj.Ref) (*apiextensionsv1.CustomResourceDefinition, error) {
	live, crd := &unstructured.Unstructured{}, &apiextensionsv1.CustomResourceDefinition{}
	live.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(o.Kind))
	if err := s.client.Get(ctx, client.ObjectKey{Name: o.Name}, live); err != nil {
		return nil, err
	}
	return crd, runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, crd)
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
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: v.Name, Kind: crd.Spec.Names.ListKind})
		if err := s.client.List(ctx, list, client.Limit(1)); err != nil && strings.Contains(err.Error(), "conversion webhook") {
			return "its conversion webhook fails for " + v.Name
		}
	}
	return ""
}
