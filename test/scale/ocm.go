package scale

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	addonv1alpha1 "open-cluster-management.io/api/addon/v1alpha1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workclient "open-cluster-management.io/api/client/work/clientset/versioned"
	workv1informers "open-cluster-management.io/api/client/work/informers/externalversions/work/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// The template has no workload, which is the least work that OCM can be given.
const template = `
metadata: {name: %[1]s-%[2]s}
spec:
  addonName: %[1]s
  agentSpec:
    workload:
      manifests:
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: %[1]s}, data: {version: "%[2]s"}}
`

// PublishTemplate creates a version of an add-on that OCM delivers, and returns it as a list of configs.
func (f *Fleet) PublishTemplate(ctx context.Context, addOn string, v v1alpha1.Version) ([]addonv1beta1.AddOnConfig, error) {
	var t addonv1alpha1.AddOnTemplate
	if err := yaml.Unmarshal(fmt.Appendf(nil, template, addOn, v), &t); err != nil {
		return nil, err
	}
	return []addonv1beta1.AddOnConfig{{
		ConfigGroupResource: addonv1beta1.ConfigGroupResource{Group: addonv1beta1.GroupName, Resource: string(v1alpha1.ConfigTemplate)},
		ConfigReferent:      addonv1beta1.ConfigReferent{Name: t.Name},
	}}, f.Client.Create(ctx, &t)
}

// PlaceEverywhere creates a Placement of every cluster, and what OCM's registration would for it.
func (f *Fleet) PlaceEverywhere(ctx context.Context) (addonv1beta1.PlacementRef, error) {
	in := metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "global"}
	binding := &clusterv1beta2.ManagedClusterSetBinding{ObjectMeta: in, Spec: clusterv1beta2.ManagedClusterSetBindingSpec{ClusterSet: in.Name}}
	err := errors.Join(
		f.Client.Create(ctx, &clusterv1beta2.ManagedClusterSet{ObjectMeta: metav1.ObjectMeta{Name: in.Name}, Spec: clusterv1beta2.ManagedClusterSetSpec{
			ClusterSelector: clusterv1beta2.ManagedClusterSelector{SelectorType: clusterv1beta2.LabelSelector, LabelSelector: &metav1.LabelSelector{}},
		}}),
		f.Client.Create(ctx, binding),
	)
	meta.SetStatusCondition(&binding.Status.Conditions, metav1.Condition{Type: clusterv1beta2.ClusterSetBindingBoundType, Status: metav1.ConditionTrue, Reason: "ClusterSetBound"})
	return addonv1beta1.PlacementRef{Namespace: in.Namespace, Name: in.Name},
		errors.Join(err, f.Client.Status().Update(ctx, binding), f.Client.Create(ctx, &clusterv1beta1.Placement{ObjectMeta: in}))
}

// AnswerWorks stands in for every cluster's work agent until the fleet stops. It answers
// each generation of a ManifestWork at once, with one write, and all share one watch.
func (f *Fleet) AnswerWorks() error {
	works, err := workclient.NewForConfig(f.admin)
	if err != nil {
		return err
	}
	informer := workv1informers.NewManifestWorkInformer(works, metav1.NamespaceAll, 0, nil)
	slots := make(chan struct{}, writers)
	answer := func(o any) {
		work := o.(*workv1.ManifestWork)
		if c := meta.FindStatusCondition(work.Status.Conditions, workv1.WorkApplied); c != nil && c.ObservedGeneration == work.Generation {
			return
		}
		work = work.DeepCopy()
		for _, kind := range []string{workv1.WorkApplied, workv1.WorkAvailable} {
			meta.SetStatusCondition(&work.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, ObservedGeneration: work.Generation})
		}
		slots <- struct{}{}
		f.agents.Go(func() {
			defer func() { <-slots }()
			// After a conflict the watch brings the work again.
			_, _ = works.WorkV1().ManifestWorks(work.Namespace).UpdateStatus(f.life, work, metav1.UpdateOptions{})
		})
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: answer, UpdateFunc: func(_, o any) { answer(o) }})
	f.agents.Go(func() { informer.RunWithContext(f.life) })
	return err
}
