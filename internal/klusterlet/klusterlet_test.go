package klusterlet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
)

// cluster is the text of a Klusterlet and of its operator. Cases edit it by replacing words.
const cluster = `
apiVersion: operator.open-cluster-management.io/v1
kind: Klusterlet
metadata: {name: klusterlet}
spec:
  clusterName: edge-1
  namespace: open-cluster-management-agent
  deployOption: {mode: Singleton}
  imagePullSpec: mirror.example:5000/ocm/registration-operator:v1.2.0
  registrationImagePullSpec: mirror.example:5000/ocm/registration:v1.2.0
  workImagePullSpec: mirror.example:5000/ocm/work:v1.2.0
  nodePlacement: {}
  workConfiguration: {kubeAPIQPS: 70}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: ocm, name: klusterlet}
spec:
  replicas: 3
  template:
    spec:
      containers:
      - {name: klusterlet, image: "mirror.example:5000/ocm/registration-operator:v1.2.0", args: [--enable-sync-labels], resources: {limits: {cpu: 500m}}}
`

func parse[T any](t *testing.T, text string) (parsed T) {
	t.Helper()
	if err := utilyaml.Unmarshal([]byte("---\n"+text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func objects(t *testing.T, replacements ...string) (all []*unstructured.Unstructured) {
	t.Helper()
	for text := range strings.SplitSeq(strings.NewReplacer(replacements...).Replace(cluster), "---") {
		all = append(all, &unstructured.Unstructured{Object: parse[map[string]any](t, text)})
	}
	return all
}

func running(t *testing.T, replacements ...string) *Running {
	t.Helper()
	all := objects(t, replacements...)
	return &Running{Klusterlets: []unstructured.Unstructured{*all[0]}, Operators: []unstructured.Unstructured{*all[1]}}
}

func TestRefusal(t *testing.T) {
	with := func(edit func(*Running)) *Running {
		r := running(t)
		edit(r)
		return r
	}
	work := func(text string) *Running {
		return with(func(r *Running) { r.Works = append(r.Works, parse[workv1.AppliedManifestWork](t, text)) })
	}
	for name, c := range map[string]struct {
		running *Running
		adopted bool
		want    string
	}{
		"an ordinary klusterlet":      {running: running(t)},
		"one with no mode":            {running: running(t, "mode: Singleton", "")},
		"the works of add-ons":        {running: work(`{spec: {manifestWorkName: addon-a}, status: {appliedResources: [{resource: deployments, namespace: a, name: klusterlet}]}}`)},
		"hosted elsewhere":            {running: &Running{}, want: "no Klusterlet object"},
		"a hosted mode":               {running: running(t, "Singleton", "SingletonHosted"), want: "mode SingletonHosted"},
		"a host of others":            {running: with(func(r *Running) { r.Klusterlets = append(r.Klusterlets, r.Klusterlets[0]) }), want: "share one operator"},
		"one that is being deleted":   {running: running(t, "{name: klusterlet}", `{name: klusterlet, deletionTimestamp: "2027-01-01T00:00:00Z"}`), want: "being deleted"},
		"no operator":                 {running: with(func(r *Running) { r.Operators = nil }), want: "0 operator Deployments"},
		"a deleted operator is fixed": {running: with(func(r *Running) { r.Operators = nil }), adopted: true},
		"ACM":                         {running: work(`{spec: {manifestWorkName: edge-1-klusterlet}}`), adopted: true, want: "ManifestWork edge-1-klusterlet"},
		"any work that has it": {
			running: work(`{spec: {manifestWorkName: mine}, status: {appliedResources: [{group: operator.open-cluster-management.io, resource: klusterlets}]}}`), want: "ManifestWork mine",
		},
		"a work that has its operator": {running: work(`{spec: {manifestWorkName: mine}, status: {appliedResources: [{resource: deployments, namespace: ocm, name: klusterlet}]}}`), want: "ManifestWork mine"},
		"an owner":                     {running: running(t, "namespace: ocm,", "namespace: ocm, ownerReferences: [{kind: ClusterServiceVersion, name: k}],"), want: "ClusterServiceVersion k"},
		"Argo CD":                      {running: running(t, "{name: klusterlet}", "{name: klusterlet, annotations: {argocd.argoproj.io/tracking-id: a}}"), want: "tracking-id"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := c.running.Refusal(c.adopted); (got == nil) != (c.want == "") || (got != nil && !strings.Contains(got.Message, c.want)) {
				t.Errorf("got %v, want %q", got, c.want)
			}
		})
	}
}

func TestValues(t *testing.T) {
	const (
		identity = "klusterlet: {name: klusterlet, namespace: open-cluster-management-agent, clusterName: edge-1, mode: Singleton, workConfiguration: {kubeAPIQPS: 70}}"
		operator = "replicaCount: 3, enableSyncLabels: true, resources: {limits: {cpu: 500m}}, " + identity
		registry = `images: {registry: "mirror.example:5000/ocm"`
	)
	byHelm := Installation{ByHelm: true, Version: "1.2.0", Values: parse[map[string]any](t, `{
    replicaCount: 2, future: 1, apiToken: abcdefgh, bootstrapHubKubeConfig: old, grpcConfig: old, klusterlet: {clusterName: before},
    images: {tag: v1.2.0, overrides: {workImage: old}, imageCredentials: {createImageCredentials: true, userName: me}}}`)}
	for name, c := range map[string]struct {
		running   *Running
		installed Installation
		at        v1alpha1.Version
		want      string
	}{
		"after clusteradm join, the objects give everything": {running(t), Installation{}, "1.2.0", operator + ", " + registry + ", tag: v1.2.0}"},
		"the tag is for the adopted version alone":           {running(t), Installation{}, "1.3.0", operator + ", " + registry + "}"},
		"a wrong statement holds no image":                   {running(t), Installation{Version: "1.3.0"}, "1.3.0", operator + ", " + registry + "}"},
		"latest is held for the stated version":              {running(t, "v1.2.0", "latest"), Installation{Version: "1.3.0"}, "1.3.0", operator + ", " + registry + ", tag: latest}"},
		"and for none if none is stated":                     {running(t, "v1.2.0", "latest"), Installation{}, "1.3.0", operator + ", " + registry + "}"},
		"a rebuild is the stated version":                    {running(t, "v1.2.0", "v1.2.0-fips"), Installation{Version: "1.2.0"}, "1.2.0", operator + ", " + registry + ", tag: v1.2.0-fips}"},
		"a Helm release keeps its values, but no secret":     {running(t), byHelm, "1.3.0", "replicaCount: 2, future: 1, " + identity + ", " + registry + "}"},
		"digests are held one by one": {running(t, ":v1.2.0", "@sha256:ab"), Installation{Version: "1.2.0"}, "1.2.0", operator + ", " + registry + `, overrides: {
			operatorImage: "mirror.example:5000/ocm/registration-operator@sha256:ab", registrationImage: "mirror.example:5000/ocm/registration@sha256:ab", workImage: "mirror.example:5000/ocm/work@sha256:ab"}}`},
		"absent fields get the operator's defaults, not the chart's": {
			running(t, "mode: Singleton", "", "namespace: open-cluster-management-agent", "", "clusterName: edge-1", ""), Installation{}, "1.3.0",
			strings.NewReplacer("Singleton", "Default", "edge-1", `""`).Replace(operator) + ", " + registry + "}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := values.Values(parse[map[string]any](t, strings.ReplaceAll("{"+c.want+"}", "\t", " ")))
			if diff := cmp.Diff(string(want.JSON()), string(c.running.Values(c.running.Derive(c.installed), c.at).JSON())); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheIdentityIsReadAgainAtEachStep(t *testing.T) {
	rejoined := running(t, "edge-1", "edge-9").Values(running(t).Derive(Installation{}), "1.3.0")
	if got, _ := rejoined.At("klusterlet.clusterName"); got != "edge-9" {
		t.Errorf("the cluster's name is %v", got)
	}
}

func TestCheck(t *testing.T) {
	adoption, upgrade := Step{To: "1.2.0", Adopts: true, FirstRevision: true}, Step{From: "1.2.0", To: "1.3.0"}
	const alias = "hubApiServerHostAlias: {ip: 192.0.2.1}"
	edit := Step{From: "1.2.0", To: "1.2.0"}
	registers := func(fields string) []string {
		return []string{"nodePlacement: {}", "registrationConfiguration: {" + fields + "}"}
	}
	hubs := func(mode, second string) []string {
		return registers("featureGates: [{feature: MultipleHubs, mode: " + mode + "}], " +
			"bootstrapKubeConfigs: {type: LocalSecrets, localSecretsConfig: {kubeConfigSecrets: [{name: a}, {name: " + second + "}]}}")
	}
	aws := func(hub string) []string {
		return registers("registrationDriver: {authType: awsirsa, awsIrsa: {managedClusterArn: own, hubClusterArn: " + hub + "}}")
	}
	for name, c := range map[string]struct {
		step       Step
		live, next []string
		want       string
	}{
		"an adoption that changes nothing":  {step: adoption},
		"defaults and spellings are alike":  {step: adoption, live: []string{"args:", "stdin: true, args:"}, next: []string{"500m", "0.5", "nodePlacement: {}", "resourceRequirement: {type: Default}"}},
		"so are an absent mode and Default": {step: adoption, live: []string{"mode: Singleton", ""}, next: []string{"Singleton", "Default"}},
		"an adoption at another version":    {step: adoption, next: []string{"v1.2.0", "v1.3.0"}, want: "AdoptionRestarts: containers[0].image"},
		"a default of the chart":            {step: adoption, next: []string{"cpu: 500m", "cpu: 500m, memory: 2Gi"}, want: "AdoptionRestarts: resources.limits.memory"},
		"a field that the chart lacks":      {step: adoption, live: []string{"nodePlacement: {}", alias}, want: "AdoptionRestarts: spec.hubApiServerHostAlias"},
		"which a Helm release leaves alone": {step: Step{To: "1.2.0", Adopts: true}, live: []string{"nodePlacement: {}", alias}},

		"with no way back, an adoption": {step: Step{To: "1.2.0", Adopts: true, FirstRevision: true, NoWayBack: true}},
		"may restart the operator":      {step: Step{To: "1.2.0", Adopts: true, NoWayBack: true}, next: []string{"500m", "600m"}, want: "AdoptionRestarts: limits.cpu"},
		"but not drop the hub's address": {
			step: Step{To: "1.2.0", Adopts: true, FirstRevision: true, NoWayBack: true}, live: []string{"nodePlacement: {}", alias}, want: "KlusterletReplaced: spec.hubApiServerHostAlias",
		},
		"and nothing may upgrade": {step: Step{From: "1.2.0", To: "1.3.0", NoWayBack: true}, next: []string{"v1.2.0", "v1.3.0"}, want: "KlusterletReplaced: the operator's image, spec.imagePullSpec"},

		"an upgrade":                   {step: upgrade, next: []string{"v1.2.0", "v1.3.0"}},
		"a change of values":           {step: Step{From: "1.2.0", To: "1.2.0"}, next: []string{"70", "80"}},
		"a tag that stays":             {step: upgrade, want: "StaleValues: registration-operator:v1.2.0"},
		"latest":                       {step: upgrade, live: []string{"v1.2.0", "latest"}, next: []string{"v1.2.0", "latest"}, want: "StaleValues: :latest"},
		"one agent's image that stays": {step: upgrade, live: []string{"Singleton", "Default"}, next: []string{"Singleton", "Default", "work:v1.2.0", "work:v1.2.0", "v1.2.0", "v1.3.0"}, want: "StaleValues: work:v1.2.0"},
		"images that were ahead":       {step: Step{From: "1.1.0", To: "1.2.0"}},

		"another name":         {step: upgrade, next: []string{"{name: klusterlet}", "{name: other}"}, want: "KlusterletReplaced: its name"},
		"another namespace":    {step: upgrade, next: []string{"management-agent", "management-other"}, want: "KlusterletReplaced: its namespace"},
		"another cluster name": {step: upgrade, next: []string{"edge-1", "cluster1"}, want: "KlusterletReplaced: its clusterName"},
		"another mode":         {step: upgrade, next: []string{"Singleton", "Hosted"}, want: "KlusterletReplaced: its mode"},
		"an owner":             {step: upgrade, next: []string{"{name: klusterlet}", "{name: klusterlet, ownerReferences: [{kind: Namespace, name: a}]}"}, want: "KlusterletReplaced: the Namespace a"},
		"the mark of Argo CD":  {step: upgrade, next: []string{"namespace: ocm,", "namespace: ocm, labels: {argocd.argoproj.io/instance: a},"}, want: "KlusterletReplaced: another manager"},
		"a second operator":    {step: adoption, next: []string{"namespace: ocm", "namespace: klusterlet"}, want: "KlusterletReplaced: second operator"},
		"no Klusterlet":        {step: upgrade, next: []string{"kind: Klusterlet", "kind: Other"}, want: "KlusterletReplaced: 0 valid Klusterlets"},
		"no operator":          {step: upgrade, next: []string{"kind: Deployment", "kind: Other"}, want: "KlusterletReplaced: 0 operator Deployments"},

		"another bootstrap kubeconfig":  {step: Step{From: "1.2.0", To: "1.2.0", ChangedSecrets: []string{"Secret a/b"}}, want: "KlusterletReplaced: overwrite Secret a/b"},
		"another driver":                {step: edit, next: registers("registrationDriver: {authType: grpc}"), want: "KlusterletReplaced: from csr to grpc"},
		"a driver that was set by hand": {step: edit, live: registers("registrationDriver: {authType: grpc}"), want: "KlusterletReplaced: from grpc to csr"},
		"another hub on AWS":            {step: edit, live: aws("east"), next: aws("west"), want: "KlusterletReplaced: to awsirsa as own to west"},
		"another list of hubs":          {step: edit, live: hubs("Enable", "b"), next: hubs("Enable", "c"), want: "KlusterletReplaced: [a c]"},
		"a list that is turned on":      {step: edit, live: hubs("Disable", "b"), next: hubs("Enable", "b"), want: "KlusterletReplaced: from csr to csr with MultipleHubs"},
		"a list that is not in use":     {step: edit, live: hubs("Disable", "b"), next: hubs("Disable", "c")},
		"the default driver, by name":   {step: edit, next: registers("registrationDriver: {authType: csr}, bootstrapKubeConfigs: {type: None}, kubeAPIQPS: 70")},
	} {
		t.Run(name, func(t *testing.T) {
			c.step.Objects = objects(t, c.next...)
			found := running(t, c.live...).Check(c.step)
			check, phrase, _ := strings.Cut(c.want, ": ")
			if len(found) != min(len(c.want), 1) || (len(found) == 1 && (string(found[0].Name) != check || !strings.Contains(found[0].Message, phrase))) {
				t.Errorf("got %+v, want %q", found, c.want)
			}
		})
	}
}

func TestTurns(t *testing.T) {
	const (
		ready = "{spec: {attempt: b}, status: {attempts: [{id: a, state: Succeeded}]}}"
		waits = "{spec: {attempt: b}, status: {waiting: {attempt: %s, reason: %s}}}"
	)
	for name, c := range map[string]struct {
		order string
		// holdsKlusterlet is for this as the agent's order, and holdsAgent for it as the klusterlet's.
		holdsKlusterlet, holdsAgent bool
	}{
		"settled":                         {"{spec: {attempt: a}, status: {attempts: [{id: a, state: Succeeded}]}}", false, false},
		"about to start":                  {ready, true, true},
		"outside its window":              {"{spec: {attempt: b, withdrawn: true}}", false, false},
		"running, while another waits":    {"{spec: {attempt: b, withdrawn: true}, status: {attempts: [{id: a, state: InProgress}]}}", true, true},
		"recovering":                      {"{spec: {attempt: a}, status: {attempts: [{id: a, state: Failed, recovery: {state: InProgress}}]}}", true, true},
		"waiting for the other":           {fmt.Sprintf(waits, "b", v1alpha1.ReasonWaitingForTurn), true, true},
		"waiting for the cluster":         {fmt.Sprintf(waits, "b", v1alpha1.ReasonWaitingForOCM), false, true},
		"with an earlier request's wait":  {fmt.Sprintf(waits, "a", v1alpha1.ReasonWaitingForOCM), true, true},
		"a way back that has not started": {"{spec: {attempt: b, goesBack: true}}", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			order := parse[v1alpha1.AddOnOrder](t, c.order)
			if k, a := WaitsForAgent(&order) != nil, HoldsAgent(&order) != nil; k != c.holdsKlusterlet || a != c.holdsAgent {
				t.Errorf("it holds the klusterlet: %t, and the agent: %t", k, a)
			}
		})
	}
}

func TestHubVersion(t *testing.T) {
	for name, c := range map[string]struct {
		tag, status string
		last, want  v1alpha1.Version
	}{
		"the tag":                           {"v1.3.1", "{observedGeneration: 2}", "1.2.0", "1.3.1"},
		"no version":                        {"latest", "{observedGeneration: 2}", "1.2.0", ""},
		"an upgrade that has not been seen": {"v1.3.1", "{observedGeneration: 1}", "1.2.0", "1.2.0"},
		"one that is under way":             {"v1.3.1", `{observedGeneration: 2, conditions: [{type: Progressing, status: "True"}]}`, "1.2.0", "1.2.0"},
		"a downgrade counts at once":        {"v1.1.0", "{observedGeneration: 1}", "1.2.0", "1.1.0"},
	} {
		t.Run(name, func(t *testing.T) {
			manager := parse[map[string]any](t, fmt.Sprintf(`{metadata: {generation: 2}, spec: {registrationImagePullSpec: "a.example/registration:%s"}, status: %s}`, c.tag, c.status))
			if got := HubVersion([]unstructured.Unstructured{{Object: manager}}, c.last); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
