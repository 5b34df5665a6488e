package chaos

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/chaos/observer"
)

// sabotage breaks each promise, as a faulty Pinion would, and expects the observer to say so.
func (f *fleet) sabotage(t *testing.T) {
	const addOn = observer.AddOnPrefix + "doomed"
	ctx, cluster, other := t.Context(), f.Clusters()[0], f.Clusters()[1]
	spoke, pin := f.client(t, cluster), &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: addOn}}
	merge := func(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }
	reports := func(promise observer.Promise, text string, sabotage func() error) {
		t.Helper()
		reported := func() bool {
			return slices.ContainsFunc(f.observer.Violations(), func(v observer.Violation) bool { return v.Promise == promise && strings.Contains(v.Text, text) })
		}
		if reported() {
			t.Fatalf("%q was reported before it was so", text)
		}
		must(t, insist(ctx, sabotage))
		if !await(ctx, reported) {
			t.Fatalf("%q was not reported as breaking %q, in %v", text, promise, f.observer.Violations())
		}
	}
	retemplate := func(spoke client.Client, template string) func() error {
		return func() error {
			return spoke.Patch(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: addOn, Name: "app"}},
				client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec": {"template": `+template+`}}`)))
		}
	}
	must(t, f.reach(ctx, cluster, addOn, withData))
	must(t, f.reach(ctx, cluster, addOn, plain))
	must(t, f.reach(ctx, other, addOn, withData))

	must(t, f.freeze(ctx, other))
	must(t, f.edit(ctx, other, addOn, func(spec *v1alpha1.AddOnPinSpec) { spec.DesiredVersion = plain.version() }))
	f.awaitPin(t, other, addOn, "frozen", func(s v1alpha1.AddOnPinStatus) bool { return s.Reason == v1alpha1.ReasonExcluded })
	reports(observer.NothingMovesUnasked, "no request is open and unfrozen",
		retemplate(f.client(t, other), `{"spec": {"containers": [{"name": "app", "image": "registry.invalid/app:`+string(plain.version())+`"}]}}`))

	reports(observer.NothingMovesUnasked, "was restarted", retemplate(spoke, `{"metadata": {"annotations": {"restart": "now"}}}`))
	reports(observer.NothingMovesUnasked, "to 1.0.0", retemplate(spoke, `{"spec": {"containers": [{"name": "app", "image": "registry.invalid/app:1.0.0"}]}}`))
	reports(observer.NothingMovesUnasked, "by no person", func() error { return f.hub.Patch(ctx, pin, merge(`{"spec": {"values": {"note": "other"}}}`)) })
	reports(observer.NoDataIsLost, "persistentvolumeclaims/"+addOn, func() error {
		return spoke.Delete(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: addOn, Name: "data"}})
	})

	must(t, f.publish(ctx, addOn, crashing))
	must(t, f.edit(ctx, cluster, addOn, func(spec *v1alpha1.AddOnPinSpec) { spec.DesiredVersion = crashing.version() }))
	if !await(ctx, func() bool {
		pin := f.observer.Pin(cluster, addOn)
		return pin.Current() && pin.Status.Reason == v1alpha1.ReasonWaitingForWorkloads
	}) {
		t.Fatal("the broken version was not applied")
	}
	must(t, f.kill(ctx, cluster, func() error {
		reports(observer.StartedWorkFinishes, "is pending-upgrade", func() error { f.observer.Convict(f.observer.Unfinished(0)); return nil })
		return nil
	}))
	reports(observer.StatusIsTrue, "has not been fully rolled out", func() error { return f.hub.Status().Patch(ctx, pin, merge(`{"status": {"state": "Succeeded"}}`)) })
	reports(observer.StartedWorkFinishes, "its work has not ended", func() error { f.observer.Convict(about(cluster+"/"+addOn, f.observer.Unsettled())); return nil })
	reports(observer.StatusIsTrue, "never ran fully", func() error {
		return f.hub.Status().Patch(ctx, pin, merge(`{"status": {"currentVersion": "1.5.0"}}`))
	})
	reports(observer.WaitExplainsItself, `the message ""`, func() error {
		return f.hub.Status().Patch(ctx, pin, merge(`{"status": {"state": "Pending", "message": null}}`))
	})
	reports(observer.ClusterSpeaksAlone, "PUT", func() error {
		return f.hub.Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: other, Name: "too-wide"},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "pinion:agent"},
			Subjects: []rbacv1.Subject{{
				APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:open-cluster-management:cluster:" + cluster + ":addon:" + v1alpha1.AgentName,
			}},
		})
	})
}
