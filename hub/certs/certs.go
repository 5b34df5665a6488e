// Package certs provides the webhooks' serving certificate: from a folder that
// something else fills, or issued and rotated by the hub itself.
//
// Replicas agree through one Secret, written under an optimistic lock, and need
// no leader. Rotation refuses no request: a certificate is served only after
// every webhook has trusted it for a while, and stays trusted until its
// successor is replaced in turn. Each certificate signs only itself, so there
// is no authority's key to guard.
package certs

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// The objects that the chart creates for this package.
const (
	// SecretName is the Secret, in the hub's namespace, that holds the certificates.
	SecretName = "pinion-hub-certificates"
	// ConfigurationName names both the mutating and the validating webhook configuration.
	ConfigurationName = "pinion"

	serviceName = "pinion-hub"
)

// minLifetime leaves room for a rotation, as certificates count in whole seconds.
const minLifetime = 5 * time.Second

// Options says where the certificate comes from.
type Options struct {
	// Dir holds tls.crt and tls.key, which are read again when they change. If
	// it is empty, the hub issues its own and the other options apply.
	Dir string
	// Host is the name or address by which the API server calls the webhooks.
	// Empty means the chart's Service.
	Host string
	// Lifetime is how long a certificate is valid. It is replaced after a third of that.
	Lifetime time.Duration
}

// AddFlags registers the options.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Dir, "cert-dir", "", "folder with the webhooks' tls.crt and tls.key; by default the hub issues and rotates its own")
	flags.StringVar(&o.Host, "cert-host", "", "name or address in the hub's own certificates; by default that of its Service")
	flags.DurationVar(&o.Lifetime, "cert-lifetime", 90*24*time.Hour, "validity of the hub's own certificates, which are replaced after a third of it")
}

// Configure gives a webhook server its certificate. If the hub issues its own,
// Configure returns once the webhooks trust it, and rotates it until ctx ends.
func Configure(ctx context.Context, config *rest.Config, namespace string, options Options, server *webhook.Options) error {
	if options.Dir != "" {
		server.CertDir = options.Dir
		return nil
	}
	if options.Lifetime < minLifetime {
		return fmt.Errorf("--cert-lifetime is %s: give at least %s, and preferably weeks", options.Lifetime, minLifetime)
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("connect to the hub cluster: %w", err)
	}
	r := &rotator{client: client, namespace: namespace, policy: policy{
		host:     cmp.Or(options.Host, serviceName+"."+namespace+".svc"),
		lifetime: options.Lifetime,
	}}
	if err := r.start(ctx); err != nil {
		return fmt.Errorf("set up the webhooks' certificate: %w", err)
	}
	server.TLSOpts = append(server.TLSOpts, func(config *tls.Config) {
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return r.serving.Load(), nil }
	})
	return nil
}
