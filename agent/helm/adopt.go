package helm

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// This file is about releases that Flux or a person has made.

// storedElsewhere finds the history of a release that is not stored in its own namespace.
// Flux keeps it beside the HelmRelease, which with a targetNamespace is another.
func (d *Delivery) storedElsewhere(ctx context.Context, at v1alpha1.Location) (history, error) {
	all, err := d.listRevisions(ctx, releaseLabels(at.ReleaseName))
	if err != nil {
		return nil, err
	}
	seen := sets.New[string]()
	for _, e := range slices.Backward(all) {
		if seen.Has(e.namespace) {
			continue
		}
		seen.Insert(e.namespace)
		release, err := d.readRevision(e)
		if err != nil && kubeobj.IsTransient(err) {
			return nil, err
		}
		// A revision that cannot be decoded is taken to be of another release.
		if err == nil && release.Namespace == at.Namespace {
			return slices.DeleteFunc(all, func(other storedRevision) bool { return other.namespace != e.namespace }), nil
		}
	}
	return nil, nil
}

// movingAnnotation names, on the first revision to be copied, the namespace that the others are yet to leave.
const movingAnnotation = v1alpha1.GroupName + "/moving-from"

// moveToOwnNamespace returns a release's history, once it is in the release's own namespace.
// The helm command then finds it, and Flux finds nothing that it could uninstall.
// A move that was cut short goes on.
func (d *Delivery) moveToOwnNamespace(ctx context.Context, step delivery.Step) (history, error) {
	at := step.At
	h, err := d.historyFor(ctx, step)
	if err != nil || len(h) == 0 {
		return h, err
	}
	newest := h[len(h)-1]
	from := cmp.Or(newest.movingFrom, newest.namespace)
	if from == at.Namespace {
		return h, nil
	}
	if err := d.moveRevisions(ctx, at, from, newest.secret); err != nil {
		return nil, fmt.Errorf("move the history of the Helm release %s out of the namespace %s: %w", at, from, err)
	}
	return d.history(ctx, at)
}

func (d *Delivery) moveRevisions(ctx context.Context, at v1alpha1.Location, from, newest string) error {
	left, err := d.listRevisions(ctx, client.InNamespace(from), releaseLabels(at.ReleaseName))
	if err != nil {
		return err
	}
	for _, e := range slices.Backward(left) {
		var secret corev1.Secret
		if err := d.client.Get(ctx, client.ObjectKey{Namespace: from, Name: e.secret}, &secret); err != nil {
			return err
		}
		secret.ObjectMeta = metav1.ObjectMeta{Namespace: at.Namespace, Name: e.secret, Labels: secret.Labels}
		if e.secret == newest {
			secret.Annotations = map[string]string{movingAnnotation: from}
		}
		if err := d.client.Create(ctx, &secret); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if err := d.deleteRevisions(ctx, at, left); err != nil {
		return err
	}
	return d.client.Patch(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: at.Namespace, Name: newest}},
		client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}}`, movingAnnotation)))
}

// fluxLabel is on every object of a revision that Flux has made.
const fluxLabel = "helm.toolkit.fluxcd.io/name"

var fluxBuild = regexp.MustCompile(`\+[0-9a-f]{12}$`)

// chartVersion returns the version of a revision's chart as it was published.
// Flux adds the start of the digest to that of an OCIRepository, as in 6.7.1+6050660e14bb.
func chartVersion(revision *releasev1.Release) v1alpha1.Version {
	v := revision.Chart.Metadata.Version
	if fluxBuild.MatchString(v) && strings.Contains(revision.Manifest, fluxLabel) {
		v = fluxBuild.ReplaceAllString(v, "")
	}
	return v1alpha1.Version(v)
}

// similarInstallations describes what a person may have meant to adopt, when there is nothing
// at the pin's location: the same chart's other releases, and workloads of the same names.
func (s *session) similarInstallations(chart string, objects []*unstructured.Unstructured) (found []string, err error) {
	deployed, err := s.delivery.listRevisions(s.ctx, client.MatchingLabels{ownerLabel: helmOwner, statusLabel: string(common.StatusDeployed)})
	if err != nil {
		return nil, err
	}
	for _, e := range deployed {
		if release, err := s.delivery.readRevision(e); err == nil && release.Chart.Name() == chart {
			found = append(found, fmt.Sprintf("the Helm release %s/%s (%s %s)", release.Namespace, release.Name, chart, chartVersion(release)))
		}
	}
	for _, o := range objects {
		if o.GetAPIVersion() != "apps/v1" {
			continue
		}
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(o.GroupVersionKind())
		if err := s.delivery.client.List(s.ctx, &list, client.MatchingFields{metav1.ObjectNameField: o.GetName()}); err != nil {
			return nil, fmt.Errorf("look for %s in other namespaces: %w", kubeobj.RefOf(o), err)
		}
		for _, item := range list.Items {
			if ownerOf(&item).ReleaseName == "" {
				found = append(found, fmt.Sprintf("%s %s/%s", o.GetKind(), item.Namespace, item.Name))
			}
		}
	}
	slices.Sort(found)
	return found, nil
}
