package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// deployment is the usual Deployment of a version, with some of its text replaced.
func deployment(version string, pairs ...string) chartOption {
	return file("templates/workload.yaml", strings.NewReplacer(pairs...).Replace((&recipe{kind: "Deployment", tag: version}).workloadTemplate()))
}

func TestClientSideReleaseIsTriedAsHelmPatchesIt(t *testing.T) {
	t.Parallel()
	p := installedByHand(t, false)
	p.create("1.0.0", values(ownValues)).succeeds(v1alpha1.OperationInstall)

	p.publish("1.1.0", deployment("1.1.0", "{app: ", "{tier: web, app: "))
	p.edit(desired("1.1.0")).blocked("DryRunRefused", "spec.selector is immutable")

	// A server-side apply would leave the old value beside the new valueFrom, and be refused.
	p.publish("1.2.0", deployment("1.2.0", "value: {{ quote .Values.greeting }}", "valueFrom: {fieldRef: {fieldPath: metadata.name}} "))
	p.edit(desired("1.2.0")).succeeds(v1alpha1.OperationUpgrade)
}

func TestOwnWebhookBeingDownIsNoFinding(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	// Its Service does not exist, so the API server calls nothing.
	p := a.installed(steady, file("templates/webhook.yaml", fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: %[1]s.e2e.invalid
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: %[1]s, name: absent}}
  objectSelector: {matchLabels: {guarded-by: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
`, a.name)))
	guarded := file("templates/extra.yaml", fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: extra, labels: {guarded-by: %s}}}`, a.name))

	other := newAddOn(t).on(steady)
	other.publish("1.0.0")
	other.create("1.0.0").succeeds(v1alpha1.OperationInstall)
	other.publish("1.1.0", guarded)
	other.edit(desired("1.1.0")).blocked("DryRunRefused", "failed calling webhook")

	order := p.check(p.publish("1.1.0", guarded), func(*v1alpha1.AddOnOrderSpec) {})
	equal(t, "what blocks the webhook's own add-on", blockers(order.Status.Checked.Findings), "")
}
