package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/internal/hubclient"
)

// connection holds the kubectl flags that choose the hub. kubectl's --cluster
// and --namespace are left out, because they mean something else here.
type connection struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	timeout    time.Duration
}

func (c *connection) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "path to the kubeconfig file")
	flags.StringVar(&c.overrides.CurrentContext, "context", "", "kubeconfig context of the hub")
	flags.StringVar(&c.overrides.AuthInfo.Impersonate, "as", "", "user to impersonate")
	flags.StringArrayVar(&c.overrides.AuthInfo.ImpersonateGroups, "as-group", nil, "group to impersonate (repeatable)")
	flags.DurationVar(&c.timeout, "request-timeout", time.Minute, "how long one request to the hub may take")
	completeFlag(root, "context", c.completeContexts)
}

func (c *connection) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.overrides)
}

// connect prepares a client, without making a request.
func (a *app) connect() (*hubclient.Client, error) {
	config, err := a.connection.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no hub is configured: set KUBECONFIG, or give --kubeconfig and --context")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.UserAgent = hubclient.FieldManager + "/" + buildinfo.Version
	config.WarningHandlerWithContext = &warnings{app: a}
	// The server's priority and fairness does the limiting.
	config.QPS = -1

	hub, err := hubclient.New(config, a.connection.timeout)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return hub, nil
}

// withHub returns the RunE of a command that has nothing to check before it connects.
func (a *app) withHub(run func(ctx context.Context, hub *hubclient.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		hub, err := a.connect()
		if err != nil {
			return err
		}
		return run(cmd.Context(), hub, args)
	}
}

// warnings prints each of the server's warnings once.
type warnings struct {
	app  *app
	seen sync.Map
}

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	if _, repeated := w.seen.LoadOrStore(text, true); !repeated {
		w.app.warn("%s", text)
	}
}

// connectionText says that a watch has lost the hub, or has it back.
func connectionText[T client.Object](e hubclient.Event[T]) string {
	if e.Kind == hubclient.Lost {
		return "Lost the hub, and trying again: " + e.Err.Error()
	}
	return "Reached the hub again."
}
