// Package agentaddon deploys and registers Pinion's agent as an OCM add-on.
package agentaddon

import (
	"context"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Options configures how agents are deployed.
type Options struct{}

// AddFlags registers the options.
func (*Options) AddFlags(*pflag.FlagSet) {}

// Setup adds the agent's add-on manager to the hub's.
func Setup(context.Context, manager.Manager, Options) error { return nil }
