package compat

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/hub/certs"
)

// keepsCertificates starts today's rotation on a stored Secret. It rewrites
// whatever it cannot read, so a Secret that stays as it is was read whole.
func (s server) keepsCertificates(t *testing.T, path string) {
	blocks := map[string]string{}
	for _, name := range []string{"PREVIOUS", "CURRENT", "NEXT"} {
		blocks[name+"_CERTIFICATE"], blocks[name+"_KEY"] = issue(t)
	}
	secret := objectsIn(t, read(t, path))[0]
	stored, _, err := unstructured.NestedStringMap(secret.Object, "stringData")
	must(t, err)
	for key, text := range stored {
		stored[key] = os.Expand(text, func(name string) string { return blocks[name] })
	}
	must(t, unstructured.SetNestedStringMap(secret.Object, stored, "stringData"))
	s.store(t, secret)
	named := metav1.ObjectMeta{Name: certs.ConfigurationName}
	for _, webhooks := range []client.Object{
		&admissionv1.MutatingWebhookConfiguration{ObjectMeta: named}, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named},
	} {
		must(t, s.Create(t.Context(), webhooks))
		s.deleteAfter(t, webhooks)
	}

	// With this lifetime, the rotation's next step is not due.
	source, err := certs.Watch(t.Context(), s.config, secret.GetNamespace(), certs.Options{Lifetime: 250 * 365 * 24 * time.Hour})
	if err != nil {
		t.Fatalf("This breaks stored data: %v", err)
	}
	var config tls.Config
	source(&config)
	served, err := config.GetCertificate(&tls.ClientHelloInfo{})
	must(t, err)
	if pemOf("CERTIFICATE", served.Certificate[0]) != blocks["CURRENT_CERTIFICATE"] {
		t.Error("This breaks stored data: the hub does not serve its current certificate")
	}
	var after corev1.Secret
	must(t, s.Get(t.Context(), client.ObjectKeyFromObject(secret), &after))
	for key, text := range stored {
		if string(after.Data[key]) != text {
			t.Errorf("This breaks stored data: the hub replaced %s", key)
		}
	}
}

// issue makes a certificate for the hub's Service, so that no key is kept in the tree.
func issue(t *testing.T) (certificate, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		DNSNames: []string{"pinion-hub.pinion-system.svc"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return pemOf("CERTIFICATE", certificateDER), pemOf("PRIVATE KEY", keyDER)
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
