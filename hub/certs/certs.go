// Package certs provides the webhooks' serving certificate.
package certs

import (
	"context"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// Options says where the certificate comes from.
type Options struct {
	// Dir holds tls.crt and tls.key.
	Dir string
}

// AddFlags registers the options.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Dir, "cert-dir", "/var/run/pinion/tls", "folder with the webhook's tls.crt and tls.key")
}

// Configure gives a webhook server its certificate.
func Configure(_ context.Context, _ *rest.Config, _ string, options Options, server *webhook.Options) error {
	server.CertDir = options.Dir
	return nil
}
