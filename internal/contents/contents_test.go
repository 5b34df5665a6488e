package contents

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestImagesAreFoundWhereverAnOperatorIsToldOfThem(t *testing.T) {
	images, err := ImagesInManifest(`
kind: CronJob
spec:
  pod:
    initContainers: [{image: busybox}]
    volumes: [{image: {reference: "data:1"}}]
    containers:
    - image: quay.io/a/operator:v1
      imagePullPolicy: Always
      args: [--solver-image=quay.io/a/solver:v1, --reloader-image, "quay.io/a/reloader:v2", --listen=localhost:80]
      env: [{name: RELATED_IMAGE_DB, value: "postgres:16"}, {name: PASSWORD, value: "a:b"}]
---
{"kind": "Prometheus", "spec": {"image": "quay.io/a/prometheus:v3"}}
---
kind: Secret
stringData: {image: "secret:1"}
`)
	want := &v1alpha1.Contents{AppVersion: "v1", Images: []string{
		"busybox", "data:1", "postgres:16", "quay.io/a/operator:v1", "quay.io/a/prometheus:v3", "quay.io/a/reloader:v2", "quay.io/a/solver:v1",
	}}
	if got := New("v1\x1b", images); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ImagesInManifest("image: [}"); err == nil {
		t.Error("broken YAML passes for a manifest without images")
	}
}

func TestWhatDoesNotFitIsNotDroppedInSilence(t *testing.T) {
	var many []string
	for i := range v1alpha1.MaxImages + 1 {
		many = append(many, fmt.Sprint("app:", i))
	}
	for _, images := range [][]string{many, {"{{IMAGE}}"}, {strings.Repeat("a", v1alpha1.MaxImageBytes+1)}} {
		if c := New("", images); c.Incomplete == "" || len(c.Images) > v1alpha1.MaxImages {
			t.Errorf("got %v", c)
		}
	}
}

func TestPatterns(t *testing.T) {
	mirror := []v1alpha1.ImageRewrite{{From: "quay.io/jetstack", To: "mirror.example/certs"}}
	for _, c := range []struct {
		pattern, image string
		want           Verdict
	}{
		{"nginx", "docker.io/library/nginx:1", Affected},
		{"NGINX", "mirror.example:5000/docker/library/nginx", Affected},
		{"index.docker.io/nginx:1.25.3", "nginx:v1.25.3@sha256:ab", Affected},
		{"docker.io/*", "bitnami/redis:1", Affected},
		{"docker.io/*", "quay.io/a/b:1", Unaffected},
		{"quay.io", "quay.io/a/b:1", Affected},
		{"localhost:5000/app", "localhost:5000/app:1", Affected},
		{"*ingress*", "registry.k8s.io/ingress-nginx/controller:v1", Affected},
		{"nginx", "nginx-exporter:1", Unaffected},
		{"quay.io/jetstack/*", "mirror.example/certs/webhook:v1", Affected},
		{"quay.io/other/webhook", "elsewhere.example/webhook:v1", Unknown},
		{"quay.io/other/webhook:v2", "elsewhere.example/webhook:v1", Unaffected},
		{"nginx:1.25.*", "nginx:1.25.3-alpine", Affected},
		{"nginx:1.25.*", "nginx:1.26.0", Unaffected},
		{"nginx:1.25.*", "nginx:1.25", Unknown},
		{"nginx:1.25.3", "nginx:1.25.3-alpine", Unknown},
		{"nginx:1.25.3", "nginx:1.25.30", Unaffected},
		{"nginx:1.25", "nginx:1.25.3", Unknown},
		{"nginx:1.25.3", "nginx", Unknown},
		{"nginx:1.25.3", "nginx@sha256:ab", Unknown},
		{"nginx:1.25.*", "nginx:3f2a9c1", Unknown},
		{"nginx:1.25.*", "nginx:20270301", Unknown},
		{"nginx:1.25.3", "nginx:1.25.3_ubi9", Unknown},
		{"postgres:15.*", "postgres:16-alpine", Unaffected},
		{"ingress-nginx", "registry.k8s.io/ingress-nginx/controller:v1.11.2", Unknown},
		{"ingress-nginx:1.11.*", "registry.k8s.io/ingress-nginx/controller:v1.12.1", Unaffected},
		{"quay.io/jetstack", "mirror.example/certs/webhook:v1", Unknown},
		{"docker.io/bitnami", "bitnami/redis:1", Unknown},
		{"nginx:latest", "nginx", Affected},
		{"nginx@sha256:ab", "renamed@sha256:abcd", Affected},
		{"nginx@sha256:ab", "nginx@sha256:cd", Unaffected},
		{"nginx@sha256:ab", "nginx:1", Unknown},
	} {
		p, err := parsePattern(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got := p.judge(c.image, mirror); got.Verdict != c.want {
			t.Errorf("%s against %s: got %v, want %s", c.image, c.pattern, got, c.want)
		}
	}
	for _, bad := range []string{"nginx:", ":1", "a b", "nginx:[1", "https://quay.io/a", "nginx@", "quay.io/a/", "a,b"} {
		if _, err := NewFilter("", bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func TestAClusterIsUnaffectedOnlyIfThatIsKnown(t *testing.T) {
	release := func(v v1alpha1.Version, app string) v1alpha1.AddOnRelease {
		return v1alpha1.AddOnRelease{
			Spec:   v1alpha1.AddOnReleaseSpec{AddOn: "web", Version: v},
			Status: v1alpha1.AddOnReleaseStatus{Contents: New(app, []string{"nginx:" + app})},
		}
	}
	index := NewIndex([]v1alpha1.AddOnRelease{release("1.0.0", "1.25.3"), release("v2.0.0", "1.26.0")})
	type pin = v1alpha1.AddOnPin
	is := func(kind string, status metav1.ConditionStatus) func(*pin) {
		return func(p *pin) { p.Status.Conditions = []metav1.Condition{{Type: kind, Status: status}} }
	}
	for name, c := range map[string]struct {
		change            func(*pin)
		appVersion, image Verdict
	}{
		"fixed":                     {func(*pin) {}, Unaffected, Unaffected},
		"fixed, from a mirror":      {func(p *pin) { p.Status.Contents.Images[0] = "m.example/nginx:1.26.0" }, Unaffected, Unaffected},
		"values keep the old image": {func(p *pin) { p.Status.Contents.Images[0] = "nginx:1.25.3" }, Unknown, Affected},
		"values name a fork":        {func(p *pin) { p.Status.Contents.Images[0] = "our-nginx:7" }, Unknown, Unaffected},
		"values add a sidecar":      {func(p *pin) { p.Status.Contents.Images = []string{"envoy:1", "nginx:1.26.0"} }, Unaffected, Unaffected},
		"a request waits after a failure": {func(p *pin) {
			p.Status.State, p.Status.CurrentVersion = v1alpha1.StatePending, "1.0.0"
			p.Status.History = []v1alpha1.HistoryEntry{{State: v1alpha1.StatePending}, {State: v1alpha1.StateFailed, StartedAt: &metav1.Time{}}}
		}, Affected, Affected},
		"restored without its status": {func(p *pin) {
			p.Status, p.Labels = v1alpha1.AddOnPinStatus{}, map[string]string{"velero.io/restore-name": "r"}
		}, Unknown, Unknown},
		"an older agent":              {func(p *pin) { p.Status.Contents = nil }, Unaffected, Unknown},
		"an older agent, with values": {func(p *pin) { p.Status.Contents, p.Spec.Values = nil, &runtime.RawExtension{} }, Unknown, Unknown},
		"an older agent, not fixed":   {func(p *pin) { p.Status.Contents, p.Status.CurrentVersion = nil, "1.0.0" }, Affected, Affected},
		"no semantic version":         {func(p *pin) { p.Status.Contents.AppVersion = "2027-03" }, Unknown, Unaffected},
		"a build of the first":        {func(p *pin) { p.Status.Contents.AppVersion = "1.25.0-debian" }, Unknown, Unaffected},
		"hidden images":               {func(p *pin) { p.Status.Contents.Incomplete = "secret" }, Unaffected, Unknown},
		"silent":                      {is(v1alpha1.ConditionReachable, metav1.ConditionFalse), Unknown, Unknown},
		"drifted":                     {is(v1alpha1.ConditionDrifted, metav1.ConditionTrue), Unknown, Unknown},
		"the fix failed, and is held": {func(p *pin) { p.Status.State, p.Status.CurrentVersion = v1alpha1.StateFailed, "1.0.0" }, Affected, Affected},
		"on its way back": {func(p *pin) {
			p.Status.State, p.Status.DesiredVersion, p.Status.StartedAt = v1alpha1.StateInProgress, "1.0.0", &metav1.Time{}
		}, Affected, Affected},
		"not installed yet": {func(p *pin) { p.Status = v1alpha1.AddOnPinStatus{} }, Unaffected, Unaffected},
		"yet to be adopted": {func(p *pin) { p.Status, p.Spec.AdoptFrom = v1alpha1.AddOnPinStatus{}, "1.0.0" }, Affected, Affected},
	} {
		p := &pin{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Status: v1alpha1.AddOnPinStatus{
			State: v1alpha1.StateSucceeded, CurrentVersion: "2.0.0", Contents: New("1.26.0", []string{"nginx:1.26.0"}),
		}}
		c.change(p)
		byVersion, _ := NewFilter(">=1.25.0 <1.26.0", "")
		byImage, _ := NewFilter("", "nginx:1.25.*")
		if a, b := byVersion.Judge(index.Pinned(p)), byImage.Judge(index.Pinned(p)); a.Verdict != c.appVersion || b.Verdict != c.image {
			t.Errorf("%s: got %v and %v, want %s and %s", name, a, b, c.appVersion, c.image)
		}
	}
}

func TestListsAndPartsOfImagesAreFoundButNoCredentials(t *testing.T) {
	images, err := ImagesInManifest(`
spec:
  image: {registry: quay.io, repository: a/db, tag: v1}
  args: [--image-pull-creds=bob:hunter2]
  env:
  - {name: KAFKA_IMAGES, value: "3.9=kafka:3.9\n4.0=kafka:4.0,zoo:1"}
  - {name: IMAGE_REGISTRY_AUTH, value: "bob:hunter2"}
  - {name: RELATED_IMAGE_OAUTH_PROXY, value: "proxy:2"}
`)
	want := []string{"kafka:3.9", "kafka:4.0", "proxy:2", "quay.io/a/db:v1", "zoo:1"}
	if got := New("", images).Images; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestANewPinDoesNotHideWhatRanUnpinned(t *testing.T) {
	agent := &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: v1alpha1.AgentName}}
	agent.Status.Unpinned = []v1alpha1.UnpinnedAddOn{{AddOn: "web", Version: "1.0.0"}}
	pins := []*v1alpha1.AddOnPin{agent, {ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: "web"}}}
	filter, _ := NewFilter("", "nginx")
	if got := filter.Search(nil, pins, "web"); got.Clusters != (Counts{Unknown: 1}) || len(got.Matches) != 1 {
		t.Errorf("got %v", got)
	}
}
