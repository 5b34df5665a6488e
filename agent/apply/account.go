package apply

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// podSpecPaths are where workloads and CronJobs have their pods' spec.
var podSpecPaths = [][]string{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}}

// clearDroppedAccount lets a workload leave the ServiceAccount that an earlier form named.
// The API server copies serviceAccountName and its old spelling serviceAccount into each
// other, so taking one out changes nothing, and the pods would need an account that is gone.
func clearDroppedAccount(target, live *unstructured.Unstructured, earlier []*unstructured.Unstructured) {
	if patchMetaOf(target) == nil {
		return // a custom resource has no such copy
	}
	for _, path := range podSpecPaths {
		spec, present := podSpec(target, path), accountOf(podSpec(live, path))
		if spec == nil || present == "" || accountOf(spec) == present {
			continue
		}
		if slices.ContainsFunc(earlier, func(o *unstructured.Unstructured) bool { return accountOf(podSpec(o, path)) == present }) {
			account := accountOf(spec)
			spec["serviceAccountName"], spec["serviceAccount"] = account, account
		}
	}
}

func podSpec(o *unstructured.Unstructured, path []string) map[string]any {
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	spec, _ := field.(map[string]any)
	return spec
}

func accountOf(podSpec map[string]any) string {
	name, _ := podSpec["serviceAccountName"].(string)
	alias, _ := podSpec["serviceAccount"].(string)
	return cmp.Or(name, alias)
}
