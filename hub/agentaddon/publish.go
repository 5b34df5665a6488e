package agentaddon

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/index"
)

// publisher creates the agent's ClusterManagementAddOn, and the release of the
// hub's own version, when they are missing. It never edits either.
type publisher struct {
	client     client.Client
	hubVersion v1alpha1.Version
	image      string
}

func setupPublisher(mgr manager.Manager, hubVersion v1alpha1.Version, image string) error {
	ofAgent := predicate.NewPredicateFuncs(func(o client.Object) bool { return index.AddOnOf(o) == v1alpha1.AgentName })
	return builder.ControllerManagedBy(mgr).
		Named("agent-publisher").
		For(&addonv1beta1.ClusterManagementAddOn{}, builder.WithPredicates(ofAgent)).
		Watches(&v1alpha1.AddOnRelease{}, requeue.AddOnAfter(0), builder.WithPredicates(ofAgent)).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			q.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: v1alpha1.AgentName}})
			return nil
		})).
		Complete(requeue.OnRace(&publisher{client: mgr.GetClient(), hubVersion: hubVersion, image: image}))
}

func (p *publisher) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, errors.Join(p.ensureRelease(ctx), p.ensureManagementAddOn(ctx))
}

func (p *publisher) ensureRelease(ctx context.Context) error {
	releases, err := index.ReleaseSet(ctx, p.client, v1alpha1.AgentName)
	if err != nil || releases.Release(p.hubVersion) != nil {
		return err
	}
	if err := p.client.Create(ctx, &v1alpha1.AddOnRelease{
		ObjectMeta: createdMeta("", v1alpha1.AgentName+"-"+strings.ToLower(strings.ReplaceAll(string(p.hubVersion), "+", "-"))),
		Spec: v1alpha1.AddOnReleaseSpec{
			AddOn: v1alpha1.AgentName, Version: p.hubVersion,
			Agent: &v1alpha1.AgentDelivery{Image: p.image, Layout: currentLayout},
		},
	}); err != nil {
		return fmt.Errorf("create the agent's AddOnRelease: %w", err)
	}
	return nil
}

func (p *publisher) ensureManagementAddOn(ctx context.Context) error {
	existing, err := index.Find[addonv1beta1.ClusterManagementAddOn](ctx, p.client, client.ObjectKey{Name: v1alpha1.AgentName})
	if err != nil || existing != nil {
		return err
	}
	if err := p.client.Create(ctx, &addonv1beta1.ClusterManagementAddOn{
		ObjectMeta: createdMeta("", v1alpha1.AgentName),
		Spec: addonv1beta1.ClusterManagementAddOnSpec{
			AddOnMeta:       addonv1beta1.AddOnMeta{DisplayName: "Pinion agent", Description: "Carries out Pinion's orders on a managed cluster"},
			InstallStrategy: addonv1beta1.InstallStrategy{Type: addonv1beta1.AddonInstallStrategyManual},
			DefaultConfigs: []addonv1beta1.AddOnConfig{{
				ConfigGroupResource: configKind,
				ConfigReferent:      addonv1beta1.ConfigReferent{Name: addonv1beta1.ReservedNoDefaultConfigName},
			}},
		},
	}); err != nil {
		return fmt.Errorf("create the agent's ClusterManagementAddOn: %w", err)
	}
	return nil
}

func createdMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.CreatedLabel: "true"}}
}
