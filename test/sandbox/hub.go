package sandbox

import (
	"context"
	"fmt"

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
	crds, err := hubCRDs(ocmCRDs)
	if err != nil {
		return err
	}
	var webhooks *webhookServer
	if !s.opts.WithoutPinion {
		if s.webhookPort, err = s.reservePort(); err != nil {
			return err
		}
		webhooks = &webhookServer{url: "https://" + s.webhookPort.Address(), caBundle: s.hub.authority.Cert}
	}
	manifests, err := hubManifests(webhooks)
	if err != nil {
		return err
	}

	server, err := s.startAPIServer(ctx, s.hub)
	if err != nil {
		return err
	}
	if err := s.hub.create(ctx, append(crds, manifests...)); err != nil {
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

func (c *cluster) discover() (meta.RESTMapper, error) {
	groups, err := restmapper.GetAPIGroupResources(c.client.Discovery())
	if err != nil {
		return nil, fmt.Errorf("discover the kinds of %s: %w", c.name, err)
	}
	return restmapper.NewDiscoveryRESTMapper(groups), nil
}

// create creates objects, in order, whose kinds the cluster serves already.
func (c *cluster) create(ctx context.Context, objects []*unstructured.Unstructured) error {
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
			_, err = client.Resource(mapping.Resource).Namespace(object.GetNamespace()).Create(ctx, object, metav1.CreateOptions{})
		}
		if err != nil {
			return fmt.Errorf("create %s %s: %w", kind.Kind, object.GetName(), err)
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
