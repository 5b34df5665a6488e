package agentaddon

import (
	"crypto/ed25519"
	"crypto/x509/pkix"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
)

func TestOnlyAClustersOwnRequestForItsAgentIsApproved(t *testing.T) {
	type request struct {
		certificatesv1.CertificateSigningRequestSpec
		subject pkix.Name
		cluster clusterv1.ManagedCluster
	}
	const valid = "the klusterlet's own request"
	for name, change := range map[string]func(*request){
		valid:                             func(*request) {},
		"a cluster with a longer name":    func(r *request) { r.Username = ocmPrefix + "prod-2:klusterlet" },
		"a user below the klusterlet's":   func(r *request) { r.Username += ":addon:other" },
		"a requester outside the group":   func(r *request) { r.Groups = []string{ocmPrefix + "prod-2"} },
		"a cluster that is not accepted":  func(r *request) { r.cluster.Spec.HubAcceptsClient = false },
		"another cluster's user":          func(r *request) { r.subject.CommonName = agentUser("prod-2") },
		"another cluster's group":         func(r *request) { r.subject.Organization = []string{agentGroup("prod-2")} },
		"a further group":                 func(r *request) { r.subject.Organization = append(r.subject.Organization, "system:masters") },
		"a further attribute":             func(r *request) { r.subject.OrganizationalUnit = []string{"admins"} },
		"another signer":                  func(r *request) { r.SignerName = certificatesv1.KubeletServingSignerName },
		"a server's usage":                func(r *request) { r.Usages = []certificatesv1.KeyUsage{certificatesv1.UsageServerAuth} },
		"something that is not a request": func(r *request) { r.Request = []byte("hello") },
	} {
		r := request{
			CertificateSigningRequestSpec: certificatesv1.CertificateSigningRequestSpec{
				Username: ocmPrefix + "prod:klusterlet", Groups: []string{ocmPrefix + "prod"},
				SignerName: certificatesv1.KubeAPIServerClientSignerName, Usages: clientUsages,
			},
			subject: pkix.Name{CommonName: agentUser("prod"), Organization: []string{agentGroup("prod")}},
			cluster: clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: "prod"}, Spec: clusterv1.ManagedClusterSpec{HubAcceptsClient: true}},
		}
		if change(&r); r.Request == nil {
			var err error
			key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
			if r.Request, err = cert.MakeCSR(key, &r.subject, []string{"pinion-agent.addon.open-cluster-management.io"}, nil); err != nil {
				t.Fatal(err)
			}
		}
		if err := checkRequest(&r.cluster, &certificatesv1.CertificateSigningRequest{Spec: r.CertificateSigningRequestSpec}); (err == nil) != (name == valid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAConfigThatOnlyTheStatusNamesIsRefused(t *testing.T) {
	config := addonv1beta1.AddOnConfig{ConfigGroupResource: configKind, ConfigReferent: addonv1beta1.ConfigReferent{Namespace: "edge-2", Name: "proxy"}}
	addOn, management := &addonv1beta1.ManagedClusterAddOn{}, &addonv1beta1.ClusterManagementAddOn{}
	addOn.Status.ConfigReferences = []addonv1beta1.ConfigReference{{
		ConfigGroupResource: configKind, DesiredConfig: &addonv1beta1.ConfigSpecHash{ConfigReferent: config.ConfigReferent},
	}}
	if ref, err := configOf(addOn, management); err == nil {
		t.Errorf("got %v, want an error", ref)
	}
	management.Spec.DefaultConfigs = []addonv1beta1.AddOnConfig{config}
	if ref, err := configOf(addOn, management); err != nil || *ref != config.ConfigReferent {
		t.Errorf("as the default: got %v, %v", ref, err)
	}
}
