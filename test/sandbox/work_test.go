package sandbox_test

import (
	"fmt"
	"testing"

	"github.com/pinion-fleet/pinion/test/sandbox"
)

func TestWorksAreAppliedAndPrunedUnlessOrphaned(t *testing.T) {
	work := func(extra string) string {
		return fmt.Sprintf(`
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {namespace: edge-1, name: sample}
spec:
  deleteOption:
    propagationPolicy: SelectivelyOrphan
    selectivelyOrphans: {orphaningRules: [{resource: namespaces, name: sample}, {resource: secrets, namespace: sample, name: kept}]}
  manifestConfigs:
  - resourceIdentifier: {resource: namespaces, name: "*"}
    feedbackRules: [{type: JSONPaths, jsonPaths: [{name: phase, path: .status.phase}]}]
  workload:
    manifests:
    - {apiVersion: v1, kind: Secret, metadata: {namespace: sample, name: always}}
    - {apiVersion: v1, kind: Namespace, metadata: {name: sample}}
    %s`, extra)
	}
	const applied = `{.status.conditions[?(@.type=="Applied")]['status','observedGeneration']} {..statusFeedback.values[0].fieldValue.string}`
	secrets := func(want string) {
		t.Helper()
		await(t, "edge-1", "secrets -n sample", "{.items[*].metadata.name}", want)
	}

	kubectl(t, sandbox.Hub, work(`- {apiVersion: v1, kind: Secret, metadata: {namespace: sample, name: kept}}
    - {apiVersion: v1, kind: Secret, metadata: {namespace: sample, name: pruned}}`), "apply", "-f", "-")
	await(t, sandbox.Hub, "manifestwork/sample -n edge-1", applied, "True 1 Active")
	secrets("always kept pruned")

	kubectl(t, sandbox.Hub, work("- {apiVersion: unknown.example/v1, kind: Thing, metadata: {name: thing}}"), "apply", "-f", "-")
	await(t, sandbox.Hub, "manifestwork/sample -n edge-1", applied, "False 2 Active")

	kubectl(t, sandbox.Hub, work(""), "apply", "-f", "-")
	await(t, sandbox.Hub, "manifestwork/sample -n edge-1", applied, "True 3 Active")
	secrets("always kept")

	kubectl(t, sandbox.Hub, "", "delete", "manifestwork/sample", "-n", "edge-1")
	secrets("kept")
}
