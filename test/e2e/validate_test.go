package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestValidateAgreesWithTheAPIServer(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	a.push("1.0.0", a.archive("1.0.0"))
	object := func(kind, metadata, spec string) string {
		text := fmt.Sprintf("---\napiVersion: lifecycle.open-cluster-management.io/v1alpha1\nkind: %s\nmetadata: {%s}\nspec: {%s}\n", kind, metadata, spec)
		return strings.NewReplacer("NAME", a.name, "CHART", fmt.Sprintf("%q", a.source().Chart)).Replace(text)
	}
	pin := func(spec string) string { return object("AddOnPin", "name: NAME, namespace: "+steady, spec) }
	release := func(spec string) string { return object("AddOnRelease", "name: NAME-next", "addOn: NAME, "+spec) }
	other := func(kind, spec string) string { return object(kind, "name: NAME", spec) }
	profile := func(addOn string) string {
		return other("AddOnProfile", "clusters: {all: true}, addOns: [{name: NAME, "+addOn+"}]")
	}
	const window = `maintenanceWindows: [{name: night, startTime: 2021-03-10T01:00:00Z, endTime: 2021-03-10T05:00:00Z, recurrence: %s}]`

	published := object("AddOnRelease", "name: NAME-1.0.0", "addOn: NAME, version: 1.0.0, helm: {chart: CHART}")
	apply(t, published).ok()

	// Both must name the fault, and accept an object that has none.
	for name, tc := range map[string]struct{ object, fault string }{
		"pin":                 {pin("desiredVersion: v1.0.0, timeout: 10m, values: {a: [1, null]}"), ""},
		"null field":          {pin("desiredVersion: 1.0.0, timeout: null"), ""},
		"YAML 1.1 boolean":    {pin("desiredVersion: 1.0.0, partialOK: no"), ""},
		"unknown version":     {pin("desiredVersion: 1.1.0"), "has no release 1.1.0"},
		"range":               {pin("desiredVersion: 1.x"), "is a range"},
		"unquoted 1.10":       {pin("desiredVersion: 1.10"), "spec.desiredVersion"},
		"no version":          {pin("timeout: 10m"), "spec.desiredVersion"},
		"unknown field":       {pin("desiredVersion: 1.0.0, timeuot: 10m"), "spec.timeuot"},
		"bad duration":        {pin("desiredVersion: 1.0.0, timeout: soon"), "spec.timeout"},
		"bad choice":          {pin("desiredVersion: 1.0.0, deletionPolicy: Delete"), "spec.deletionPolicy"},
		"bad label":           {object("AddOnPin", "name: NAME, namespace: "+steady+", labels: {a: b c}", "desiredVersion: 1.0.0"), "metadata.labels"},
		"release":             {release("version: 1.1.0, helm: {chart: CHART}"), ""},
		"version twice":       {release("version: v1.0.0, helm: {chart: CHART}"), "already offers"},
		"no delivery":         {release("version: 1.1.0"), "helm"},
		"bad range":           {release("version: 1.1.0, upgradeFrom: soon, helm: {chart: CHART}"), "spec.upgradeFrom"},
		"catalog":             {other("AddOnCatalog", "hubVersion: 1.0.0"), ""},
		"short hub version":   {other("AddOnCatalog", `hubVersion: "1.0"`), "spec.hubVersion"},
		"rollout":             {other("AddOnRollout", "targets: [{addOn: NAME, version: 1.0.0}], clusters: {all: true}"), ""},
		"rollout to nowhere":  {other("AddOnRollout", "targets: [{addOn: NAME, version: 2.0.0}], clusters: {all: true}"), "has no release 2.0.0"},
		"wave twice":          {other("AddOnRollout", "targets: [{addOn: NAME, version: 1.0.0}], clusters: {all: true}, waves: [{name: a}, {name: a}]"), "spec.waves"},
		"profile":             {profile(`version: 1.0.0, values: {a: "${{ cluster.name }}"}`), ""},
		"profile to nowhere":  {profile("version: 2.0.0"), "has no release 2.0.0"},
		"profile with 1.10":   {profile("version: 1.10"), "version"},
		"bad expression":      {profile(`version: 1.0.0, values: {a: "${{ cluster.nam }}"}`), "spec.addOns[0].values.a"},
		"bad patch":           {profile(`version: 1.0.0, patches: [{target: {kind: Job}, patch: patch.yaml}]`), "spec.addOns[0].patches[0].patch"},
		"bad draft":           {other("AddOnRollout", "profile: NAME, dryRun: true, draft: {clusters: {all: true}, addOns: [{name: NAME, version: 2.0.0}]}"), "spec.draft.addOns[0].version"},
		"schedule":            {other("MaintenanceSchedule", fmt.Sprintf(window, "FREQ=DAILY")), ""},
		"bad recurrence":      {other("MaintenanceSchedule", fmt.Sprintf(window, "nightly")), "recurrence"},
		"mirror":              {other("ChartMirror", `clusters: {all: true}, mirrors: [{source: "oci://NAME.example", mirror: "oci://copy.example"}]`), ""},
		"mirror for nobody":   {other("ChartMirror", `clusters: {}, mirrors: [{source: "oci://NAME.example", mirror: "oci://copy.example"}]`), "all: true"},
		"sink":                {other("EventSink", `url: "https://audit.example/pinion", secretRef: {name: audit}`), ""},
		"sink without Secret": {other("EventSink", "format: Slack"), "secretRef"},
		"bad name":            {object("EventSink", "name: Audit_1", `url: "https://audit.example/pinion", secretRef: {name: audit}`), "metadata.name"},
	} {
		t.Run(name, func(t *testing.T) {
			server := apply(t, tc.object, "--server-side", "--dry-run=server")
			offline := run(t, published+tc.object, "pinion", "validate", "-")
			if tc.fault == "" {
				server.ok()
				offline.ok("0 errors")
				return
			}
			server.fails(strings.TrimPrefix(tc.fault, "spec."))
			offline.exited(1)
			says(t, offline.stdout, tc.fault)
		})
	}
}
