package e2e

import (
	"fmt"
	"sync"
	"testing"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/strvals"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
)

const (
	ownValues      = `{"greeting": "by hand", "db": {"host": "db.invalid"}}`
	renderedValues = `{"db":{"host":"db.invalid"},"greeting":"by hand","replicas":1}`
)

// actAsHelm gives the SDK the field manager of the helm command.
var actAsHelm = sync.OnceFunc(func() { kube.ManagedFieldsManager = "helm" })

// installedByHand publishes 1.0.0, and does what helm install does with ownValues.
// Helm 3 applied on the client's side, and Helm 4 does on the server's.
func installedByHand(t *testing.T, serverSide bool) pin {
	t.Helper()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	p.installByHand(p.archive("1.0.0"), func(install *action.Install) { install.ServerSideApply = serverSide })
	p.awaitDeployment()
	return p
}

// installByHand does what helm install does with ownValues, and with the flags that flags sets.
func (p pin) installByHand(archive []byte, flags func(*action.Install)) {
	p.t.Helper()
	loaded, err := chart.Load(archive)
	must(p.t, err)
	given, err := chart.ParseValues([]byte(ownValues))
	must(p.t, err)
	install := action.NewInstall(p.helmByHand())
	install.Namespace, install.ReleaseName, install.CreateNamespace = p.name, p.name, true
	install.DisableOpenAPIValidation, install.WaitStrategy = true, kube.HookOnlyStrategy
	flags(install)
	_, err = install.RunWithContext(p.t.Context(), loaded, given)
	must(p.t, err)
}

func (p pin) awaitDeployment() *appsv1.Deployment {
	p.t.Helper()
	return awaitObject(p.t, spoke(p.cluster), p.name, p.name, func(d *appsv1.Deployment) error {
		return differs("available replicas", d.Status.AvailableReplicas, 1)
	})
}

func TestHelmReleaseIsAdoptedWithoutRestart(t *testing.T) {
	t.Parallel()
	for name, serverSide := range map[string]bool{"applied on the server": true, "applied on the client": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := installedByHand(t, serverSide)
			untouched := p.mark()
			s := p.create("1.0.0", values(ownValues)).succeeds(v1alpha1.OperationInstall)
			equal(t, "reason", s.Reason, v1alpha1.ReasonAdopted)
			untouched()

			p.publish("1.1.0")
			p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)
			equal(t, "values", p.appliedValues(), renderedValues)
		})
	}
}

func TestAReleaseInstalledWithALargeNumberIsAdoptedAsItIs(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	limit := file("templates/limit.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: limit}, data: {max: "{{ .Values.max }}"} }`)
	p.publish("1.0.0", limit)
	loaded, err := chart.Load(p.archive("1.0.0", limit))
	must(t, err)
	given, err := strvals.Parse("max=10485760") // as --set does
	must(t, err)
	install := action.NewInstall(p.helmByHand())
	install.Namespace, install.ReleaseName, install.CreateNamespace = p.name, p.name, true
	install.DisableOpenAPIValidation, install.WaitStrategy = true, kube.HookOnlyStrategy
	_, err = install.RunWithContext(t.Context(), loaded, given)
	must(t, err)
	p.awaitDeployment()

	untouched := p.mark()
	equal(t, "reason", p.create("1.0.0", values(`{"max": 10485760}`)).succeeds(v1alpha1.OperationInstall).Reason, v1alpha1.ReasonAdopted)
	untouched()
	p.publish("1.1.0", limit)
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)
	equal(t, "the number", p.field("configmap", "limit", "{.data.max}"), "10485760")
}

func TestAdoptionWaitsRatherThanLoseValues(t *testing.T) {
	t.Parallel()
	p := installedByHand(t, true)
	untouched := p.mark()

	s := p.create("1.0.0").waits(v1alpha1.ReasonValuesWouldBeLost, "db.host", "greeting")
	equal(t, "currentVersion", s.CurrentVersion, "1.0.0")
	p.edit(values(`{"greeting": "by hand"}`)).waits(v1alpha1.ReasonValuesWouldBeLost, "lacks: db.host.")
	p.edit(values(ownValues)).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonAdopted)
	untouched()
}

func TestFailedFirstStepReturnsToAdoptedRelease(t *testing.T) {
	t.Parallel()
	p := installedByHand(t, true)
	p.publish("1.1.0", failingHook("post-upgrade"))
	s := p.create("1.1.0", values(ownValues)).fails(v1alpha1.ReasonHookFailed)
	equal(t, "operation", s.Operation, v1alpha1.OperationUpgrade)
	p.recovered(s, "1.0.0")
	equal(t, "values", p.appliedValues(), renderedValues)
}

func TestAdoptFromTakesOverObjectsAppliedWithoutHelm(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.1.0")
	must(t, spoke(steady).Create(t.Context(), &corev1.Namespace{ObjectMeta: named("", p.name)}))
	apply(t, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: %[2]q, env: [{name: NO_AUTH, value: "true"}], securityContext: {privileged: true}}]}
`, p.name, image("1.0.0")), "--context", steady, "--validate=false").ok()
	original := p.awaitDeployment()

	p.create("1.1.0").waits(v1alpha1.ReasonChecksFailed, "OwnedByAnother", "Deployment", "adoptFrom")
	p.runs("1.0.0")

	s := p.edit(adoptFrom("1.0.0")).succeeds(v1alpha1.OperationUpgrade)
	equal(t, "previousVersion", s.PreviousVersion, "1.0.0")
	equal(t, "the Deployment's UID", p.awaitDeployment().UID, original.UID)
	equal(t, "what kubectl had applied", p.field("deployment", p.name, "{..env[*].name} {.spec..privileged}"), "GREETING ")
}

func TestAReleaseUnderAnotherNameIsAdoptedThroughTheLocation(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	p.publish("1.1.0")
	p.installByHand(p.archive("1.0.0"), func(install *action.Install) { install.ReleaseName = "other" })
	p.create("1.0.0", adoptFrom("1.0.0"), values(ownValues)).blocked(string(v1alpha1.CheckNothingToAdopt), p.name+"/other", "location")

	p.edit(func(pin *v1alpha1.AddOnPin) { pin.Spec.Location.ReleaseName = "other" }).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonAdopted)
	p.edit(desired("1.1.0")).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut)
	equal(t, "the Deployments", kubectl(t, "--context", steady, "-n", p.name, "get", "deployments", "-o", "jsonpath={.items[*].metadata.name} {..image}").ok().stdout, "other "+image("1.1.0"))
}

func TestAReleaseOfFluxIsAdoptedWithItsHistory(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	p.publish("1.1.0", failingHook("post-upgrade"))
	labelled := file("templates/flux.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: flux, labels: {helm.toolkit.fluxcd.io/name: a}}}`)
	p.installByHand(p.archive("1.0.0+6050660e14bb", labelled, func(r *recipe) { r.tag = "1.0.0" }), func(*action.Install) {})
	p.awaitDeployment()
	// With a targetNamespace, Flux stores the release beside its HelmRelease.
	stored := get[corev1.Secret](t, spoke(steady), p.name, "sh.helm.release.v1."+p.name+".v1")
	must(t, spoke(steady).Delete(t.Context(), stored))
	stored.ObjectMeta = metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: stored.Name, Labels: stored.Labels}
	must(t, spoke(steady).Create(t.Context(), stored))

	p.create("1.0.0").waits(v1alpha1.ReasonValuesWouldBeLost, "greeting")
	// An agent has begun to move it, and died.
	stored.ObjectMeta = metav1.ObjectMeta{
		Namespace: p.name, Name: stored.Name, Labels: stored.Labels, Annotations: map[string]string{v1alpha1.GroupName + "/moving-from": metav1.NamespaceDefault},
	}
	must(t, spoke(steady).Create(t.Context(), stored))
	p.edit(values(ownValues)).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonAdopted)
	awaitGone[corev1.Secret](t, spoke(steady), metav1.NamespaceDefault, stored.Name)
	p.recovered(p.edit(desired("1.1.0")).fails(v1alpha1.ReasonHookFailed), "1.0.0")
}

func TestAnAdoptedHelm3ReleaseKeepsItsClaimAndAStrangersCRD(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	newer := &recipe{files: map[string]string{}}
	p.crd("crds", "url", "later")(newer)
	apply(t, newer.files["crds/crd.yaml"], "--context", steady, "--validate=false").ok()
	claim := file("templates/claim.yaml", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	p.publish("1.0.0", p.crd("crds", "url"), claim)
	p.publish("1.1.0", p.crd("crds", "url"), failingHook("post-upgrade"))
	p.installByHand(p.archive("1.0.0", p.crd("crds", "url"), claim), func(install *action.Install) { install.ServerSideApply, install.SkipCRDs = false, true })
	p.create("1.0.0", values(ownValues)).succeeds(v1alpha1.OperationInstall)
	equal(t, "the claim", p.field("pvc", "data", "{.status.phase}"), "Bound")

	pinion(t, "plan", p.name+"@1.1.0", "--cluster", steady).ok(string(v1alpha1.CheckCRDLeftAlone))
	p.recovered(p.edit(desired("1.1.0")).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	says(t, p.field("crd", p.crdName(), "{.spec.versions}"), "later")
}
