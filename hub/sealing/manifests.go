package sealing

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	addonv1alpha1 "open-cluster-management.io/api/addon/v1alpha1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/seal"
)

// needsManifests reports whether an agent may be about to check a step that OCM will make. The hub writes
// the order anyway whenever the answer changes, so the manifests come and go at no write of their own.
func needsManifests(order *v1alpha1.AddOnOrderSpec) bool {
	installed := order.Delivered != nil && order.Delivered.Version == order.Version && order.Delivered.Problem == ""
	return order.Site().Delivery == v1alpha1.DeliveryConfigs && order.Action != v1alpha1.ActionUninstall &&
		!order.Withdrawn && order.Selection.Attempt != order.Attempt && !installed
}

// manifestSources are what an order's manifests are made from, as far as the cache has it.
type manifestSources struct {
	cluster, registries string
	ocm                 ocmconfig.State
	effective           ocmconfig.Effective
	// configs has the metadata of each config that exists.
	configs map[v1alpha1.ConfigReference]*metav1.PartialObjectMetadata
	forDiff bool
}

// manifestsFor returns the manifests of the add-on and cluster that key names, or nil if the order needs none.
func (s Sealer) manifestsFor(ctx context.Context, key client.ObjectKey, order *v1alpha1.AddOnOrderSpec, in input) (*v1alpha1.OrderedManifests, error) {
	if !needsManifests(order) {
		return nil, nil
	}
	standing := cmp.Or(in.standing.Manifests, &v1alpha1.OrderedManifests{})
	sources, err := s.sourcesOf(ctx, key, order)
	switch {
	case err != nil:
		return nil, err
	case sources.effective.Template.Name == "":
		return &v1alpha1.OrderedManifests{Unknown: "the add-on has no AddOnTemplate, and its own manager renders it only once the step has started"}, nil
	case in.isCurrent(standing.Sealed, sources.hash()), in.recipient == "" && in.standing.Attempt == order.Attempt:
		return standing.DeepCopy(), nil
	case in.recipient == "":
		return &v1alpha1.OrderedManifests{}, nil
	}
	for _, ref := range []v1alpha1.ConfigReference{sources.effective.Template, sources.effective.Config} {
		if ref.Name != "" && sources.configs[ref] == nil {
			return &v1alpha1.OrderedManifests{Unusable: fmt.Sprintf("the %s does not exist", ocmconfig.Describe(ref))}, nil
		}
	}
	rendering, previewing, err := s.read(ctx, sources)
	if err != nil {
		return nil, err
	}
	return sealManifests(rendering, previewing, in.recipient, sources.hash())
}

func sealManifests(rendering ocmconfig.Rendering, previewing ocmconfig.PreviewInput, recipient v1alpha1.Recipient, source string) (*v1alpha1.OrderedManifests, error) {
	var unusable, malformedKey error
	if previewing.Objects, unusable = rendering.Objects(); unusable != nil {
		return &v1alpha1.OrderedManifests{Unusable: message.Cap(fmt.Sprint(unusable))}, nil
	}
	content, err := previewing.Preview().Encode()
	if err != nil {
		return nil, err
	}
	if len(content) > ocmconfig.MaxPreviewBytes {
		return &v1alpha1.OrderedManifests{Unknown: fmt.Sprintf("even compressed, the manifests are over the limit of %d KiB", ocmconfig.MaxPreviewBytes>>10)}, nil
	}
	sealed := &v1alpha1.Sealed{Recipient: recipient, Source: source}
	if sealed.Data, malformedKey = seal.For(recipient, content); malformedKey != nil {
		sealed = problem(v1alpha1.ReasonWaitingForKey, "the hub cannot seal the add-on's manifests to the key on the Lease %s: %v. The agent replaces that at its next renewal",
			v1alpha1.AgentName, malformedKey)
	}
	return &v1alpha1.OrderedManifests{Sealed: sealed}, nil
}

func (s Sealer) sourcesOf(ctx context.Context, key client.ObjectKey, order *v1alpha1.AddOnOrderSpec) (sources manifestSources, err error) {
	sources = manifestSources{
		cluster: key.Namespace, forDiff: order.Action == v1alpha1.ActionCheck, configs: map[v1alpha1.ConfigReference]*metav1.PartialObjectMetadata{},
	}
	var cluster clusterv1.ManagedCluster
	if err := s.Client.Get(ctx, client.ObjectKey{Name: key.Namespace}, &cluster); client.IgnoreNotFound(err) != nil {
		return sources, fmt.Errorf("read the ManagedCluster: %w", err)
	}
	sources.registries = cluster.Annotations[clusterv1.ClusterImageRegistriesAnnotationKey]
	if sources.ocm, err = index.OCM(ctx, s.Client, key); err != nil {
		return sources, err
	}
	releases, errReleases := index.ReleaseSet(ctx, s.Client, key.Name)
	placed, errPlaced := s.placedConfigs(ctx, sources.ocm.Management, key.Namespace)
	if err := cmp.Or(errReleases, errPlaced); err != nil {
		return sources, err
	}
	release := &v1alpha1.AddOnRelease{Spec: v1alpha1.AddOnReleaseSpec{Configs: order.Configs}}
	sources.effective = sources.ocm.EffectiveAfter(release, releases.Release(cmp.Or(order.Selection.Version, order.From)), placed)
	for _, ref := range sources.references() {
		config, at := ocmconfig.Metadata(ref.Resource), client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
		err := s.Client.Get(ctx, at, config)
		if err != nil {
			err = s.Live.Get(ctx, at, config) // it may be too new for the cache
		}
		if client.IgnoreNotFound(err) != nil {
			return sources, fmt.Errorf("read the %s: %w", ocmconfig.Describe(ref), err)
		}
		if err == nil {
			sources.configs[ref] = config
		}
	}
	return sources, nil
}

// placedConfigs returns the configs of the last of an add-on's Placements that selects a cluster.
func (s Sealer) placedConfigs(ctx context.Context, management *addonv1beta1.ClusterManagementAddOn, cluster string) ([]addonv1beta1.AddOnConfig, error) {
	if management == nil || management.Spec.InstallStrategy.Type != addonv1beta1.AddonInstallStrategyPlacements {
		return nil, nil
	}
	placements := management.Spec.InstallStrategy.Placements
	if !slices.ContainsFunc(placements, func(p addonv1beta1.PlacementStrategy) bool { return len(p.Configs) > 0 }) {
		return nil, nil
	}
	for _, placement := range slices.Backward(placements) {
		placed, err := index.Placed(ctx, s.Client, v1alpha1.PlacementReference{Namespace: placement.Namespace, Name: placement.Name})
		if err != nil || placed.Has(cluster) {
			return placement.Configs, err
		}
	}
	return nil, nil
}

func (m manifestSources) references() []v1alpha1.ConfigReference {
	refs := []v1alpha1.ConfigReference{m.effective.Template, m.effective.Config, m.effective.DefaultTemplate, m.effective.ConfigBefore}
	return slices.DeleteFunc(refs, func(ref v1alpha1.ConfigReference) bool { return ref.Name == "" })
}

// hash changes when the manifests may have. It is not derived from their content.
func (m manifestSources) hash() string {
	parts := []string{m.registries}
	for _, ref := range m.references() {
		parts = append(parts, revisionOf(cmp.Or(m.configs[ref], &metav1.PartialObjectMetadata{})))
	}
	for i := range m.ocm.Works {
		parts = append(parts, revisionOf(&m.ocm.Works[i]), fmt.Sprint(ocmconfig.IsApplied(&m.ocm.Works[i])))
	}
	return plan.Hash(parts...)
}

func revisionOf(o metav1.Object) string { return fmt.Sprint(o.GetUID(), "/", o.GetGeneration()) }

// read gets the content of the sources, which the cache does not have.
func (s Sealer) read(ctx context.Context, sources manifestSources) (rendering ocmconfig.Rendering, previewing ocmconfig.PreviewInput, err error) {
	rendering = ocmconfig.Rendering{Cluster: sources.cluster, ClusterRegistries: sources.registries}
	previewing.ForDiff = sources.forDiff
	for _, ref := range sources.references() {
		var (
			template addonv1alpha1.AddOnTemplate
			config   addonv1beta1.AddOnDeploymentConfig
		)
		switch metadata := sources.configs[ref]; {
		case metadata == nil:
		case ref.Resource == v1alpha1.ConfigTemplate:
			err = s.readConfig(ctx, ref, metadata, &template)
		default:
			err = s.readConfig(ctx, ref, metadata, &config)
		}
		if err != nil {
			return rendering, previewing, fmt.Errorf("read the %s: %w", ocmconfig.Describe(ref), err)
		}
		previewing.Variables = append(previewing.Variables, config.Spec.CustomizedVariables...)
		if ref == sources.effective.Template {
			rendering.Template = template.Spec
		}
		if ref == sources.effective.Config {
			rendering.Config = config.Spec
		}
		if ref == sources.effective.DefaultTemplate {
			previewing.ManifestConfigs = template.Spec.AgentSpec.ManifestConfigs
		}
	}
	for _, cached := range sources.ocm.Works {
		work, err := index.Find[workv1.ManifestWork](ctx, s.Live, client.ObjectKeyFromObject(&cached))
		if err != nil {
			return rendering, previewing, fmt.Errorf("read the ManifestWork %s: %w", cached.Name, err)
		}
		if work != nil {
			previewing.Works = append(previewing.Works, *work)
		}
	}
	return rendering, previewing, nil
}

// readConfig fills in the config that some metadata stands for.
func (s Sealer) readConfig(ctx context.Context, ref v1alpha1.ConfigReference, metadata metav1.Object, into runtime.Object) error {
	remembered, _ := s.Configs.Get(revisionOf(metadata))
	config, known := remembered.(*unstructured.Unstructured)
	if !known {
		config = ocmconfig.Blank(ref.Resource)
		if err := s.Live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, config); err != nil {
			return err
		}
		s.Configs.Add(revisionOf(config), config)
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(config.Object, into)
}
