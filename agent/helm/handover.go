package helm

import (
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// keptAnnotation names the release that was done with an object when Pinion kept it.
const keptAnnotation = v1alpha1.GroupName + "/kept"

// protectable reports whether Pinion might keep an object of this kind.
func protectable(o health.Object) bool {
	return delivery.Protected(o) || delivery.IsSecret(o) || o.Custom()
}

// abandoned reports whether an object that is marked as another release's was
// only kept, and is no longer part of that release.
func (s *session) abandoned(name health.Object, live metav1.Object) (bool, error) {
	owner := ownerOf(live)
	kept := live.GetAnnotations()[keptAnnotation] == owner.String()
	if !s.anothers(live) || !protectable(name) || (!kept && !delivery.Protected(name)) {
		return false, nil
	}
	revisions, err := s.delivery.history(s.ctx, owner)
	if err != nil || len(revisions) == 0 {
		// Without the mark, the release may only have its history somewhere else, as Flux's can.
		return kept && err == nil, err
	}
	// A release that is between two versions may yet return to the deployed one.
	for _, e := range slices.Backward(revisions) {
		if e.status == common.StatusUninstalled {
			break
		}
		release, err := s.delivery.revision(owner, e.number)
		if err != nil {
			return false, err
		}
		objects, err := s.delivery.objects(release.Manifest, owner.Namespace)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(objects, func(o health.Object) bool {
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

// takeOverAbandoned marks as this release's the objects of its chart that another
// has abandoned, so that Helm accepts them.
func (s *session) takeOverAbandoned() error {
	for _, o := range s.next {
		name := delivery.NameOf(o)
		if isHook(o) || name.Name == "" || !protectable(name) {
			continue
		}
		live, err := s.live(name)
		if err != nil && !answered(err) {
			return err
		}
		if live == nil {
			continue
		}
		abandoned, err := s.abandoned(name, live)
		if err != nil {
			return err
		}
		if !abandoned {
			continue
		}
		patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
		markOwner(live, s.step.At)
		delete(live.Annotations, keptAnnotation)
		if err := s.delivery.client.Patch(s.ctx, live, patch); err != nil {
			return fmt.Errorf("take over %s: %w", name, err)
		}
	}
	return nil
}
