package sandbox

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
)

var hubControllers = []string{"garbagecollector", "namespace", "serviceaccount", "csrsigning"}

// startHub starts the hub's control plane and installs what pinion-hub needs.
func (s *Sandbox) startHub(ctx context.Context, ocmCRDs [][]byte) (err error) {
	if !s.opts.WithoutPinion {
		if s.webhookPort, err = s.reservePort(); err != nil {
			return err
		}
	}
	server, err := s.startAPIServer(ctx, s.hub)
	if err != nil {
		return err
	}
	crds, err := s.applyChart(ctx, s.opts.Earlier, ocmCRDs)
	if err != nil {
		return fmt.Errorf("set up the hub: %w", err)
	}
	// The garbage collector looks for new kinds only every 30 s, so they come first.
	if err := server.await(ctx, func(context.Context) error { return s.hub.serves(crds) }); err != nil {
		return err
	}
	return s.startControllers(ctx, s.hub, hubControllers,
		"--cluster-signing-cert-file="+s.hub.authorityFiles.Cert,
		"--cluster-signing-key-file="+s.hub.authorityFiles.Key,
	)
}

// applyChart applies OCM's CRDs and what the sandbox uses of a release's chart,
// or with nil of this source's. It returns the CRDs.
func (s *Sandbox) applyChart(ctx context.Context, release *Release, ocmCRDs [][]byte) ([]*unstructured.Unstructured, error) {
	chart, err := renderChart(ctx, release)
	if err != nil {
		return nil, err
	}
	crds, err := hubCRDs(chart, ocmCRDs)
	if err != nil {
		return nil, err
	}
	var webhooks *webhookServer
	if !s.opts.WithoutPinion {
		webhooks = &webhookServer{url: "https://" + s.webhookPort.Address(), caBundle: s.hub.authority.Cert}
	}
	manifests, err := hubManifests(chart, webhooks)
	if err != nil {
		return nil, err
	}
	return crds, s.hub.apply(ctx, slices.Concat(crds, manifests))
}

func (c *cluster) discover() (meta.RESTMapper, error) {
	groups, err := restmapper.GetAPIGroupResources(c.client.Discovery())
	if err != nil {
		return nil, fmt.Errorf("discover the kinds of %s: %w", c.name, err)
	}
	return restmapper.NewDiscoveryRESTMapper(groups), nil
}

// apply applies objects, in order, whose kinds the cluster serves already.
func (c *cluster) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	client, err := dynamic.NewForConfig(c.admin)
	if err != nil {
		return err
	}
	mapper, err := c.discover()
	if err != nil {
		return err
	}
	for _, object := range objects {
		kind := object.GroupVersionKind()
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err == nil {
			_, err = client.Resource(mapping.Resource).Namespace(object.GetNamespace()).
				Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "pinion-sandbox", Force: true})
		}
		if err != nil {
			return fmt.Errorf("apply %s %s: %w", kind.Kind, object.GetName(), err)
		}
	}
	return nil
}

// serves returns nil if discovery lists the kind of each CRD.
func (c *cluster) serves(crds []*unstructured.Unstructured) error {
	mapper, err := c.discover()
	if err != nil {
		return err
	}
	for _, crd := range crds {
		if _, err := mapper.KindFor(schema.ParseGroupResource(crd.GetName()).WithVersion("")); err != nil {
			return err
		}
	}
	return nil
}
