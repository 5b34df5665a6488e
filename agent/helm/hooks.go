package helm

import (
	"slices"

	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/health"
)

var installAndUpgradeEvents = []releasev1.HookEvent{
	releasev1.HookPreInstall, releasev1.HookPostInstall, releasev1.HookPreUpgrade, releasev1.HookPostUpgrade,
}

// lastingHooks names the objects that a revision's install and upgrade hooks leave in place.
func (d *Delivery) lastingHooks(release *releasev1.Release) ([]health.Object, error) {
	var lasting []health.Object
	for _, hook := range release.Hooks {
		if slices.Contains(hook.DeletePolicies, releasev1.HookSucceeded) ||
			!slices.ContainsFunc(hook.Events, func(e releasev1.HookEvent) bool { return slices.Contains(installAndUpgradeEvents, e) }) {
			continue
		}
		objects, err := d.objects(hook.Manifest, release.Namespace)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			if !runsToCompletion(o) && !slices.Contains(lasting, o) {
				lasting = append(lasting, o)
			}
		}
	}
	return lasting, nil
}

// runsToCompletion reports whether Helm waits for a hook's object to end.
func runsToCompletion(o health.Object) bool {
	return (o.APIVersion == "batch/v1" && o.Kind == "Job") || (o.APIVersion == "v1" && o.Kind == "Pod")
}

func isHook(o *unstructured.Unstructured) bool {
	return o.GetAnnotations()[releasev1.HookAnnotation] != ""
}
