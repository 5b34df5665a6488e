package preflight

import (
	"errors"
	"testing"

	"github.com/pinion-fleet/pinion/agent/delivery"
)

func TestOnlyRefusalsThatOutlastTheDryRunCount(t *testing.T) {
	brought := []delivery.Write{
		{Object: object(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner, namespace: apps}}`)},
		{Object: object(`{apiVersion: v1, kind: Service, metadata: {name: guard, namespace: apps}}`)},
		{Object: object(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}}`)},
		{Object: object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, webhooks: [{name: own.example.com}]}`)},
	}
	for refusal, counts := range map[string]bool{
		`namespaces "apps" not found`:  false,
		`namespaces "other" not found`: true,
		`error looking up service account apps/runner: serviceaccount "runner" not found`:                             false,
		`error looking up service account apps/absent: serviceaccount "absent" not found`:                             true,
		`no PriorityClass with name high was found`:                                                                   false,
		`no PriorityClass with name low was found`:                                                                    true,
		`admission webhook "other.example.com" does not support dry run`:                                              false,
		`failed calling webhook "own.example.com": connection refused`:                                                false,
		`failed calling webhook "late.example.com": Post "https://guard.apps.svc:443/check": no endpoints available`:  false,
		`failed calling webhook "other.example.com": Post "https://guard.else.svc:443/check": no endpoints available`: true,
		`admission webhook "own.example.com" denied the request: no`:                                                  true,
		`exceeded quota: pods`: true,
	} {
		t.Run(refusal, func(t *testing.T) {
			plan := planOf(delivery.Write{Object: object(`{apiVersion: v1, kind: Pod, metadata: {name: web}}`), Refusal: errors.New(refusal)})
			plan.Writes = append(plan.Writes, brought...)
			var want []string
			if counts {
				want = append(want, "DryRunRefused: the API server refuses it: "+refusal)
			}
			expect(t, reviewed(plan), want...)
		})
	}
}

func TestOnlyBundledCRDsComeInTimeToServeAnAPI(t *testing.T) {
	const unserved = "APINotServed: the cluster does not serve Widget in example.com/v1"
	widget := delivery.Write{Object: object(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: own}}`), Unserved: true}
	crd := widgets(`{type: object}`)
	expect(t, reviewed(planOf(widget)), unserved)
	expect(t, reviewed(planOf(widget, delivery.Write{Object: crd})), unserved)
	expect(t, reviewed(planOf(widget, delivery.Write{Object: crd, Bundled: true, Left: true})), unserved)
	expect(t, reviewed(planOf(widget, delivery.Write{Object: crd, Bundled: true})))
}
