// Package hubtest installs Pinion's chart on a real cluster, as the helm command
// would, for the suites that test an installation.
package hubtest

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/assets"
)

const patience = 90 * time.Second

// Cluster is an admin's access to a cluster that is to be a hub.
type Cluster struct {
	client.Client
	Config *rest.Config
	// Namespace is the release's.
	Namespace string

	kubeconfig, context string
}

// Connect uses one context of a kubeconfig.
func Connect(t *testing.T, kubeconfig, context, namespace string) *Cluster {
	t.Helper()
	log.SetLogger(logr.Discard())
	c := &Cluster{Namespace: namespace, kubeconfig: kubeconfig, context: context}
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, v1alpha1.AddToScheme, addonv1beta1.Install, clusterv1.Install, workv1.Install)
	Must(t, builder.AddToScheme(scheme))
	var err error
	c.Config, err = c.flags(t).ToRESTConfig()
	Must(t, err)
	c.Client, err = client.New(c.Config, client.Options{Scheme: scheme})
	Must(t, err)
	return c
}

// flags returns a connection that remembers no earlier discovery.
func (c *Cluster) flags(t *testing.T) *genericclioptions.ConfigFlags {
	flags := genericclioptions.NewConfigFlags(true)
	flags.KubeConfig, flags.Context, flags.Namespace, flags.CacheDir = &c.kubeconfig, &c.context, &c.Namespace, new(t.TempDir())
	return flags.WithWrapConfigFn(func(config *rest.Config) *rest.Config {
		config.QPS = -1
		return config
	})
}

// OCMCRDs returns the CRDs of a current OCM hub.
func OCMCRDs(t *testing.T) []*unstructured.Unstructured {
	t.Helper()
	files, err := assets.FetchOCMCRDs(t.Context(), io.Discard)
	Must(t, err)
	crds, err := sandbox.DecodeOCMCRDs(files)
	Must(t, err)
	return crds
}

// Define creates CRDs, and returns when their kinds are served.
func (c *Cluster) Define(t *testing.T, crds ...*unstructured.Unstructured) {
	t.Helper()
	for _, crd := range crds {
		Must(t, c.Create(t.Context(), crd))
	}
	served, err := discovery.NewDiscoveryClientForConfig(c.Config)
	Must(t, err)
	for _, crd := range crds {
		Eventually(t, crd.GetName()+" is served", func(context.Context) error {
			groups, err := restmapper.GetAPIGroupResources(served)
			if err == nil {
				_, err = restmapper.NewDiscoveryRESTMapper(groups).KindFor(schema.ParseGroupResource(crd.GetName()).WithVersion(""))
			}
			return err
		})
	}
}

// Gone returns nil if an object does not exist.
func (c *Cluster) Gone(ctx context.Context, object client.Object) error {
	if err := c.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return client.IgnoreNotFound(err)
	}
	return fmt.Errorf("%s exists, with the finalizers %v", object.GetName(), object.GetFinalizers())
}

// Must ends a test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until check returns nil, or ends the test with its last error.
func Eventually(t *testing.T, what string, check func(context.Context) error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		last = check(t.Context())
		return last == nil, nil
	}) != nil {
		t.Fatalf("waited in vain until %s: %v", what, last)
	}
}
