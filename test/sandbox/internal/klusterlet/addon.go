package klusterlet

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	addonclient "open-cluster-management.io/api/client/addon/clientset/versioned"
	addoninformers "open-cluster-management.io/api/client/addon/informers/externalversions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// addOn looks after the ManagedClusterAddOn of Pinion's agent. Only its loop uses it.
type addOn struct {
	Options
	hub, spoke client.Client
	// pending is the certificate request that awaits its answer, or nil.
	pending *request
}

func startAddOn(ctx context.Context, o Options, hub, spoke client.Client) error {
	hubClient, hubErr := addonclient.NewForConfig(o.Hub)
	spokeClient, spokeErr := kubernetes.NewForConfig(o.Spoke)
	if err := errors.Join(hubErr, spokeErr); err != nil {
		return err
	}
	named := func(name string) func(*metav1.ListOptions) {
		return func(o *metav1.ListOptions) { o.FieldSelector = "metadata.name=" + name }
	}
	onHub := addoninformers.NewSharedInformerFactoryWithOptions(hubClient, 0,
		addoninformers.WithNamespace(o.Cluster), addoninformers.WithTweakListOptions(named(v1alpha1.AgentName)))
	onSpoke := informers.NewSharedInformerFactoryWithOptions(spokeClient, 0, informers.WithTweakListOptions(named(HubSecret)))
	loop, key := NewLoop(), Always(v1alpha1.AgentName)
	if err := errors.Join(
		loop.On(onHub.Addon().V1beta1().ManagedClusterAddOns().Informer(), key),
		loop.On(onHub.Addon().V1beta1().ClusterManagementAddOns().Informer(), key),
		loop.On(onSpoke.Core().V1().Secrets().Informer(), key),
	); err != nil {
		return err
	}
	onHub.Start(ctx.Done())
	onSpoke.Start(ctx.Done())
	go loop.Run(ctx, (&addOn{Options: o, hub: hub, spoke: spoke}).sync)
	return nil
}

func (a *addOn) sync(ctx context.Context, name string) error {
	management, managed := &addonv1beta1.ClusterManagementAddOn{}, &addonv1beta1.ManagedClusterAddOn{}
	if err := a.hub.Get(ctx, client.ObjectKey{Name: name}, management); err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := a.hub.Get(ctx, client.ObjectKey{Namespace: a.Cluster, Name: name}, managed); err != nil {
		return client.IgnoreNotFound(err)
	}
	if len(managed.OwnerReferences) == 0 {
		kind := schema.FromAPIVersionAndKind(addonv1beta1.GroupVersion.String(), "ClusterManagementAddOn")
		managed.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(management, kind)}
		return a.hub.Update(ctx, managed)
	}

	before := managed.Status.DeepCopy()
	managed.Status.ConfigReferences = configReferences(management, managed)
	setCondition(&managed.Status.Conditions, addonv1beta1.ManagedClusterAddOnConditionConfigured, 0, nil)
	var registration *addonv1beta1.KubeClientConfig
	for _, r := range managed.Status.Registrations {
		if r.KubeClient != nil {
			registration, r.KubeClient.Driver = r.KubeClient, string(a.Driver)
		}
	}
	if !equality.Semantic.DeepEqual(*before, managed.Status) {
		return a.hub.Status().Update(ctx, managed)
	}
	if registration == nil {
		return nil
	}
	return a.register(ctx, managed.Status.Namespace, registration.Subject)
}

// configReferences chooses an add-on's own configs, or else the defaults.
// addon-framework fills in their generations and hashes.
func configReferences(management *addonv1beta1.ClusterManagementAddOn, managed *addonv1beta1.ManagedClusterAddOn) (refs []addonv1beta1.ConfigReference) {
	configs := managed.Spec.Configs
	if len(configs) == 0 {
		configs = management.Spec.DefaultConfigs
	}
	for _, config := range configs {
		known := slices.IndexFunc(managed.Status.ConfigReferences, func(ref addonv1beta1.ConfigReference) bool {
			return ref.ConfigGroupResource == config.ConfigGroupResource && ref.DesiredConfig != nil && ref.DesiredConfig.ConfigReferent == config.ConfigReferent
		})
		if known >= 0 {
			refs = append(refs, managed.Status.ConfigReferences[known])
		} else if config.Name != addonv1beta1.ReservedNoDefaultConfigName {
			refs = append(refs, addonv1beta1.ConfigReference{
				ConfigGroupResource: config.ConfigGroupResource,
				DesiredConfig:       &addonv1beta1.ConfigSpecHash{ConfigReferent: config.ConfigReferent},
			})
		}
	}
	return refs
}
