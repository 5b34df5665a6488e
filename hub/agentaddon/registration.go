package agentaddon

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacv1apply "k8s.io/client-go/applyconfigurations/rbac/v1"
	"open-cluster-management.io/addon-framework/pkg/agent"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
)

const (
	// agentRole names the ClusterRole in the chart, and its RoleBinding in each cluster's namespace.
	agentRole = "pinion:agent"
	// ocmPrefix starts the name of each user and group that OCM makes.
	ocmPrefix = "system:open-cluster-management:"
)

func agentUser(cluster string) string {
	return agent.DefaultUser(cluster, v1alpha1.AgentName, v1alpha1.AgentName)
}

// agentGroup is the group of one cluster's agent. addon-framework's defaults
// add a group that every cluster's agent is in, which must never be bound.
func agentGroup(cluster string) string {
	return ocmPrefix + "cluster:" + cluster + ":addon:" + v1alpha1.AgentName
}

// subjectsOf returns who a cluster's agent is, with a certificate and with a
// token. It ignores the subject in the ManagedClusterAddOn, which the cluster writes.
func subjectsOf(cluster string) []rbacv1.Subject {
	return []rbacv1.Subject{
		{Kind: rbacv1.GroupKind, APIGroup: rbacv1.GroupName, Name: agentGroup(cluster)},
		{Kind: rbacv1.ServiceAccountKind, Namespace: cluster, Name: v1alpha1.AgentName + "-agent"},
	}
}

// bind gives a cluster's agent its role in that cluster's namespace, for as long
// as the add-on is enabled there.
func (a *addOn) bind(ctx context.Context, cluster *clusterv1.ManagedCluster, addOn *addonv1beta1.ManagedClusterAddOn) error {
	subjects := subjectsOf(cluster.Name)
	existing, err := index.Find[rbacv1.RoleBinding](ctx, a.live, client.ObjectKey{Namespace: cluster.Name, Name: agentRole})
	if err != nil {
		return fmt.Errorf("read the RoleBinding %s: %w", agentRole, err)
	}
	if addOn.DeletionTimestamp != nil || (existing != nil && metav1.IsControlledBy(existing, addOn) && slices.Equal(existing.Subjects, subjects)) {
		return nil
	}
	binding := rbacv1apply.RoleBinding(agentRole, cluster.Name).
		WithLabels(map[string]string{v1alpha1.CreatedLabel: "true"}).
		WithOwnerReferences(metav1apply.OwnerReference().WithAPIVersion(addonv1beta1.GroupVersion.String()).
			WithKind("ManagedClusterAddOn").WithName(addOn.Name).WithUID(addOn.UID).WithController(true)).
		WithRoleRef(rbacv1apply.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(agentRole))
	for _, s := range subjects {
		binding.WithSubjects(rbacv1apply.Subject().WithKind(s.Kind).WithAPIGroup(s.APIGroup).WithNamespace(s.Namespace).WithName(s.Name))
	}
	if err := a.client.Apply(ctx, binding, client.FieldOwner("pinion-hub"), client.ForceOwnership); err != nil {
		return fmt.Errorf("write the RoleBinding %s: %w", agentRole, err)
	}
	return nil
}

var clientUsages = []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment, certificatesv1.UsageClientAuth}

// checkRequest returns nil only if a cluster's own klusterlet asks for exactly
// the identity of that cluster's agent.
func checkRequest(cluster *clusterv1.ManagedCluster, csr *certificatesv1.CertificateSigningRequest) error {
	klusterlet, ours := strings.CutPrefix(csr.Spec.Username, ocmPrefix+cluster.Name+":")
	switch {
	case !cluster.Spec.HubAcceptsClient:
		return errors.New("the hub does not accept this cluster")
	case !ours || klusterlet == "" || strings.Contains(klusterlet, ":") || !slices.Contains(csr.Spec.Groups, ocmPrefix+cluster.Name):
		return fmt.Errorf("the requester %q is not this cluster's klusterlet", csr.Spec.Username)
	case csr.Spec.SignerName != certificatesv1.KubeAPIServerClientSignerName:
		return fmt.Errorf("the signer is %q, not %s", csr.Spec.SignerName, certificatesv1.KubeAPIServerClientSignerName)
	case slices.ContainsFunc(csr.Spec.Usages, func(u certificatesv1.KeyUsage) bool { return !slices.Contains(clientUsages, u) }):
		return fmt.Errorf("the usages %q go beyond a client's", csr.Spec.Usages)
	}
	block, _ := pem.Decode(csr.Spec.Request)
	if block == nil {
		return errors.New("the request is not in PEM")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	switch {
	case err != nil:
		return fmt.Errorf("parse the request: %w", err)
	case request.Subject.CommonName != agentUser(cluster.Name) || !slices.Equal(request.Subject.Organization, []string{agentGroup(cluster.Name)}) ||
		len(request.Subject.Names) != 2:
		return fmt.Errorf("the subject %q is not this cluster's agent", request.Subject)
	default:
		return nil
	}
}
