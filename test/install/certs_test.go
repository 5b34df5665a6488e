package install

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/certs"
	"github.com/pinion-fleet/pinion/test/internal/hubtest"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

const day = 24 * time.Hour

// Each request passes both replicas, one as the mutating webhook and one as the
// validating, over new connections.
func TestRotationRefusesNoRequest(t *testing.T) {
	t.Parallel()
	c := hubtest.Connect(t, fleet.Kubeconfig(), sandbox.Hub, v1alpha1.DefaultNamespace)
	var replicas [2]*httptest.Server
	for i := range replicas {
		replicas[i] = httptest.NewUnstartedServer(&admission.Webhook{Handler: admission.HandlerFunc(
			func(context.Context, admission.Request) admission.Response { return admission.Allowed("") })})
		replicas[i].Config.SetKeepAlivesEnabled(false)
		defer replicas[i].Close()
	}
	at := func(i int) admissionv1.WebhookClientConfig {
		return admissionv1.WebhookClientConfig{URL: new("https://" + replicas[i].Listener.Addr().String())}
	}
	rules := []admissionv1.RuleWithOperations{{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"podtemplates"}},
	}}
	none, v1 := new(admissionv1.SideEffectClassNone), []string{"v1"}
	for _, object := range []client.Object{
		&corev1.Secret{ObjectMeta: named(c.Namespace, certs.SecretName)},
		&admissionv1.MutatingWebhookConfiguration{ObjectMeta: named("", certs.ConfigurationName), Webhooks: []admissionv1.MutatingWebhook{
			{Name: "a.pinion.example", ClientConfig: at(0), Rules: rules, SideEffects: none, AdmissionReviewVersions: v1},
		}},
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named("", certs.ConfigurationName), Webhooks: []admissionv1.ValidatingWebhook{
			{Name: "b.pinion.example", ClientConfig: at(1), Rules: rules, SideEffects: none, AdmissionReviewVersions: v1},
		}},
	} {
		must(t, c.Create(t.Context(), object))
	}

	var (
		mu     sync.Mutex
		served = map[string][2]bool{} // by serial number, which replicas served it
		start  errgroup.Group
	)
	for i, replica := range replicas {
		start.Go(func() error {
			options := certs.Options{Host: "127.0.0.1", Lifetime: 12 * time.Second}
			certificate, err := certs.Watch(t.Context(), asAccount(c.Config, c.Namespace, "pinion-hub"), c.Namespace, options)
			if err != nil {
				return err
			}
			var own tls.Config
			certificate(&own)
			replica.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
				certificate, err := own.GetCertificate(hello)
				if err != nil {
					return nil, err
				}
				mu.Lock()
				defer mu.Unlock()
				by := served[certificate.Leaf.SerialNumber.String()]
				by[i] = true
				served[certificate.Leaf.SerialNumber.String()] = by
				return &tls.Config{Certificates: []tls.Certificate{*certificate}}, nil
			}}
			replica.StartTLS()
			return nil
		})
	}
	must(t, start.Wait())

	request := func(ctx context.Context) error {
		return c.Create(ctx, &corev1.PodTemplate{ObjectMeta: named("default", "probe"), Template: corev1.PodTemplateSpec{
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "probe"}}},
		}}, client.DryRunAll)
	}
	shared := func() (count int) {
		mu.Lock()
		defer mu.Unlock()
		for _, by := range served {
			if by[0] && by[1] {
				count++
			}
		}
		return count
	}
	eventually(t, "the API server trusts the first certificate", func(ctx context.Context) error {
		if err := request(ctx); err != nil || shared() > 0 {
			return err
		}
		return errors.New("the webhooks were not called")
	})
	eventually(t, "both replicas have rotated twice", func(ctx context.Context) error {
		must(t, request(ctx))
		if count := shared(); count < 3 {
			return fmt.Errorf("they have shared %d certificates", count)
		}
		return nil
	})
}
