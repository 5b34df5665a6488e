package klusterlet

import (
	"context"
	"crypto/x509/pkix"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox/internal/pki"
)

// HubSecret holds the agent's hub credentials on a spoke. Deleting it rotates them.
const HubSecret = v1alpha1.AgentName + "-hub-kubeconfig"

// request is a CertificateSigningRequest and its private key.
type request struct {
	name string
	key  []byte
}

// register writes the agent's credentials to the spoke, if they are missing there.
func (a *addOn) register(ctx context.Context, namespace string, subject addonv1beta1.KubeClientSubject) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: HubSecret}}
	if err := a.spoke.Get(ctx, client.ObjectKeyFromObject(secret), secret); !apierrors.IsNotFound(err) {
		return err
	}
	// The agent's work brings the namespace.
	err := a.spoke.Get(ctx, client.ObjectKey{Name: namespace}, &corev1.Namespace{})
	if err != nil {
		return err
	}
	user := &clientcmdapi.AuthInfo{}
	if a.Driver == Token {
		user.TokenFile = corev1.ServiceAccountTokenKey
		secret.Data, err = a.token(ctx)
	} else {
		user.ClientCertificate, user.ClientKey = corev1.TLSCertKey, corev1.TLSPrivateKeyKey
		secret.Data, err = a.certificate(ctx, subject)
	}
	if err != nil {
		return err
	}
	if secret.Data["kubeconfig"], err = clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"hub": {Server: a.AgentServer, CertificateAuthorityData: a.Hub.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"agent": user},
		Contexts:       map[string]*clientcmdapi.Context{"hub": {Cluster: "hub", AuthInfo: "agent"}},
		CurrentContext: "hub",
	}); err != nil {
		return err
	}
	return a.spoke.Create(ctx, secret)
}

func (a *addOn) token(ctx context.Context) (map[string][]byte, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: a.Cluster, Name: v1alpha1.AgentName + "-agent"}}
	if err := a.hub.Create(ctx, account); client.IgnoreAlreadyExists(err) != nil {
		return nil, err
	}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(pki.Lifetime.Seconds()))}}
	if err := a.hub.SubResource("token").Create(ctx, account, token); err != nil {
		return nil, err
	}
	return map[string][]byte{corev1.ServiceAccountTokenKey: []byte(token.Status.Token)}, nil
}

// certificate files a request, and fails until the hub has approved and signed it.
func (a *addOn) certificate(ctx context.Context, subject addonv1beta1.KubeClientSubject) (_ map[string][]byte, err error) {
	if a.pending == nil {
		if a.pending, err = a.file(ctx, subject); err != nil {
			return nil, fmt.Errorf("request a certificate: %w", err)
		}
	}
	pending, csr := a.pending, &certificatesv1.CertificateSigningRequest{}
	if err := a.hub.Get(ctx, client.ObjectKey{Name: pending.name}, csr); err != nil {
		a.pending = nil
		return nil, err
	}
	if len(csr.Status.Certificate) == 0 {
		return nil, fmt.Errorf("the CertificateSigningRequest %s is not approved and signed yet", csr.Name)
	}
	a.pending = nil
	return map[string][]byte{corev1.TLSCertKey: csr.Status.Certificate, corev1.TLSPrivateKeyKey: pending.key}, nil
}

func (a *addOn) file(ctx context.Context, subject addonv1beta1.KubeClientSubject) (*request, error) {
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	content, err := cert.MakeCSR(key, &pkix.Name{CommonName: subject.User, Organization: subject.Groups}, []string{v1alpha1.AgentName + ".addon.open-cluster-management.io"}, nil)
	if err != nil {
		return nil, err
	}
	csr := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "addon-" + a.Cluster + "-" + v1alpha1.AgentName + "-",
			Labels:       map[string]string{clusterv1.ClusterNameLabelKey: a.Cluster, addonv1beta1.AddonLabelKey: v1alpha1.AgentName},
		},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    content,
			SignerName: certificatesv1.KubeAPIServerClientSignerName,
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment, certificatesv1.UsageClientAuth},
		},
	}
	if err := a.hub.Create(ctx, csr); err != nil {
		return nil, err
	}
	return &request{name: csr.Name, key: keyPEM}, nil
}
