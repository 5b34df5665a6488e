package e2e

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

func (a *addOn) deprecate(version string) {
	a.t.Helper()
	must(a.t, hub().Patch(a.t.Context(), a.release(version), merge(`{"spec": {"deprecated": true}}`)))
	// Admission accepts from its cache, which the release's status shows to be current.
	awaitObject(a.t, hub(), "", a.release(version).Name, func(r *v1alpha1.AddOnRelease) error {
		return differs("observedGeneration", r.Status.ObservedGeneration, r.Generation)
	})
}

func TestReleaseAndItsPinInOneApply(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.push("1.0.0", p.archive("1.0.0"))
	both := fmt.Sprintf(`
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: %[1]s}
spec: {addOn: %[1]s, version: 1.0.0, helm: {chart: %[2]q}}
---`, p.name, p.source().Chart) + p.manifest("1.0.0", "")

	apply(t, both).ok()
	p.succeeds(v1alpha1.OperationInstall)
	equal(t, "unchanged objects", strings.Count(apply(t, both).ok().stdout, "unchanged"), 2)
}

func TestReleaseIsImmutableAndUnique(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	release := a.publish("1.0.0")
	for _, spec := range []string{
		`{"addOn": "other"}`,
		`{"version": "1.0.1"}`,
		`{"helm": {"chart": "` + a.source().Chart + `-other"}}`,
		`{"helm": {"digest": "sha256:` + strings.Repeat("0", 64) + `"}}`,
		`{"helm": {"namespace": "other"}}`,
		`{"helm": {"values": {"greeting": "hi"}}}`,
	} {
		refused(t, hub().Patch(t.Context(), release.DeepCopy(), merge(`{"spec": %s}`, spec)), "immutable")
	}

	second := a.release("1.0.0")
	second.Name += "-again"
	refused(t, hub().Create(t.Context(), second), release.Name, "already offers")
}

func TestReleaseInUseCannotBeDeleted(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	running, pinned := p.release("1.0.0"), p.publish("1.1.0", gated)
	p.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads)
	refused(t, hub().Delete(t.Context(), running), "in use", steady)
	refused(t, hub().Delete(t.Context(), pinned), "in use", steady)

	p.openGate()
	p.succeeds(v1alpha1.OperationUpgrade)
	must(t, hub().Delete(t.Context(), running))
}

func TestDeprecationRefusesOnlyNewPins(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0")
	p.publish("1.2.0")
	p.deprecate("1.0.0")
	p.deprecate("1.2.0")

	refused(t, hub().Create(t.Context(), p.on(remote).draft("1.0.0")), "1.0.0 is deprecated", "Valid versions: 1.1.0")
	refused(t, p.tryEdit(hub(), desired("1.2.0")), "1.2.0 is deprecated")
	p.edit(values(`{"greeting": "hi"}`)).succeeds(v1alpha1.OperationReconfigure)
}

func TestInstalledAddOnCannotChangeNamespace(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	elsewhere := p.release("1.1.0")
	elsewhere.Spec.Helm.Namespace = "elsewhere"
	must(t, hub().Create(t.Context(), elsewhere))
	refused(t, p.tryEdit(hub(), desired("1.1.0")), "elsewhere/"+p.name, "Uninstall the add-on first")
}

func TestSchemaRefusesMalformedFields(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).agentless()
	p.publish("1.0.0")
	p.create("1.0.0")
	for spec, phrase := range map[string]string{
		`{"timeout": "0s"}`:            "from 1s to 24h",
		`{"timeout": "25h"}`:           "from 1s to 24h",
		`{"timeout": "-5m"}`:           "from 1s to 24h",
		`{"timeout": "ten minutes"}`:   "from 1s to 24h",
		`{"onFailure": "Ignore"}`:      `"Rollback", "Hold"`,
		`{"deletionPolicy": "Delete"}`: `"Keep", "Uninstall"`,
		`{"adoptFrom": "old"}`:         "not a version",
		`{"desiredVersion": null}`:     "Required",
	} {
		refused(t, hub().Patch(t.Context(), p.get(), merge(`{"spec": %s}`, spec)), phrase)
	}

	for phrase, spoil := range map[string]func(*v1alpha1.AddOnReleaseSpec){
		"needs exactly one delivery": func(s *v1alpha1.AddOnReleaseSpec) { s.Helm = nil },
		"lower-case letters":         func(s *v1alpha1.AddOnReleaseSpec) { s.AddOn = "Hello" },
		"reserved":                   func(s *v1alpha1.AddOnReleaseSpec) { s.AddOn = v1alpha1.AgentName },
		"not a full version":         func(s *v1alpha1.AddOnReleaseSpec) { s.Version = "1.1" },
		"must be sha256:":            func(s *v1alpha1.AddOnReleaseSpec) { s.Helm.Digest = "abc" },
		"give either chart":          func(s *v1alpha1.AddOnReleaseSpec) { s.Helm.Chart = "hello" },
		"no tag or digest":           func(s *v1alpha1.AddOnReleaseSpec) { s.Helm.Chart += ":1.1.0" },
	} {
		release := p.release("1.1.0")
		spoil(&release.Spec)
		refused(t, hub().Create(t.Context(), release, client.DryRunAll), phrase)
	}
}

func TestTenantChoosesVersionsAndNothingMore(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0")
	user := "tenant-of-" + p.name
	must(t, hub().Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: named(steady, user),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "pinion:tenant"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	}))
	config := rest.CopyConfig(fleet.Config(sandbox.Hub))
	config.Impersonate.UserName = user
	tenant := newClient(config)
	blame := func(p *v1alpha1.AddOnPin) {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.RequestedByAnnotation, "someone-else")
	}

	eventually(t, func() error { return p.tryEdit(tenant, blame) })
	equal(t, "who asked", p.get().Annotations[v1alpha1.RequestedByAnnotation], "admin")
	must(t, p.tryEdit(tenant, blame, desired("1.1.0")))
	s := p.succeeds(v1alpha1.OperationUpgrade)
	equal(t, "who asked", []string{s.History[0].RequestedBy, s.History[1].RequestedBy}, []string{user, "admin"})

	for field, option := range map[string]pinOption{
		"spec.values needs":   values(`{"greeting": "hi"}`),
		"spec.valuesFrom":     ownSecret,
		"spec.adoptFrom":      adoptFrom("1.0.0"),
		"spec.deletionPolicy": onDelete(v1alpha1.DeletionUninstall),
		"restore":             restored,
		"spec.waive":          func(p *v1alpha1.AddOnPin) { p.Spec.Waive = append(p.Spec.Waive, v1alpha1.CheckEmptyDir) },
		"metadata.ownerReferences": func(p *v1alpha1.AddOnPin) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: "absent"}}
		},
	} {
		refused(t, p.tryEdit(tenant, option), field, `"configure"`)
	}
	refused(t, tenant.Delete(t.Context(), p.get()), "forbidden")

	// Values that an admin has set are no obstacle.
	p.edit(values(`{"greeting": "hi"}`))
	must(t, p.tryEdit(tenant, desired("1.0.0")))
}

func TestAgentWritesOnlyItsOwnReports(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	order := get[v1alpha1.AddOnOrder](t, hub(), steady, p.name)
	own, other := client.NewDryRunClient(newClient(fleet.AgentHubConfig(steady))), client.NewDryRunClient(newClient(fleet.AgentHubConfig(crashing)))
	for what, err := range map[string]error{
		"edit its order":               own.Update(t.Context(), order.DeepCopy()),
		"edit its pin":                 p.tryEdit(own, retry("1")),
		"read another cluster's order": other.Get(t.Context(), client.ObjectKeyFromObject(order), order.DeepCopy()),
		"report for another cluster":   other.Status().Update(t.Context(), order.DeepCopy()),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("an agent that tries to %s gets %v, want Forbidden", what, err)
		}
	}
}

func TestPinForUnknownClusterWaitsUntilItJoins(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	p := a.on(a.name)
	p.publish("1.0.0")
	must(t, hub().Create(t.Context(), &corev1.Namespace{ObjectMeta: named("", p.cluster)}))
	says(t, apply(t, p.manifest("1.0.0", "")).ok().stderr, "Warning", "no ManagedCluster "+p.cluster)
	p.waits(v1alpha1.ReasonClusterNotFound, p.cluster)

	must(t, hub().Create(t.Context(), &clusterv1.ManagedCluster{ObjectMeta: named("", p.cluster)}))
	p.waits(v1alpha1.ReasonWaitingForAgent)
}

const uncheckedLabel = "e2e.invalid/unchecked"

// unchecked marks an object as one that the webhooks do not see, as if it had
// been written before they were installed.
func unchecked[T client.Object](o T) T {
	o.SetLabels(map[string]string{uncheckedLabel: ""})
	return o
}

func TestWhatGetsPastAdmissionIsReportedInStatus(t *testing.T) {
	t.Parallel()
	webhooks := get[admissionv1.ValidatingWebhookConfiguration](t, hub(), "", "pinion")
	for i := range webhooks.Webhooks {
		webhooks.Webhooks[i].ObjectSelector = &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: uncheckedLabel, Operator: metav1.LabelSelectorOpDoesNotExist}},
		}
	}
	must(t, hub().Update(t.Context(), webhooks))

	p := newAddOn(t).on(steady)
	first := p.publish("1.0.0")
	eventually(t, func() error { return hub().Create(t.Context(), unchecked(p.draft("latest"))) })
	p.waits(v1alpha1.ReasonInvalidVersion, "not a version", "Valid versions: 1.0.0")
	p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationInstall)
	untouched := p.mark()

	duplicate := unchecked(p.release("v1.0.0"))
	must(t, hub().Create(t.Context(), duplicate))
	says(t, asJSON(t, p.awaitRelease(duplicate.Name, v1alpha1.ReasonDuplicateVersion).Status), first.Name)
	tagged := unchecked(p.release("1.2.0"))
	tagged.Spec.Helm.Chart += ":1.2.0"
	must(t, hub().Create(t.Context(), tagged))
	p.awaitRelease(tagged.Name, v1alpha1.ReasonInvalidRelease)
	p.publish("1.1.0")
	p.deprecate("1.1.0")

	p.edit(desired("9.9.9")).waits(v1alpha1.ReasonUnknownVersion, "no release 9.9.9")
	p.edit(desired("1.1.0")).waits(v1alpha1.ReasonDeprecatedVersion, "1.1.0 is deprecated")
	p.edit(desired("1.2.0")).waits(v1alpha1.ReasonInvalidRelease, tagged.Name)
	p.edit(desired("1.0.0"), values(fmt.Sprintf(`{"greeting": %q}`, strings.Repeat("x", v1alpha1.MaxValuesBytes))))
	s := p.waits(v1alpha1.ReasonInvalidValues, "limit of 256 KiB")
	equal(t, "currentVersion", s.CurrentVersion, "1.0.0")
	equal(t, "kstatus", kstatus(s), []string{v1alpha1.ConditionStalled})
	untouched()
}
