package install

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/certs"
	"github.com/pinion-fleet/pinion/hub/cleanup"
	"github.com/pinion-fleet/pinion/test/internal/hubtest"
)

type lifecycle struct{ *hubtest.Cluster }

// The steps build on one another.
func TestLifecycle(t *testing.T) {
	t.Parallel()
	l := &lifecycle{hubtest.Connect(t, fleet.Kubeconfig(), fleet.Clusters()[0], "fleet")}
	must(t, l.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: l.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))
	_ = t.Run("prerequisites", l.prerequisites) && t.Run("install", l.install) && t.Run("roles", l.roles) &&
		t.Run("uninstall", l.uninstall) && t.Run("reinstall", l.reinstall) &&
		t.Run("hub down", l.hubDown) && t.Run("upgrade with the hub down", l.upgrade)
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func pin(cluster string) *v1alpha1.AddOnPin {
	return &v1alpha1.AddOnPin{ObjectMeta: named(cluster, "hello"), Spec: v1alpha1.AddOnPinSpec{DesiredVersion: "1.0.0"}}
}

func (l *lifecycle) deployment() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: named(l.Namespace, "pinion-hub")}
}

func (l *lifecycle) read(t *testing.T, object client.Object) {
	t.Helper()
	must(t, l.Get(t.Context(), client.ObjectKeyFromObject(object), object))
}

func (l *lifecycle) install(t *testing.T) {
	must(t, l.Install(t, map[string]any{
		"catalogReaders": []any{map[string]any{"kind": "Group", "name": "tenants"}}, "clusterWritableLabels": []any{"example.com/load"},
	}))
	l.read(t, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named("", "pinion-cluster-labels")})
	eventually(t, "two restricted pods run on two nodes", func(ctx context.Context) error {
		var pods corev1.PodList
		if err := l.List(ctx, &pods, client.InNamespace(l.Namespace), client.MatchingFields{"status.phase": "Running"}); err != nil {
			return err
		}
		if len(pods.Items) != 2 || pods.Items[0].Spec.NodeName == pods.Items[1].Spec.NodeName {
			return fmt.Errorf("%d pods run, or they share a node", len(pods.Items))
		}
		return nil
	})
}

func (l *lifecycle) uninstall(t *testing.T) {
	must(t, l.Uninstall(t))
	for _, object := range []client.Object{
		l.deployment(),
		&admissionv1.MutatingWebhookConfiguration{ObjectMeta: named("", certs.ConfigurationName)},
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named("", certs.ConfigurationName)},
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named("", "pinion-cluster-labels")},
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named("", "pinion-cluster-labels")},
		&corev1.Secret{ObjectMeta: named(l.Namespace, certs.SecretName)},
		&rbacv1.ClusterRoleBinding{ObjectMeta: named("", "pinion:hub")},
		&rbacv1.ClusterRoleBinding{ObjectMeta: named("", "pinion:cleanup")},
	} {
		must(t, l.Gone(t.Context(), object))
	}
	// Deleting this would collect every agent.
	l.read(t, &addonv1beta1.ClusterManagementAddOn{ObjectMeta: named("", v1alpha1.AgentName)})

	// The CRDs remain, and no webhook does: this is the one time that pins can be made here.
	for cluster, finalizers := range map[string][]string{
		"kept": {v1alpha1.UninstallFinalizer, "example.com/other"}, "leaving": nil, "held": {v1alpha1.UninstallFinalizer},
	} {
		p := pin(cluster)
		p.Finalizers = finalizers
		must(t, l.Create(t.Context(), &corev1.Namespace{ObjectMeta: named("", cluster)}))
		must(t, l.Create(t.Context(), p))
		must(t, l.Create(t.Context(), &addonv1beta1.ManagedClusterAddOn{ObjectMeta: named(cluster, "hello")}))
	}
	pruned := &v1alpha1.AddOnRelease{ObjectMeta: named("", "pruned"), Spec: v1alpha1.AddOnReleaseSpec{
		AddOn: "pruned", Version: "1.0.0", Helm: &v1alpha1.HelmDelivery{ChartSource: v1alpha1.ChartSource{Chart: "oci://registry.invalid/pruned"}},
	}}
	pruned.Finalizers = []string{v1alpha1.InUseFinalizer}
	must(t, l.Create(t.Context(), pruned))
	must(t, l.Delete(t.Context(), pruned))
}

func (l *lifecycle) reinstall(t *testing.T) {
	must(t, l.Install(t, nil))
	l.read(t, pin("kept"))
}

func (l *lifecycle) hubDown(t *testing.T) {
	ctx := t.Context()
	must(t, l.SubResource("scale").Patch(ctx, l.deployment(), merge(`{"spec":{"replicas":0}}`), client.FieldOwner("kubectl"),
		client.WithSubResourceBody(&autoscalingv1.Scale{})))
	eventually(t, "the webhooks refuse a request", func(ctx context.Context) error {
		err := l.Patch(ctx, pin("kept"), merge(`{"spec":{"desiredVersion":"2.0.0"}}`), client.DryRunAll)
		if err == nil || !strings.Contains(err.Error(), "failed calling webhook") {
			return fmt.Errorf("the request ended with: %w", err)
		}
		return nil
	})

	addOn := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: named("leaving", "other")}
	config := &addonv1beta1.AddOnDeploymentConfig{ObjectMeta: named("leaving", "other")}
	work := &workv1.ManifestWork{ObjectMeta: named("leaving", "other")}
	work.Labels = map[string]string{addonv1beta1.AddonLabelKey: "other"}
	for _, object := range []client.Object{addOn, config, work} {
		must(t, l.Create(ctx, object))
		must(t, l.Patch(ctx, object, merge(`{"metadata":{"annotations":{"edited":"true"}}}`)))
	}
	must(t, l.Patch(ctx, addOn, merge(`{"spec":{"configs":[{"resource":"addondeploymentconfigs","name":"other"}]}}`)))

	leaving, held := &corev1.Namespace{ObjectMeta: named("", "leaving")}, &corev1.Namespace{ObjectMeta: named("", "held")}
	must(t, l.Delete(ctx, leaving))
	must(t, l.Delete(ctx, held))

	// Only a finalizer needs the hub, or this in its place.
	var out strings.Builder
	must(t, cleanup.Run(ctx, l.Config, &out))
	if want := "Released the pin held/hello\nReleased the pin kept/hello\nReleased the release pruned\n"; out.String() != want {
		t.Errorf("the cleanup printed %q, want %q", out.String(), want)
	}
	kept := pin("kept")
	if l.read(t, kept); len(kept.Finalizers) != 1 || kept.Finalizers[0] != "example.com/other" {
		t.Errorf("the pin has the finalizers %v, want the other one alone", kept.Finalizers)
	}
	for _, namespace := range []client.Object{leaving, held} {
		eventually(t, "the namespace is gone", func(ctx context.Context) error { return l.Gone(ctx, namespace) })
	}
}

func (l *lifecycle) upgrade(t *testing.T) {
	// A replica fills the Secret and the bundles, with the rights that the chart gives it.
	replica, stop := context.WithCancel(t.Context())
	defer stop()
	_, err := certs.Watch(replica, asAccount(l.Config, l.Namespace, "pinion-hub"), l.Namespace, certs.Options{Lifetime: day})
	must(t, err)
	stop()

	chart := hubtest.Chart(t)
	chart.Metadata.Version, chart.Metadata.AppVersion = "99.0.0", "99.0.0"
	for _, file := range chart.Files {
		if strings.HasSuffix(file.Name, "_addonpins.yaml") {
			file.Data = bytes.Replace(file.Data, []byte("    - pinion\n"), []byte("    - pinion\n    - upgraded\n"), 1)
		}
	}
	must(t, l.Upgrade(t, chart, map[string]any{"agent": map[string]any{
		"placements": []any{map[string]any{"namespace": "default", "name": "edge"}},
	}}))

	crd := &unstructured.Unstructured{}
	crd.SetAPIVersion("apiextensions.k8s.io/v1")
	crd.SetKind("CustomResourceDefinition")
	crd.SetName("addonpins." + v1alpha1.GroupName)
	l.read(t, crd)
	if categories, _, _ := unstructured.NestedStringSlice(crd.Object, "spec", "names", "categories"); len(categories) != 2 {
		t.Errorf("the CRD was not upgraded: its categories are %v", categories)
	}
	deployment := l.deployment()
	l.read(t, deployment)
	if image := deployment.Spec.Template.Spec.Containers[0].Image; image != "pinion-hub:99.0.0" || *deployment.Spec.Replicas != 0 {
		t.Errorf("the hub has %d replicas of %s, want none of the new image", *deployment.Spec.Replicas, image)
	}
	agent := &addonv1beta1.ClusterManagementAddOn{ObjectMeta: named("", v1alpha1.AgentName)}
	if l.read(t, agent); agent.Spec.InstallStrategy.Type != addonv1beta1.AddonInstallStrategyPlacements || len(agent.Spec.InstallStrategy.Placements) != 1 {
		t.Errorf("the agent's install strategy is %+v, want one Placement", agent.Spec.InstallStrategy)
	}
	secret := &corev1.Secret{ObjectMeta: named(l.Namespace, certs.SecretName)}
	webhooks := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named("", certs.ConfigurationName)}
	l.read(t, secret)
	if l.read(t, webhooks); len(secret.Data) == 0 || len(webhooks.Webhooks[0].ClientConfig.CABundle) == 0 {
		t.Error("the upgrade discarded the certificate or its bundle")
	}
}
