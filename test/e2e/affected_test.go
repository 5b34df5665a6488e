package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// awaitContents waits until the hub has read each of an add-on's releases that has a digest, or has failed to. With "" it waits for all add-ons.
func awaitContents(t testing.TB, addOn string) {
	t.Helper()
	eventually(t, func() error {
		var releases v1alpha1.AddOnReleaseList
		must(t, hub().List(t.Context(), &releases))
		for _, r := range releases.Items {
			ready := condition(r.Status.Conditions, v1alpha1.ConditionReady).Status
			due := ready == metav1.ConditionTrue || (ready == "" && r.Spec.Helm != nil && r.Spec.Helm.Digest != "")
			if (addOn == "" || r.Spec.AddOn == addOn) && due && r.Status.Contents == nil {
				return fmt.Errorf("the hub has not read %s", r.Name)
			}
		}
		return nil
	})
}

func TestFindingWhoIsAffected(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	app := func(version, appVersion string) chartOption {
		return file("Chart.yaml", fmt.Sprintf("{apiVersion: v2, name: %s, version: %s, appVersion: %q}", a.name, version, appVersion))
	}
	// The sidecar's tag is a value, which a pin can replace.
	sidecar := func(tag string) chartOption {
		return file("templates/sidecar.yaml", `{apiVersion: v1, kind: PodTemplate, metadata: {name: sidecar},
  template: {spec: {containers: [{name: c, image: 'nginx:{{ .Values.build | default "`+tag+`" }}'}]}}}`)
	}
	a.publish("1.0.0", app("1.0.0", "v1.25.3"), sidecar("1.25.3"))
	pinion(t, "publish", a.chartDir("2.0.0", app("2.0.0", "1.26.0"), sidecar("1.26.0")), "--to", fleet.Registry()).ok()
	a.offer("3.0.0", "")
	a.push("3.0.0", a.archive("3.0.0", app("3.0.0", "nightly"),
		// It needs a cluster, and would take all of the hub's memory.
		file("templates/greedy.yaml", `{{ if not (lookup "v1" "Namespace" "" "default") }}{{ repeat 2000000000 "x" | len }}{{ end }}`)))
	contentsOf := func(version string) *v1alpha1.Contents {
		return awaitObject(t, hub(), "", a.name+"-"+version, func(r *v1alpha1.AddOnRelease) error {
			return differs("read", r.Status.ContentsDigest != "", true)
		}).Status.Contents
	}
	equal(t, "1.0.0", contentsOf("1.0.0"), &v1alpha1.Contents{AppVersion: "v1.25.3", Images: []string{"nginx:1.25.3", image("1.0.0")}})
	equal(t, "2.0.0", contentsOf("2.0.0").AppVersion, "1.26.0")
	says(t, asJSON(t, contentsOf("3.0.0")), "nightly", "needs more than")
	pinion(t, "versions", a.name, "-o", "wide").ok("APP VERSION", "v1.25.3", "nginx:1.26.0", "3.0.0: not all of its images are known")

	old, overridden, fixed := a.on(steady).create("1.0.0"), a.on(crashing).create("2.0.0", values(`{"build": "1.25.4"}`)), a.on(remote).create("2.0.0")
	for _, p := range []pin{old, overridden, fixed} {
		if p.succeeds(v1alpha1.OperationInstall).Contents == nil {
			t.Errorf("the success on %s came without its contents", p.cluster)
		}
	}
	// Other tests silence two of the clusters for a while.
	finds := func(args []string, phrases ...string) {
		t.Helper()
		eventually(t, func() error {
			return lacks(strings.Join(strings.Fields(pinion(t, append([]string{"status", a.name}, args...)...).ok().stdout), " "), phrases...)
		})
	}
	finds([]string{"-o", "wide"}, "APP VERSION", "nginx:1.25.4")
	finds([]string{"--image", "docker.io/library/nginx:1.25.*"},
		steady+" "+a.name+" 1.0.0 v1.25.3 Affected nginx:1.25.3", "2.0.0 1.26.0 Affected nginx:1.25.4", "2 clusters affected, 1 not affected, and 0 could not")
	finds([]string{"--app-version", "<1.26"}, "Affected appVersion v1.25.3", "Unknown nginx:1.25.4 is not the image", "1 cluster affected, 1 not affected, and 1 could not")
	finds([]string{"--image", "nginx", "--cluster", steady, "-o", "json"}, `"affected": 1`, `"verdict": "Affected"`)
	pinion(t, "status", "--image", "").fails("--image is empty")
	pinion(t, "status", "--image", "nginx:[").fails("not a pattern")
	pinion(t, "status", "--app-version", "old").fails("not a range")

	admin := fleetAdmin(t)
	admin.sees("/?addon="+a.name+"&appVersion=%3C1.26", "1 cluster affected, 1 not affected, and 1 could not", "Not judged")
	admin.get("/?addon="+a.name+"&image=nginx:1.25.3&format=csv").is(http.StatusOK, "verdict,why", "Affected,"+a.name+": nginx:1.25.3")
	admin.get("/?image=a+b").is(http.StatusBadRequest, "not a pattern")
	admin.sees(overridden.page(), "nginx:1.25.4")
	admin.sees("/addons/"+a.name, "v1.25.3", "Not all are known")

	// A name that a Secret gives stays on the cluster.
	const secret = "private-build-7"
	a.secret(spoke(steady), map[string]string{"values.yaml": "build: " + secret})
	if s := old.edit(ownSecret).succeeds(v1alpha1.OperationReconfigure); strings.Contains(asJSON(t, s)+asJSON(t, old.orderNow()), secret) {
		t.Errorf("the hub has the secret: %s", asJSON(t, s.Contents))
	}
	finds([]string{"--image", "nginx", "--cluster", steady}, "Unknown", "from a Secret")

	// The chart that the hub cannot render installs all the same, and the agent knows its images.
	old.edit(desired("3.0.0")).succeeds(v1alpha1.OperationUpgrade)
	finds([]string{"--image", "nginx", "--cluster", steady}, "0 clusters affected, 1 not affected")
	finds([]string{"--app-version", "<1.26", "--cluster", steady}, "nightly is no semantic version")
	overridden.delete().gone()
	finds([]string{"--image", "nginx:1.25.4"}, "Unknown it runs unpinned")
}
