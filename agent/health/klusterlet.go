package health

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	operatorv1 "open-cluster-management.io/api/operator/v1"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/internal/klusterlet"
)

// addKlusterletAgents judges the Deployments that OCM's operator makes for a Klusterlet. They have no owner
// reference, and the Klusterlet's own conditions count an old pod as available while the new one crashes.
func (a *assessment) addKlusterletAgents(ctx context.Context, o kubeobj.Ref, k *operatorv1.Klusterlet) {
	if v := judgeKlusterlet(k); v.level != Met {
		a.note(o, v)
	}
	for _, agent := range klusterlet.Agents(k) {
		deployment := kubeobj.Ref{APIVersion: "apps/v1", Kind: deploymentKind.Kind, Namespace: agent.Namespace, Name: agent.Name}
		a.add(ctx, deployment, false)
		// The Klusterlet's watch may be ahead of the Deployment's, which then still shows the old pods as current.
		if s, err := a.gatherer.snapshot(ctx, deployment, a.goal); err == nil && !s.gone && s.object.GetGeneration() < writtenGeneration(k, agent) {
			a.note(deployment, unobserved())
		}
	}
}

func judgeKlusterlet(k *operatorv1.Klusterlet) diagnosis {
	switch applied := meta.FindStatusCondition(k.Status.Conditions, operatorv1.ConditionKlusterletApplied); {
	case applied == nil:
		return progressing("has not been applied by its operator")
	case applied.Status != metav1.ConditionTrue:
		return troubled("%s", withDetail("cannot be applied by its operator", applied.Message))
	default:
		return diagnosis{}
	}
}

// writtenGeneration returns the generation of an agent's Deployment after the operator's last write, or 0.
func writtenGeneration(k *operatorv1.Klusterlet, agent klusterlet.Agent) int64 {
	for _, written := range k.Status.Generations {
		if written.Resource == "deployments" && written.Namespace == agent.Namespace && written.Name == agent.Name {
			return written.LastGeneration
		}
	}
	return 0
}
