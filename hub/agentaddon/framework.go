package agentaddon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	kubeinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"open-cluster-management.io/addon-framework/pkg/addonmanager"
	frameworkindex "open-cluster-management.io/addon-framework/pkg/index"
	"open-cluster-management.io/addon-framework/pkg/utils"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	addonclient "open-cluster-management.io/api/client/addon/clientset/versioned"
	addoninformers "open-cluster-management.io/api/client/addon/informers/externalversions"
	clusterclient "open-cluster-management.io/api/client/cluster/clientset/versioned"
	clusterinformers "open-cluster-management.io/api/client/cluster/informers/externalversions"
	workclient "open-cluster-management.io/api/client/work/clientset/versioned"
	workinformers "open-cluster-management.io/api/client/work/informers/externalversions"
	workv1informers "open-cluster-management.io/api/client/work/informers/externalversions/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// resync is how soon addon-framework repairs what it does not watch, such as a deleted RoleBinding.
const resync = 10 * time.Minute

// framework runs addon-framework as a Runnable, on informers that hold the
// agent's objects and no other add-on's.
type framework struct {
	manager    *addonmanager.BaseAddonManagerImpl
	cache      cache.Cache
	workClient workclient.Interface
	// works have their manifests, unlike those in the hub's own cache.
	works workv1informers.ManifestWorkInformer
	store *configStore

	kube     kubeinformers.SharedInformerFactory
	work     workinformers.SharedInformerFactory
	addOns   addoninformers.SharedInformerFactory
	clusters clusterinformers.SharedInformerFactory
	configs  dynamicinformer.DynamicSharedInformerFactory
}

func newFramework(mgr manager.Manager, namespace string) (*framework, error) {
	config, http := mgr.GetConfig(), mgr.GetHTTPClient()
	kube, kubeErr := kubernetes.NewForConfigAndClient(config, http)
	work, workErr := workclient.NewForConfigAndClient(config, http)
	addOns, addOnErr := addonclient.NewForConfigAndClient(config, http)
	clusters, clusterErr := clusterclient.NewForConfigAndClient(config, http)
	configs, configErr := dynamic.NewForConfigAndClient(config, http)
	if err := errors.Join(kubeErr, workErr, addOnErr, clusterErr, configErr); err != nil {
		return nil, err
	}

	labelled := func(o *metav1.ListOptions) { o.LabelSelector = addonv1beta1.AddonLabelKey + "=" + v1alpha1.AgentName }
	named := func(o *metav1.ListOptions) { o.FieldSelector = "metadata.name=" + v1alpha1.AgentName }
	strip := cache.TransformStripManagedFields()
	f := &framework{
		manager:    addonmanager.NewBaseAddonManagerImpl(config),
		cache:      mgr.GetCache(),
		workClient: work,
		kube:       kubeinformers.NewSharedInformerFactoryWithOptions(kube, resync, kubeinformers.WithTweakListOptions(labelled)),
		work:       workinformers.NewSharedInformerFactoryWithOptions(work, resync, workinformers.WithTweakListOptions(labelled), workinformers.WithTransform(strip)),
		addOns:     addoninformers.NewSharedInformerFactoryWithOptions(addOns, resync, addoninformers.WithTweakListOptions(named), addoninformers.WithTransform(strip)),
		clusters:   clusterinformers.NewSharedInformerFactoryWithOptions(clusters, resync, clusterinformers.WithTransform(strip)),
		configs:    dynamicinformer.NewDynamicSharedInformerFactory(configs, resync),
	}
	f.works = f.work.Work().V1().ManifestWorks()
	f.store = &configStore{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), namespace: namespace,
		informer: f.configs.ForResource(utils.AddOnDeploymentConfigGVR),
	}
	return f, errors.Join(f.addIndexes(), f.manager.AddAgent(&addOn{
		client:  mgr.GetClient(),
		live:    mgr.GetAPIReader(),
		works:   f.works.Lister(),
		configs: f.store,
	}))
}

// addIndexes adds those that addon-framework expects of informers that it is given.
func (f *framework) addIndexes() error {
	addOns := f.addOns.Addon().V1beta1()
	return errors.Join(
		f.works.Informer().AddIndexers(toolscache.Indexers{
			frameworkindex.ManifestWorkByAddon:           frameworkindex.IndexManifestWorkByAddon,
			frameworkindex.ManifestWorkByHostedAddon:     frameworkindex.IndexManifestWorkByHostedAddon,
			frameworkindex.ManifestWorkHookByHostedAddon: frameworkindex.IndexManifestWorkHookByHostedAddon,
		}),
		addOns.ManagedClusterAddOns().Informer().AddIndexers(toolscache.Indexers{
			frameworkindex.ManagedClusterAddonByNamespace: frameworkindex.IndexManagedClusterAddonByNamespace,
			frameworkindex.AddonByConfig:                  frameworkindex.IndexAddonByConfig,
		}),
		addOns.ClusterManagementAddOns().Informer().AddIndexers(toolscache.Indexers{
			frameworkindex.ClusterManagementAddonByConfig: frameworkindex.IndexClusterManagementAddonByConfig,
		}),
	)
}

// Start runs addon-framework until ctx ends.
func (f *framework) Start(ctx context.Context) error {
	if err := f.manager.StartWithInformers(ctx, f.workClient, f.works, f.kube, f.addOns, f.clusters, f.configs); err != nil {
		return fmt.Errorf("start the agent's add-on manager: %w", err)
	}
	for _, factory := range []interface{ Start(<-chan struct{}) }{f.kube, f.work, f.addOns, f.clusters, f.configs} {
		factory.Start(ctx.Done())
	}
	if err := f.followOrders(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("watch the agent's orders: %w", err)
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := f.store.deleteUnused(ctx, time.Now()); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot delete unused copies of the agent's configuration")
		}
	}, resync)
	return nil
}

// followOrders has a cluster's manifests rendered again when its selection changes.
func (f *framework) followOrders(ctx context.Context) error {
	orders, err := f.cache.GetInformer(ctx, &v1alpha1.AddOnOrder{})
	if err != nil {
		return err
	}
	changed := func(before, after any) {
		old, _ := before.(*v1alpha1.AddOnOrder)
		if order, ok := after.(*v1alpha1.AddOnOrder); ok && order.Name == v1alpha1.AgentName &&
			(selected(order) != selected(old) || selectedConfig(order) != selectedConfig(old)) {
			f.manager.Trigger(order.Namespace, order.Name)
		}
	}
	_, err = orders.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: func(o any) { changed(nil, o) }, UpdateFunc: changed})
	return err
}

// clustersUsing maps an AddOnDeploymentConfig to the agents for which OCM has chosen it.
func (f *framework) clustersUsing(_ context.Context, config client.Object) (requests []reconcile.Request) {
	addOns, _ := f.addOns.Addon().V1beta1().ManagedClusterAddOns().Lister().List(labels.Everything()) // a lister's List cannot fail
	changed := addonv1beta1.ConfigReferent{Namespace: config.GetNamespace(), Name: config.GetName()}
	for _, addOn := range addOns {
		if slices.ContainsFunc(addOn.Status.ConfigReferences, func(ref addonv1beta1.ConfigReference) bool {
			return ref.DesiredConfig != nil && ref.DesiredConfig.ConfigReferent == changed
		}) {
			requests = append(requests, reconcile.Request{NamespacedName: keyOf(addOn.Namespace)})
		}
	}
	return requests
}
