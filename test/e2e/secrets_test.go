package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// keptSecret checks that a text has reached no status, order, Event or log.
func (p pin) keptSecret(secret string) {
	p.t.Helper()
	places := map[string]string{
		"the order":       asJSON(p.t, get[v1alpha1.AddOnOrder](p.t, hub(), p.cluster, p.name)),
		"an Event":        asJSON(p.t, p.events()),
		"the hub's log":   logOf(p.t, sandbox.Hub),
		"the agent's log": logOf(p.t, p.cluster),
	}
	for _, s := range p.past() {
		places["the pin"] += asJSON(p.t, s.AddOnPin)
	}
	for place, text := range places {
		if strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
			p.t.Errorf("the secret %s is in %s", secret, place)
		}
	}
}

func TestValuesFromSecret(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	first, second := rand.Text(), rand.Text()

	p.create("1.0.0", values(`{"greeting": "public", "db": {"host": "a"}}`), ownSecret)
	p.waits(v1alpha1.ReasonValuesUnavailable, v1alpha1.DefaultNamespace+"/"+p.name)
	secret := p.secret(spoke(steady), map[string]string{"values.yaml": "greeting: " + first})
	p.succeeds(v1alpha1.OperationInstall)
	equal(t, "values", p.appliedValues(), `{"db":{"host":"a"},"greeting":"`+first+`","replicas":1}`)

	untouched := p.mark()
	must(t, spoke(steady).Patch(t.Context(), secret, merge(`{"stringData": {"values.yaml": "greeting: %s"}}`, second)))
	heartbeats(t, steady, 1)
	untouched()
	p.edit(retry("1")).succeeds(v1alpha1.OperationReconfigure)
	says(t, p.appliedValues(), second)
	p.keptSecret(first)
	p.keptSecret(second)
}

func TestErrorsDoNotQuoteSecretValues(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		option chartOption
		reason v1alpha1.Reason
		phrase string
	}{
		"template error": {
			file("templates/check.yaml", `{{ fail (printf "weak password %s, or %s" .Values.password (b64enc .Values.password)) }}`),
			v1alpha1.ReasonRenderFailed, "weak password",
		},
		"looked up": {
			file("templates/check.yaml", `{{ fail (printf "weak token %s" ((lookup "v1" "Secret" "pinion-system" .Release.Name).data.token | b64dec | lower)) }}`),
			v1alpha1.ReasonRenderFailed, "weak token [redacted]",
		},
		"hash in a template error": {
			file("templates/check.yaml", `{{ fail (printf "weak password with the hash %s" (sha256sum .Values.password)) }}`),
			v1alpha1.ReasonRenderFailed, "weak password with the hash [redacted]",
		},
		"hash in an API server error": {
			file("templates/extra.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra, labels: {key: "{{ sha256sum .Values.password }}"}}}`),
			v1alpha1.ReasonApplyFailed, `Invalid value: "[redacted]"`,
		},
		"schema error": {
			file("values.schema.json", `{"properties": {"password": {"pattern": "^[0-9]+$"}}}`),
			v1alpha1.ReasonRenderFailed, "password",
		},
		"API server error": {
			file("templates/extra.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra, labels: {key: "{{ .Values.password }}!"}}}`),
			v1alpha1.ReasonApplyFailed, "metadata.labels",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, password := newAddOn(t).on(steady), rand.Text()
			p.publish("1.0.0", tc.option)
			p.secret(spoke(steady), map[string]string{"values.yaml": "password: " + password, "token": rand.Text()})
			p.create("1.0.0", ownSecret, accept(v1alpha1.CheckDryRunRefused)).fails(tc.reason, tc.phrase)
			p.awaitEvent(corev1.EventTypeWarning, "InstallFailed", tc.phrase)
			p.keptSecret(password)
		})
	}
}

func TestMalformedValuesSecretWaitsWithoutQuotingIt(t *testing.T) {
	t.Parallel()
	p, password := newAddOn(t).on(steady), rand.Text()
	p.publish("1.0.0")
	p.secret(spoke(steady), map[string]string{"values.yaml": "password: *" + password})
	p.create("1.0.0", ownSecret).waits(v1alpha1.ReasonValuesUnavailable, "not a valid values file")
	p.awaitEvent(corev1.EventTypeWarning, string(v1alpha1.ReasonValuesUnavailable))
	p.keptSecret(password)
}

func TestAStatusAtRestQuotesNoSecret(t *testing.T) {
	t.Parallel()
	p, token := newAddOn(t).on(steady), rand.Text()
	p.publish("1.0.0", p.crd("crds", "url"), lookedUpKey,
		rewritten("properties:\n", "properties:\n          status: {type: object, x-kubernetes-preserve-unknown-fields: true}\n"),
		file("templates/db.yaml", `{apiVersion: "{{ .Release.Name }}.invalid/v1", kind: Widget, metadata: {name: db}, spec: {url: "/{{ .Values.token }}"} }`))
	p.secret(spoke(steady), map[string]string{"values.yaml": "token: " + token})
	p.create("1.0.0", ownSecret).succeeds(v1alpha1.OperationInstall)
	p.onSpoke("patch", p.crdName(), "db", "--type", "merge", "-p", fmt.Sprintf(
		`{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Failed", "message": "Post /%s with %s: timeout"}]}}`, token, p.key()))
	s := p.is(v1alpha1.ConditionAvailable, metav1.ConditionFalse)
	says(t, condition(s.Conditions, v1alpha1.ConditionAvailable).Message, "Post [redacted] with [redacted]: timeout")
	p.keptSecret(token)
	p.keptSecret(p.key())
}

func TestAPlanHidesWhatDependsOnASecretAndNothingElse(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	derived := file("templates/derived.yaml", `
apiVersion: v1
kind: ConfigMap
metadata: {name: derived}
data:
  {{- $v := .Chart.Version }}
  url: "postgres://app:{{ .Values.password | urlquery }}@db?v={{ $v }}"
  upper: "{{ $v }} {{ .Values.password | upper }}"
  hash: "{{ printf "%s%s" $v .Values.password | sha256sum }}"
  lookedUp: "{{ $v }} {{ (lookup "v1" "Secret" "pinion-system" .Release.Name).data.token | b64dec }}"
  keys: "{{ $v }} {{ keys .Values.tokens | join "," | b64enc }}"
  generated: "{{ randAlphaNum 16 }}"
  length: "{{ $v }} {{ len .Values.password }}"
  switch: "{{ $v }} {{ .Values.debug }}"
  memory: "{{ .Values.memory }}"
  file: |
    version={{ $v }}
    password={{ $v }}{{ .Values.password | b32enc }}
`)
	for version, memory := range map[string]string{"1.0.0": "128Mi", "1.1.0": "256Mi"} {
		release := p.release(version)
		release.Spec.Helm.Digest = p.push(version, p.archive(version, derived))
		release.Spec.Helm.Values = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"memory": %q}`, memory)}
		must(t, hub().Create(t.Context(), release))
	}
	p.secret(spoke(steady), map[string]string{"values.yaml": `{password: "Tr0ub4dor&3", debug: true, tokens: {sk-live-9f8e: admin}}`, "token": "LookedUpToken"})
	p.create("1.0.0", ownSecret).succeeds(v1alpha1.OperationInstall)

	plan := pinion(t, "plan", p.name+"@1.1.0", "--cluster", steady).ok(`data.memory: "128Mi" -> "256Mi"`, "- version=1.0.0", "+ version=1.1.0", "+ (hidden)")
	for _, field := range []string{"url", "upper", "hash", "lookedUp", "keys", "generated", "length", "switch", "values"} {
		says(t, plan.stdout, "data."+field+": (hidden) -> (hidden)")
	}
	equal(t, "the plan shows a line with the password", strings.Contains(plan.stdout, "password="), false)
}
