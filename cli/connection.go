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
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"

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

// hub is a client of the hub's API server. It needs no discovery.
type hub struct {
	address string
	// config has no time limit, and is for any API group.
	config *rest.Config
	clock  clock.PassiveClock
	// requests has a time limit; watches has none.
	requests, watches rest.Interface
	parameters        runtime.ParameterCodec
	metadata          metadata.Interface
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

type pinClient = *gentype.ClientWithList[*v1alpha1.AddOnPin, *v1alpha1.AddOnPinList]

// pins gives access to a cluster's pins, or to all of them for "".
func (h *hub) pins(cluster string) pinClient { return h.pinsOver(h.requests, cluster) }

func (h *hub) pinsOver(client rest.Interface, cluster string) pinClient {
	return gentype.NewClientWithList("addonpins", client, h.parameters, cluster,
		func() *v1alpha1.AddOnPin { return &v1alpha1.AddOnPin{} },
		func() *v1alpha1.AddOnPinList { return &v1alpha1.AddOnPinList{} })
}

func (h *hub) releases() *gentype.ClientWithList[*v1alpha1.AddOnRelease, *v1alpha1.AddOnReleaseList] {
	return gentype.NewClientWithList("addonreleases", h.requests, h.parameters, "",
		func() *v1alpha1.AddOnRelease { return &v1alpha1.AddOnRelease{} },
		func() *v1alpha1.AddOnReleaseList { return &v1alpha1.AddOnReleaseList{} })
}

func (h *hub) orders(cluster string) *gentype.ClientWithList[*v1alpha1.AddOnOrder, *v1alpha1.AddOnOrderList] {
	return gentype.NewClientWithList("addonorders", h.requests, h.parameters, cluster,
		func() *v1alpha1.AddOnOrder { return &v1alpha1.AddOnOrder{} },
		func() *v1alpha1.AddOnOrderList { return &v1alpha1.AddOnOrderList{} })
}

func (h *hub) schedules() *gentype.ClientWithList[*v1alpha1.MaintenanceSchedule, *v1alpha1.MaintenanceScheduleList] {
	return gentype.NewClientWithList("maintenanceschedules", h.requests, h.parameters, "",
		func() *v1alpha1.MaintenanceSchedule { return &v1alpha1.MaintenanceSchedule{} },
		func() *v1alpha1.MaintenanceScheduleList { return &v1alpha1.MaintenanceScheduleList{} })
}

func (h *hub) rollouts() *gentype.ClientWithList[*v1alpha1.AddOnRollout, *v1alpha1.AddOnRolloutList] {
	return gentype.NewClientWithList("addonrollouts", h.requests, h.parameters, "",
		func() *v1alpha1.AddOnRollout { return &v1alpha1.AddOnRollout{} },
		func() *v1alpha1.AddOnRolloutList { return &v1alpha1.AddOnRolloutList{} })
}

func (h *hub) catalogs() *gentype.ClientWithList[*v1alpha1.AddOnCatalog, *v1alpha1.AddOnCatalogList] {
	return gentype.NewClientWithList("addoncatalogs", h.requests, h.parameters, "",
		func() *v1alpha1.AddOnCatalog { return &v1alpha1.AddOnCatalog{} },
		func() *v1alpha1.AddOnCatalogList { return &v1alpha1.AddOnCatalogList{} })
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
