// Package certs provides the certificate of the hub's webhooks, metrics and
// dashboard: from a folder that something else fills, or issued and rotated by
// the hub itself.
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
	"path/filepath"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// The objects that the chart creates for this package.
const (
	// SecretName is the Secret, in the hub's namespace, that holds the certificates.
	SecretName = "pinion-hub-certificates"
	// ConfigurationName names both the mutating and the validating webhook configuration.
	ConfigurationName = "pinion"
	// ServiceName names the Service, whose name in DNS the certificates carry.
	ServiceName = "pinion-hub"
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
	flags.StringVar(&o.Dir, "cert-dir", "", "folder with the hub's tls.crt and tls.key; by default the hub issues and rotates its own")
	flags.StringVar(&o.Host, "cert-host", "", "name or address in the hub's own certificates; by default that of its Service")
	flags.DurationVar(&o.Lifetime, "cert-lifetime", 90*24*time.Hour, "validity of the hub's own certificates, which are replaced after a third of it")
}

// Source gives a TLS server the current certificate.
type Source func(*tls.Config)

// Watch returns the certificate's source, and keeps it current until ctx ends. If
// the hub issues its own, Watch returns once the webhooks trust it.
func Watch(ctx context.Context, config *rest.Config, namespace string, options Options) (Source, error) {
	if options.Dir != "" {
		return watchFolder(ctx, options.Dir)
	}
	if options.Lifetime < minLifetime {
		return nil, fmt.Errorf("--cert-lifetime is %s: give at least %s, and preferably weeks", options.Lifetime, minLifetime)
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the hub cluster: %w", err)
	}
	r := &rotator{client: client, namespace: namespace, policy: policy{
		host:     cmp.Or(options.Host, ServiceName+"."+namespace+".svc"),
		lifetime: options.Lifetime,
	}}
	if err := r.start(ctx); err != nil {
		return nil, fmt.Errorf("set up the webhooks' certificate: %w", err)
	}
	return func(config *tls.Config) {
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return r.serving.Load(), nil }
	}, nil
}

func watchFolder(ctx context.Context, dir string) (Source, error) {
	watcher, err := certwatcher.New(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("read the certificate in --cert-dir: %w", err)
	}
	go func() {
		if err := watcher.Start(ctx); err != nil {
			log.FromContext(ctx).Error(err, "Cannot watch the certificate; restart the hub when it changes", "folder", dir)
		}
	}()
	return func(config *tls.Config) { config.GetCertificate = watcher.GetCertificate }, nil
}
