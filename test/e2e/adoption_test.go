package e2e

import (
	"fmt"
	"sync"
	"testing"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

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
	actAsHelm()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	loaded, err := chart.Load(p.archive("1.0.0"))
	must(t, err)
	given, err := chart.ParseValues([]byte(ownValues))
	must(t, err)

	flags := genericclioptions.NewConfigFlags(true)
	flags.KubeConfig, flags.Context, flags.Namespace, flags.CacheDir = new(fleet.Kubeconfig()), new(steady), new(p.name), new(t.TempDir())
	config := action.NewConfiguration()
	must(t, config.Init(flags, p.name, "secret"))
	install := action.NewInstall(config)
	install.Namespace, install.ReleaseName, install.CreateNamespace = p.name, p.name, true
	install.ServerSideApply, install.DisableOpenAPIValidation, install.WaitStrategy = serverSide, true, kube.HookOnlyStrategy
	_, err = install.RunWithContext(t.Context(), loaded, given)
	must(t, err)
	p.awaitDeployment()
	return p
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
    spec: {containers: [{name: app, image: %[2]q}]}
`, p.name, image("1.0.0")), "--context", steady, "--validate=false").ok()
	original := p.awaitDeployment()

	p.create("1.1.0").waits(v1alpha1.ReasonChecksFailed, "OwnedByAnother", "Deployment", "adoptFrom")
	p.runs("1.0.0")

	s := p.edit(adoptFrom("1.0.0")).succeeds(v1alpha1.OperationUpgrade)
	equal(t, "previousVersion", s.PreviousVersion, "1.0.0")
	equal(t, "the Deployment's UID", p.awaitDeployment().UID, original.UID)
}
