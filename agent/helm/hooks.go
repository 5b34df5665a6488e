package helm

import (
	"fmt"
	"slices"

	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

var installAndUpgradeEvents = []releasev1.HookEvent{
	releasev1.HookPreInstall, releasev1.HookPostInstall, releasev1.HookPreUpgrade, releasev1.HookPostUpgrade,
}

// lastingHooks names the objects that a revision's install and upgrade hooks leave in place.
func (d *Delivery) lastingHooks(release *releasev1.Release) ([]kubeobj.Ref, error) {
	var lasting []kubeobj.Ref
	for _, hook := range release.Hooks {
		if slices.Contains(hook.DeletePolicies, releasev1.HookSucceeded) ||
			!slices.ContainsFunc(hook.Events, func(e releasev1.HookEvent) bool { return slices.Contains(installAndUpgradeEvents, e) }) {
			continue
		}
		objects, err := d.placedRefsIn(hook.Manifest, release.Namespace)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			if !o.RunsToCompletion() && !slices.Contains(lasting, o) {
				lasting = append(lasting, o)
			}
		}
	}
	return lasting, nil
}

func isHook[T metav1.Object](o T) bool {
	return o.GetAnnotations()[releasev1.HookAnnotation] != ""
}

// countPostHooks returns how many hooks Helm will run after it has applied a revision's objects.
func (s *session) countPostHooks(revision *releasev1.Release) (count int) {
	event := releasev1.HookPostInstall
	switch s.operation {
	case rollingBack:
		event = releasev1.HookPostRollback
	case upgrading:
		event = releasev1.HookPostUpgrade
	}
	for _, hook := range revision.Hooks {
		for _, e := range hook.Events {
			if e == event {
				count++
			}
		}
	}
	return count
}

// isEarlierRun reports whether a live object is the Job or Pod of a hook that has run before.
func isEarlierRun(name kubeobj.Ref, live metav1.Object) bool {
	return name.RunsToCompletion() && isHook(live)
}

// clearHooks deals with what is in the place of a hook, and with a hook's Job that is in the place of anything.
func (s *session) clearHooks(objects []*unstructured.Unstructured) error {
	for _, o := range objects {
		name := kubeobj.RefOf(o)
		if !isHook(o) && !name.RunsToCompletion() {
			continue
		}
		live, err := s.getMetadata(name)
		switch {
		case err != nil:
			return err
		case live == nil:
		case s.ownedByOtherRelease(live) && !name.Protected():
			return fmt.Errorf("%s belongs to the Helm release %s, and the hook would replace it. Rename one of the two", name, ownerOf(live))
		case isEarlierRun(name, live):
			// Applied over an earlier run, it would not run, and would inherit that one's outcome.
			deleted, err := s.remove([]*unstructured.Unstructured{o})
			if err != nil {
				return err
			}
			if err := s.step.Await(s.ctx, deleted, health.Deleted); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepNewHooks keeps an object that leaves the templates and is a hook from now on.
// On the way back it also returns to the form that the hook gave it.
func (s *session) keepNewHooks(leaving, target []*unstructured.Unstructured) (_, _ []*unstructured.Unstructured) {
	next := byIdentity(s.next)
	leaving = slices.DeleteFunc(slices.Clone(leaving), func(o *unstructured.Unstructured) bool {
		hook := next[kubeobj.IdentityOf(o)]
		if hook == nil || !isHook(hook) {
			return false
		}
		if s.operation == rollingBack && !kubeobj.RefOf(hook).RunsToCompletion() {
			target = append([]*unstructured.Unstructured{hook}, target...)
		}
		return true
	})
	return leaving, target
}
