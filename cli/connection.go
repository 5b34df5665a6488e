package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/buildinfo"
)

// fieldManager names the CLI in managedFields and as the user agent.
const fieldManager = "pinion"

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
func (a *app) connect() (*hub, error) {
	config, err := a.connection.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no hub is configured: set KUBECONFIG, or give --kubeconfig and --context")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.UserAgent = fieldManager + "/" + buildinfo.Version
	config.WarningHandlerWithContext = &warnings{app: a}
	// The server's priority and fairness does the limiting.
	config.QPS = -1

	h := &hub{address: config.Host, config: rest.CopyConfig(config), clock: a.clock, parameters: runtime.NewParameterCodec(scheme)}
	config.APIPath, config.GroupVersion = "/apis", &v1alpha1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	var errs [3]error
	h.watches, errs[0] = rest.RESTClientFor(config)
	config.Timeout = a.connection.timeout
	h.requests, errs[1] = rest.RESTClientFor(config)
	h.metadata, errs[2] = metadata.NewForConfig(config)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return h, nil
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
