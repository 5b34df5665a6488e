package charts

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/test/sandbox"
)

const (
	// stepTimeout is far more than any step needs, so that a busy machine fails none.
	stepTimeout = 4 * time.Minute
	// settleTimeout is how long the cluster's controllers get to catch up with a step.
	settleTimeout = 5 * time.Second

	crdKind = "CustomResourceDefinition"
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

type objectName struct {
	resource        schema.GroupResource
	namespace, name string
}

func (n objectName) String() string {
	return n.resource.String() + " " + strings.TrimPrefix(n.namespace+"/"+n.name, "/")
}

// snapshot is all that a cluster has gained since the present pair began. Its objects are never changed.
type snapshot map[objectName]*unstructured.Unstructured

// cluster reads a spoke, and puts it back as it was.
type cluster struct {
	name        string
	kubeVersion string
	dynamic     dynamic.Interface
	metadata    metadata.Interface
	builtIn     []schema.GroupVersionResource

	// baseline is what was there before the present pair.
	baseline sets.Set[types.UID]
	// last saves reading again what has not changed, as CRDs are large.
	last snapshot
}

func newCluster(s *sandbox.Sandbox, name string) (*cluster, error) {
	config := s.Config(name)
	c := &cluster{name: name, dynamic: dynamic.NewForConfigOrDie(config), metadata: metadata.NewForConfigOrDie(config)}
	server := discovery.NewDiscoveryClientForConfigOrDie(config)
	version, err := server.ServerVersion()
	if err != nil {
		return nil, err
	}
	c.kubeVersion = version.GitVersion
	lists, err := server.ServerPreferredResources()
	if err != nil {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	for resource := range resources {
		if !controllersResources.Has(resource.Resource) {
			c.builtIn = append(c.builtIn, resource)
		}
	}
	return c, err
}

// markBaseline leaves all that exists now out of later snapshots.
func (c *cluster) markBaseline(ctx context.Context) error {
	existing, err := c.list(ctx, c.builtIn)
	c.baseline = sets.New[types.UID]()
	for _, item := range slices.Concat(existing...) {
		c.baseline.Insert(item.UID)
	}
	return err
}

// list returns the metadata of all objects, for each resource.
func (c *cluster) list(ctx context.Context, resources []schema.GroupVersionResource) ([][]metav1.PartialObjectMetadata, error) {
	items := make([][]metav1.PartialObjectMetadata, len(resources))
	var group errgroup.Group
	for i, resource := range resources {
		group.Go(func() error {
			list, err := c.metadata.Resource(resource).List(ctx, metav1.ListOptions{})
			if err == nil {
				items[i] = list.Items
			}
			return client.IgnoreNotFound(err)
		})
	}
	return items, group.Wait()
}

// snapshot reads every kind, and not only a release's, so that it shows a stray object too.
func (c *cluster) snapshot(ctx context.Context) (snapshot, error) {
	found := snapshot{}
	if err := c.read(ctx, c.builtIn, found); err != nil {
		return nil, err
	}
	var custom []schema.GroupVersionResource
	for _, o := range found {
		if o.GetKind() == crdKind && o.GetDeletionTimestamp() == nil {
			custom = append(custom, storedResource(o))
		}
	}
	if err := c.read(ctx, custom, found); err != nil {
		return nil, err
	}
	c.last = found
	return found, nil
}

func (c *cluster) read(ctx context.Context, resources []schema.GroupVersionResource, into snapshot) error {
	lists, err := c.list(ctx, resources)
	if err != nil {
		return fmt.Errorf("list the objects on %s: %w", c.name, err)
	}
	for i, resource := range resources {
		for _, item := range lists[i] {
			name := objectName{resource.GroupResource(), item.Namespace, item.Name}
			if c.baseline.Has(item.UID) || notFromChart(name, &item) {
				continue
			}
			if known := c.last[name]; known != nil && known.GetResourceVersion() == item.ResourceVersion {
				into[name] = known
				continue
			}
			switch o, err := c.dynamic.Resource(resource).Namespace(item.Namespace).Get(ctx, item.Name, metav1.GetOptions{}); {
			case err == nil:
				into[name] = o
			case client.IgnoreNotFound(err) != nil:
				return fmt.Errorf("read %s on %s: %w", name, c.name, err)
			}
		}
	}
	return nil
}

// storedResource returns the version of a CRD that can be read without its conversion webhook.
func storedResource(crd *unstructured.Unstructured) schema.GroupVersionResource {
	resource := schema.ParseGroupResource(crd.GetName()).WithVersion("")
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	for _, entry := range versions.([]any) {
		if version := entry.(map[string]any); version["storage"] == true {
			resource.Version = version["name"].(string)
		}
	}
	return resource
}

// pods returns the pods that are not on their way out, in all namespaces.
func (c *cluster) pods(ctx context.Context) (sets.Set[types.UID], error) {
	list, err := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	pods := sets.New[types.UID]()
	for _, pod := range list.Items {
		if owner := metav1.GetControllerOf(&pod); pod.DeletionTimestamp == nil && (owner == nil || owner.Kind != "Job") {
			pods.Insert(pod.UID)
		}
	}
	return pods, nil
}

// wipe deletes what the present pair has brought. Its namespaces stay, empty: deleting one is slow.
func (c *cluster) wipe(ctx context.Context) error {
	return eventually(ctx, stepTimeout, func() error {
		left, err := c.snapshot(ctx)
		if err != nil {
			return err
		}
		var pending error
		for name, o := range left {
			if o.GetKind() == "Namespace" {
				continue
			}
			pending = fmt.Errorf("%s is still on %s", name, c.name)
			api := c.metadata.Resource(name.resource.WithVersion(o.GroupVersionKind().Version)).Namespace(name.namespace)
			// A webhook may refuse either call, until its configuration has gone too.
			if o.GetDeletionTimestamp() == nil {
				_ = api.Delete(ctx, name.name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
			} else if o.GetKind() != crdKind && slices.ContainsFunc(o.GetFinalizers(), func(f string) bool { return !strings.HasPrefix(f, "kubernetes.io/") }) {
				// No operator runs that would remove them.
				_, _ = api.Patch(ctx, name.name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			}
		}
		return pending
	})
}

// eventually repeats check until it returns nil, or returns its last error. It tries at
// least twice, however long one try takes.
func eventually(ctx context.Context, timeout time.Duration, check func() error) error {
	if check() == nil {
		return nil
	}
	last := ctx.Err()
	deadline := time.Now().Add(timeout)
	_ = wait.PollUntilContextCancel(ctx, 300*time.Millisecond, false, func(context.Context) (bool, error) {
		last = check()
		return last == nil || time.Now().After(deadline), nil
	})
	return last
}
