//go:build linux

package ocm

import (
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// Every test's agent was deployed by the real klusterlet, and uses the credentials that it got.
func TestKlusterletRegistersTheAgent(t *testing.T) {
	t.Parallel()
	needOCM(t)
	equal(t, "the agent's pin", addOn{t, v1alpha1.AgentName}.on(edge).status(ended).State, v1alpha1.StateSucceeded)

	agent, err := sandbox.NewClient(fleet.AgentHubConfig(edge))
	must(t, err)
	var self authenticationv1.SelfSubjectReview
	must(t, agent.Create(t.Context(), &self))
	equal(t, "the agent's user", self.Status.UserInfo.Username, "system:open-cluster-management:cluster:edge-1:addon:pinion-agent:agent:pinion-agent")
	must(t, agent.List(t.Context(), &v1alpha1.AddOnOrderList{}, client.InNamespace(edge)))
	refused(t, agent.List(t.Context(), &v1alpha1.AddOnOrderList{}, client.InNamespace(other)), "forbidden")
}
