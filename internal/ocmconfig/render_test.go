package ocmconfig

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	addonv1alpha1 "open-cluster-management.io/api/addon/v1alpha1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/yaml"
)

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestRendering(t *testing.T) {
	workload := func(kind, namespace, rest, pod string) string {
		return "{apiVersion: apps/v1, kind: " + kind + ", metadata: {namespace: " + namespace + ", name: app}, " + rest + " template: {metadata: {}, spec: " + pod + "}}}"
	}
	written := func(pod string) string { return workload("Deployment", "hello", "spec: {", pod) }
	rendered := func(namespace, pod string) string {
		return workload("Deployment", namespace, "status: {}, spec: {selector: null, strategy: {},", pod)
	}
	const (
		plain   = `{containers: [{name: main, image: quay.io/team/app:1}]}`
		cluster = `{name: CLUSTER_NAME, value: edge-1}`
		mirror  = `{"registries": [{"source": "quay.io", "mirror": "site.example"}]}`
	)
	withImage := func(image string) string {
		return rendered("hello", `{containers: [{name: main, image: "`+image+`", resources: {}, env: [`+cluster+`]}]}`)
	}
	for name, c := range map[string]struct{ manifests, registration, config, annotation, want, fails string }{
		"variables, of which OCM's own win and an unknown one is empty": {
			manifests: `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{CLUSTER_NAME}}"}, data: {a: "{{A}}-{{ A }}-{{B}}"}}`,
			config:    `customizedVariables: [{name: A, value: "{{B}}"}, {name: CLUSTER_NAME, value: other}]`,
			want:      `{apiVersion: v1, kind: ConfigMap, metadata: {name: edge-1}, data: {a: "{{B}}--"}}`,
		},
		"an install namespace moves objects, namespaces and subjects": {
			manifests: written(plain) + `, {apiVersion: v1, kind: Namespace, metadata: {name: hello}}, {apiVersion: r/v1, kind: ClusterRoleBinding, metadata: {name: b}, subjects: [{name: s}]}`,
			config:    `agentInstallNamespace: there`,
			want: rendered("there", `{containers: [{name: main, image: "quay.io/team/app:1", resources: {}, env: [`+cluster+`, {name: INSTALL_NAMESPACE, value: there}]}]}`) +
				`, {apiVersion: v1, kind: Namespace, metadata: {name: there}}, {apiVersion: r/v1, kind: ClusterRoleBinding, metadata: {name: b}, subjects: [{name: s, namespace: there}]}`,
		},
		"the cluster's mirrors": {manifests: written(plain), annotation: mirror, want: withImage("site.example/team/app:1")},
		"the config's mirrors replace those, and the last that matches wins": {
			manifests: written(plain), annotation: mirror, want: withImage("b.example/app:1"),
			config: `registries: [{source: quay.io, mirror: a.example}, {mirror: b.example/}, {source: docker.io, mirror: c.example}]`,
		},
		"tolerations need a node selector": {
			manifests: written(plain), config: `nodePlacement: {tolerations: [{key: k}]}`, want: withImage("quay.io/team/app:1"),
		},
		"credentials, a proxy, nodes and resources": {
			manifests:    written(`{initContainers: [{name: init}], containers: [{name: main}]}`),
			registration: `{type: KubeClient}, {type: CustomSigner, customSigner: {signerName: a.io/b, signingCA: {name: ca}}}`,
			config: `{nodePlacement: {nodeSelector: {disk: ssd}, tolerations: [{key: k}]}, proxyConfig: {noProxy: local, caBundle: Y2E=},
  resourceRequirements: [{containerID: "*:*:*", resources: {limits: {cpu: "1"}}}, {containerID: "deployments:app:*", resources: {limits: {cpu: "2"}}}, {containerID: "daemonsets:*:*", resources: {}}]}`,
			want: rendered("hello", `{nodeSelector: {disk: ssd}, tolerations: [{key: k}], initContainers: [{name: init, resources: {}}],
  containers: [{name: main, resources: {limits: {cpu: "2"}},
    env: [{name: HUB_KUBECONFIG, value: /managed/hub-kubeconfig/kubeconfig}, `+cluster+`, {name: NO_PROXY, value: local}, {name: no_proxy, value: local}, {name: CA_BUNDLE_FILE_PATH, value: /managed/proxy-ca/ca-bundle.crt}],
    volumeMounts: [{name: hub-kubeconfig, mountPath: /managed/hub-kubeconfig}, {name: cert-a-io-b, mountPath: /managed/a.io-b}, {name: proxy-ca-bundle, mountPath: /managed/proxy-ca}]}],
  volumes: [{name: hub-kubeconfig, secret: {secretName: hello-hub-kubeconfig}}, {name: cert-a-io-b, secret: {secretName: hello-a.io-b-client-cert}}, {name: proxy-ca-bundle, configMap: {name: hello-proxy-ca}}]}`) +
				`, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: open-cluster-management-agent-addon, name: hello-proxy-ca}, data: {ca-bundle.crt: ca}}`,
		},
		"a StatefulSet is left as it is": {
			manifests: workload("StatefulSet", "hello", "spec: {", plain), annotation: mirror, want: workload("StatefulSet", "hello", "spec: {", plain),
		},
		"a pre-delete hook is no part of the works": {
			manifests: `{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {addon.open-cluster-management.io/addon-pre-delete: ""}}}`,
		},
		"a quote in a variable": {
			manifests: `{apiVersion: v1, kind: Secret, stringData: {a: "{{A}}"}}`, config: `customizedVariables: [{name: A, value: 'hunter"2'}]`,
			fails: "manifest 1 of the template, a Secret: it is not valid JSON",
		},
		"a malformed annotation": {manifests: written(plain), annotation: "{", fails: "is not JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			r := decoded[Rendering](t, "Template: {addonName: hello, agentSpec: {workload: {manifests: ["+c.manifests+"]}}}")
			if err := yaml.UnmarshalStrict([]byte(c.config), &r.Config); err != nil {
				t.Fatal(err)
			}
			if c.registration != "" {
				r.Template.Registration = decoded[Rendering](t, "Template: {registration: ["+c.registration+"]}").Template.Registration
			}
			r.Cluster, r.ClusterRegistries = "edge-1", c.annotation
			got, err := r.Objects()
			if (err != nil) != (c.fails != "") || (err != nil && (!strings.Contains(err.Error(), c.fails) || strings.Contains(err.Error(), "hunter"))) {
				t.Fatalf("got the error %v, want %q", err, c.fails)
			}
			want := decoded[[]*unstructured.Unstructured](t, "["+c.want+"]")
			if diff := cmp.Diff(want, append([]*unstructured.Unstructured{}, got...)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// test/ocm checks the recordings against OCM itself.
func TestRenderingGivesWhatOCMWasRecordedToWrite(t *testing.T) {
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		data, err := os.ReadFile("../../test/e2e/testdata/ocm/" + version + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		recorded := decoded[struct {
			Template addonv1alpha1.AddOnTemplate
			Work     workv1.ManifestWork
		}](t, string(data))
		rendered, err := Rendering{Template: recorded.Template.Spec, Cluster: "edge-2"}.Objects()
		if err != nil {
			t.Fatal(err)
		}
		recorded.Work.Status.Conditions = []metav1.Condition{{Type: workv1.WorkApplied, Status: metav1.ConditionTrue}}
		p := PreviewInput{Objects: rendered, Works: []workv1.ManifestWork{recorded.Work}, ForDiff: true}.Preview()
		if len(p.Unchanged) == 0 || len(p.Changed)+len(p.Replaced) > 0 {
			t.Errorf("%s: %d objects are the same, and these differ: %s", version, len(p.Unchanged), cmp.Diff(p.Replaced, p.Changed))
		}
	}
}
