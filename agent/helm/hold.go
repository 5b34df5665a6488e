package helm

import (
	"fmt"

	"helm.sh/helm/v4/pkg/kube"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/pinion-fleet/pinion/agent/safety"
)

// hold keeps the DaemonSets of a node-by-node step from rolling by themselves,
// by applying them with the update strategy OnDelete. The stored manifest stays
// the chart's, and so does the cluster once the step has succeeded. After a
// failure the hold stays, or the failed version would spread.
type hold struct {
	// charted and held are the DaemonSets before and after the change.
	charted, held kube.ResourceList
	options       []kube.ClientUpdateOption
}

// holdDaemonSets returns the resources to apply in place of the given ones.
func (s *session) holdDaemonSets(resources kube.ResourceList, options []kube.ClientUpdateOption) (kube.ResourceList, error) {
	if !s.step.ByNode() {
		return resources, nil
	}
	s.hold = hold{options: options}
	var apply kube.ResourceList
	for _, info := range resources {
		if o := objectOf(info); safety.IsDaemonSet(o.APIVersion, o.Kind) {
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
			s.hold.held.Append(copyOf(info))
		}
		apply.Append(info)
	}
	return apply, nil
}

// liftHold gives the DaemonSets their chart's strategy back. No pod is outdated
// by now, so none is replaced.
func (s *session) liftHold() error {
	if len(s.hold.held) == 0 {
		return nil
	}
	return guard{Interface: s.plain, session: s}.retry(func() error {
		_, err := s.plain.Update(s.hold.held, s.hold.charted, s.hold.options...)
		return err
	})
}

// copyOf is needed because Helm overwrites the objects that it is given with the server's.
func copyOf(info *resource.Info) *resource.Info {
	copied := *info
	copied.Object = info.Object.DeepCopyObject()
	return &copied
}
