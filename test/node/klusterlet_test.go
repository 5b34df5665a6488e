package node

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// join does the least that OCM would for the agent: it registers the node as a
// cluster, applies the agent's ManifestWork once, and provides its credentials.
func (n *node) join(t *testing.T) {
	ctx := t.Context()
	must(t, n.Create(ctx, &corev1.Namespace{ObjectMeta: named("", clusterName)}))
	cluster := &clusterv1.ManagedCluster{ObjectMeta: named("", clusterName), Spec: clusterv1.ManagedClusterSpec{HubAcceptsClient: true}}
	must(t, n.Create(ctx, cluster))
	affirm(&cluster.Status.Conditions, clusterv1.ManagedClusterConditionAvailable)
	must(t, n.Status().Update(ctx, cluster))

	addOn := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: named(clusterName, v1alpha1.AgentName)}
	management := &addonv1beta1.ClusterManagementAddOn{}
	must(t, n.Get(ctx, client.ObjectKey{Name: v1alpha1.AgentName}, management))
	must(t, controllerutil.SetControllerReference(management, addOn, n.Scheme()))
	must(t, n.Create(ctx, addOn))
	eventually(t, "the klusterlet has chosen how to register", func(ctx context.Context) error {
		if err := n.Get(ctx, client.ObjectKeyFromObject(addOn), addOn); err != nil {
			return err
		}
		for _, registration := range addOn.Status.Registrations {
			if registration.KubeClient != nil {
				registration.KubeClient.Driver = "csr"
				affirm(&addOn.Status.Conditions, addonv1beta1.ManagedClusterAddOnConditionConfigured)
				return n.Status().Update(ctx, addOn)
			}
		}
		return errors.New("the hub has offered no registration")
	})

	var works workv1.ManifestWorkList
	eventually(t, "the hub has made the agent's ManifestWork", func(ctx context.Context) error {
		err := n.List(ctx, &works, client.InNamespace(clusterName), client.MatchingLabels{addonv1beta1.AddonLabelKey: v1alpha1.AgentName})
		if err == nil && len(works.Items) == 0 {
			return errors.New("there is none")
		}
		return err
	})
	for _, manifest := range works.Items[0].Spec.Workload.Manifests {
		object := &unstructured.Unstructured{}
		must(t, object.UnmarshalJSON(manifest.Raw))
		if object.GetKind() == "Deployment" {
			must(t, n.Create(ctx, &corev1.Secret{
				ObjectMeta: named(object.GetNamespace(), v1alpha1.AgentName+"-hub-kubeconfig"),
				Data:       map[string][]byte{"kubeconfig": n.agentKubeconfig},
			}))
		}
		must(t, n.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("klusterlet")))
	}
}

func affirm(conditions *[]metav1.Condition, conditionType string) {
	meta.SetStatusCondition(conditions, metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: "SetByTest"})
}
