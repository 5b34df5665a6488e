package helm

import (
	"cmp"
	"fmt"

	"helm.sh/helm/v4/pkg/kube"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// heldAnnotation marks a DaemonSet whose update strategy is the hold's, not its chart's.
const heldAnnotation = v1alpha1.GroupName + "/held"

// hold keeps the DaemonSets of a node-by-node step from rolling by themselves,
// by applying them with the update strategy OnDelete. The stored manifest stays
// the chart's, and so does the cluster once the step has succeeded. After a
// failure the hold stays, or the failed version would spread. A StatefulSet
// that is scaled down is held likewise, so that it retains its claims.
type hold struct {
	// charted and held are the objects before and after the change.
	charted, held kube.ResourceList
	options       []kube.ClientUpdateOption
}

// holdDaemonSets returns the resources to apply in place of the given ones.
func (s *session) holdDaemonSets(resources kube.ResourceList) (kube.ResourceList, error) {
	if !s.step.ByNode() {
		return resources, nil
	}
	var apply kube.ResourceList
	for _, info := range resources {
		if o := objectOf(info); delivery.IsDaemonSet(o) {
			s.hold.charted.Append(copyOf(info))
			info = copyOf(info)
			set, ok := info.Object.(*unstructured.Unstructured)
			if !ok {
				return nil, fmt.Errorf("helm gave a %T for %s", info.Object, o)
			}
			strategy := map[string]any{"type": string(appsv1.OnDeleteDaemonSetStrategyType)}
			if err := unstructured.SetNestedMap(set.Object, strategy, "spec", "updateStrategy"); err != nil {
				return nil, fmt.Errorf("set the update strategy of %s: %w", o, err)
			}
			set.SetAnnotations(labels.Merge(set.GetAnnotations(), labels.Set{heldAnnotation: "true"}))
			s.hold.held.Append(copyOf(info))
		}
		apply.Append(info)
	}
	return apply, nil
}

// liftHold gives the held objects their chart's settings back. No pod is outdated
// by now, so none is replaced.
func (s *session) liftHold() error {
	if len(s.hold.held) == 0 {
		return nil
	}
	for _, o := range objectsOf(s.hold.held) {
		if delivery.IsStatefulSet(o) {
			if err := s.awaitScaledDown(o); err != nil {
				return err
			}
		}
	}
	return guard{Interface: s.plain, session: s}.retry(func() error {
		_, err := s.plain.Update(s.hold.held, s.hold.charted, s.hold.options...)
		return err
	})
}

// liftOldHolds ends the holds that a failed step left, in a step that has none
// of its own. Server-side apply does that by itself, but no stored manifest has
// them, so a three-way patch does not.
func (s *session) liftOldHolds(daemonSets kube.ResourceList) error {
	if s.step.ByNode() || !s.clientSide {
		return nil
	}
	for _, info := range daemonSets {
		set, ok := info.Object.(*unstructured.Unstructured)
		if !ok {
			continue
		}
		live, err := s.live(objectOf(info))
		if err != nil {
			return err
		}
		if live == nil || live.Annotations[heldAnnotation] == "" {
			continue
		}
		strategy, _, _ := unstructured.NestedString(set.Object, "spec", "updateStrategy", "type")
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}, "spec": {"updateStrategy": {"type": %q}}}`,
			heldAnnotation, cmp.Or(strategy, string(appsv1.RollingUpdateDaemonSetStrategyType)))
		if err := s.delivery.client.Patch(s.ctx, live, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(delivery.HelmManager)); err != nil {
			return fmt.Errorf("restore the update strategy of %s: %w", objectOf(info), err)
		}
	}
	return nil
}

// copyOf is needed because Helm overwrites the objects that it is given with the server's.
func copyOf(info *resource.Info) *resource.Info {
	copied := *info
	copied.Object = info.Object.DeepCopyObject()
	return &copied
}
