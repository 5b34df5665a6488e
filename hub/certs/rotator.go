package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// maxInterval bounds how long a webhook that an upgrade adds goes without a bundle.
	maxInterval = 5 * time.Second
	syncTimeout = 10 * time.Second
	// startTimeout covers an installer that creates the Deployment before the webhooks.
	startTimeout  = 30 * time.Second
	startInterval = 250 * time.Millisecond
)

// rotator is one replica's part in keeping the Secret and the webhooks in step.
type rotator struct {
	client    kubernetes.Interface
	namespace string
	policy    policy
	serving   atomic.Pointer[tls.Certificate]
}

// start syncs once, and then in the background until ctx ends. A later failure
// leaves the last certificate in service.
func (r *rotator) start(ctx context.Context) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, startInterval, startTimeout, true, func(context.Context) (bool, error) {
		last = r.sync(ctx)
		return last == nil, nil
	})
	switch {
	case apierrors.IsNotFound(last) || apierrors.IsForbidden(last):
		return fmt.Errorf("%w: install Pinion's chart with certificate.source=Pinion, or give --cert-dir", last)
	case last != nil:
		return last
	case err != nil:
		return err
	}
	go wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if err := r.sync(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot maintain the webhooks' certificate; 'helm upgrade' restores what is missing",
				"expires", r.serving.Load().Leaf.NotAfter)
		}
	}, min(maxInterval, r.policy.lifetime/50), 0.1, true)
	return nil
}

func (r *rotator) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.step(ctx) })
}

func (r *rotator) step(ctx context.Context) error {
	// The webhooks are read before the Secret. Their locks then keep a replica
	// from writing an older bundle over a newer one.
	admission := r.client.AdmissionregistrationV1()
	mutating, err := admission.MutatingWebhookConfigurations().Get(ctx, ConfigurationName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the mutating webhooks: %w", err)
	}
	validating, err := admission.ValidatingWebhookConfigurations().Get(ctx, ConfigurationName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the validating webhooks: %w", err)
	}
	var mutators, validators clientConfigs
	for i := range mutating.Webhooks {
		mutators = append(mutators, &mutating.Webhooks[i].ClientConfig)
	}
	for i := range validating.Webhooks {
		validators = append(validators, &validating.Webhooks[i].ClientConfig)
	}

	certificates, err := r.advance(ctx, func(bundle []byte) bool { return mutators.have(bundle) && validators.have(bundle) })
	if err != nil {
		return err
	}
	r.serving.Store(&certificates.current.Certificate)

	bundle := certificates.bundle()
	if !mutators.have(bundle) {
		mutators.set(bundle)
		if _, err := admission.MutatingWebhookConfigurations().Update(ctx, mutating, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("give the mutating webhooks their bundle: %w", err)
		}
	}
	if !validators.have(bundle) {
		validators.set(bundle)
		if _, err := admission.ValidatingWebhookConfigurations().Update(ctx, validating, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("give the validating webhooks their bundle: %w", err)
		}
	}
	return nil
}

// advance takes the Secret one step further, and returns what it then holds.
func (r *rotator) advance(ctx context.Context, trusted func(bundle []byte) bool) (ring, error) {
	secrets := r.client.CoreV1().Secrets(r.namespace)
	secret, err := secrets.Get(ctx, SecretName, metav1.GetOptions{})
	if err != nil {
		return ring{}, fmt.Errorf("read the certificates in %s: %w", r.namespace, err)
	}
	before := decodeRing(secret.Data)
	after, err := r.policy.advance(before, trusted(before.bundle()), time.Now())
	if err != nil {
		return ring{}, err
	}
	if data := after.encode(); !maps.EqualFunc(data, secret.Data, bytes.Equal) {
		secret.Data = data
		if _, err := secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
			return ring{}, fmt.Errorf("store the certificates in %s: %w", r.namespace, err)
		}
	}
	if after.current != before.current {
		log.FromContext(ctx).Info("Serving a new webhook certificate", "expires", after.current.Leaf.NotAfter)
	}
	return after, nil
}

// clientConfigs points into one webhook configuration.
type clientConfigs []*admissionv1.WebhookClientConfig

func (c clientConfigs) have(bundle []byte) bool {
	for _, config := range c {
		if !bytes.Equal(config.CABundle, bundle) {
			return false
		}
	}
	return true
}

func (c clientConfigs) set(bundle []byte) {
	for _, config := range c {
		config.CABundle = bundle
	}
}
