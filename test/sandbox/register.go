package sandbox

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	addonclient "open-cluster-management.io/api/client/addon/clientset/versioned/typed/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// agentRole is the ClusterRole, in the chart, that an agent has in its hub namespace.
const agentRole = "pinion:agent"

// agentGroup returns the group that OCM gives to one cluster's agent alone.
func agentGroup(cluster string) string {
	return "system:open-cluster-management:cluster:" + cluster + ":addon:" + v1alpha1.AgentName
}

// register registers a spoke, and enables its agent.
func (s *Sandbox) register(ctx context.Context, sp *spoke, labels map[string]string) error {
	hub, err := NewClient(s.hub.admin)
	if err != nil {
		return err
	}
	if err := registerWithLabels(ctx, hub, sp.name, sp.version, labels, clusterv1.ClientConfig{URL: sp.admin.Host, CABundle: sp.authority.Cert}); err != nil {
		return err
	}
	return s.enableAgent(ctx, sp)
}

// Register leaves on a hub what OCM's registration of a cluster would.
func Register(ctx context.Context, hub client.Client, name, kubernetes string, servers ...clusterv1.ClientConfig) error {
	return registerWithLabels(ctx, hub, name, kubernetes, nil, servers...)
}

func registerWithLabels(ctx context.Context, hub client.Client, name, kubernetes string, labels map[string]string, servers ...clusterv1.ClientConfig) error {
	identity := metav1.ObjectMeta{Name: name, Labels: map[string]string{clusterv1.ClusterNameLabelKey: name}}
	managed := &clusterv1.ManagedCluster{
		ObjectMeta: *identity.DeepCopy(), Spec: clusterv1.ManagedClusterSpec{HubAcceptsClient: true, ManagedClusterClientConfigs: servers},
	}
	maps.Copy(managed.Labels, labels)
	if err := errors.Join(hub.Create(ctx, &corev1.Namespace{ObjectMeta: identity}), hub.Create(ctx, managed)); err != nil {
		return err
	}
	managed.Status.Version.Kubernetes = kubernetes
	for _, condition := range []metav1.Condition{
		{Type: clusterv1.ManagedClusterConditionHubAccepted, Reason: "HubClusterAdminAccepted"},
		{Type: clusterv1.ManagedClusterConditionJoined, Reason: "ManagedClusterJoined"},
		{Type: clusterv1.ManagedClusterConditionAvailable, Reason: "ManagedClusterAvailable"},
	} {
		condition.Status, condition.Message = metav1.ConditionTrue, "Set by the sandbox"
		meta.SetStatusCondition(&managed.Status.Conditions, condition)
	}
	return hub.Status().Update(ctx, managed)
}

// enableAgent asks Pinion for an agent on a spoke. Without Pinion, it binds the agent's role itself.
func (s *Sandbox) enableAgent(ctx context.Context, sp *spoke) error {
	if s.opts.WithoutPinion {
		_, err := s.hub.client.RbacV1().RoleBindings(sp.name).Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: agentRole},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: agentRole},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: agentGroup(sp.name)}},
		}, metav1.CreateOptions{})
		return err
	}
	addOns, err := addonclient.NewForConfig(s.hub.admin)
	if err != nil {
		return err
	}
	addOn := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.AgentName}}
	_, err = addOns.ManagedClusterAddOns(sp.name).Create(ctx, addOn, metav1.CreateOptions{})
	return err
}
