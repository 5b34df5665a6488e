package helm

import (
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// keptAnnotation names the release that was done with an object when Pinion kept it.
const keptAnnotation = v1alpha1.GroupName + "/kept"

// mayBeKept reports whether Pinion might keep an object of this kind.
func mayBeKept(o kubeobj.Ref) bool {
	return o.Protected() || o.IsSecret() || o.IsCustom()
}

// abandoned reports whether an object that is marked as another release's was
// only kept, and is no longer part of that release.
func (s *session) abandoned(name kubeobj.Ref, live metav1.Object) (bool, error) {
	owner := ownerOf(live)
	kept := live.GetAnnotations()[keptAnnotation] == owner.String()
	if !s.ownedByOtherRelease(live) || !mayBeKept(name) || (!kept && !name.Protected()) {
		return false, nil
	}
	revisions, err := s.delivery.history(s.ctx, owner)
	if err != nil || len(revisions) == 0 {
		// Without the mark, the release may only have its history in something other than Secrets.
		return kept && err == nil, err
	}
	// A release that is between two versions may yet return to the deployed one.
	for _, e := range slices.Backward(revisions) {
		if e.status == common.StatusUninstalled {
			break
		}
		release, err := s.delivery.readRevision(e)
		if err != nil {
			return false, err
		}
		objects, err := s.delivery.placedRefsIn(release.Manifest, owner.Namespace)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(objects, func(o kubeobj.Ref) bool {
			return o.Kind == name.Kind && o.Namespace == name.Namespace && o.Name == name.Name
		}) {
			return false, nil
		}
		if e.status == common.StatusDeployed {
			break
		}
	}
	return true, nil
}

// mayTakeOver reports whether the step may write over an object that exists. It takes
// the place of Helm's rule, which knows only the marks of a template's object.
// earlierForms must have been called.
func (s *session) mayTakeOver(o *unstructured.Unstructured, live metav1.Object) (bool, error) {
	name := kubeobj.RefOf(o)
	switch {
	case s.ownedByOtherRelease(live):
		return s.abandoned(name, live)
	case ownerOf(live) == s.step.At, s.step.Order.Waive.Has(v1alpha1.CheckOwnedByAnother):
		return true, nil
	case s.operation == upgrading && len(s.earlier[kubeobj.IdentityOf(o)]) > 0, s.operation != upgrading && s.step.Order.AdoptFrom != "":
		return true, nil
	case s.operation != upgrading && s.step.AddOn == v1alpha1.KlusterletName:
		return true, nil // it is never installed anew
	// In the remaining cases the release made the object as a bundled CRD, as its namespace or as a hook. Helm marks none of
	// those.
	case name.IsCRD():
		addOn, _, err := s.appliedBy(live, true)
		return addOn == s.step.AddOn, err
	case name.IsCore("Namespace"):
		return name.Name == s.step.At.Namespace, nil
	default:
		return isHook(live) && name.Namespace == s.step.At.Namespace, nil
	}
}

// takeOver fails if an object that is new to the release exists, and may not be taken.
func (s *session) takeOver() error {
	earlier, err := s.earlierForms()
	if err != nil {
		return err
	}
	for _, o := range s.next {
		name := kubeobj.RefOf(o)
		if isHook(o) || (s.operation == upgrading && len(earlier[kubeobj.IdentityOf(o)]) > 0 && !mayBeKept(name)) {
			continue
		}
		live, err := s.getMetadata(name)
		if err != nil && !kubeobj.IsAboutObject(err) {
			return err
		}
		if live == nil {
			continue
		}
		may, err := s.mayTakeOver(o, live)
		switch {
		case err != nil:
			return err
		case !may && s.ownedByOtherRelease(live):
			return fmt.Errorf("%s belongs to the Helm release %s. To adopt that release, give it as the pin's location", name, ownerOf(live))
		case !may:
			return fmt.Errorf("%s exists, and belongs to no Helm release. To take it over, waive %s", name, v1alpha1.CheckOwnedByAnother)
		case s.ownedByOtherRelease(live):
			patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
			markOwner(live, s.step.At)
			delete(live.Annotations, keptAnnotation)
			if err := s.delivery.client.Patch(s.ctx, live, patch); err != nil {
				return fmt.Errorf("take over %s: %w", name, err)
			}
		}
	}
	return nil
}
