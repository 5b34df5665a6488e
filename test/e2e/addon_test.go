package e2e

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// addOn is an add-on that belongs to one test. Its name is also that of its
// chart, its Helm release and its namespace on each spoke.
type addOn struct {
	t     testing.TB
	name  string
	trail *trail
}

var (
	addOnCount atomic.Int32
	notLetters = regexp.MustCompile(`[^a-z]+`)
)

// newAddOn names an add-on after the test. When the test ends its pins are
// deleted and, if it failed, their past and the logs are printed.
func newAddOn(t testing.TB) *addOn {
	t.Helper()
	hint := strings.TrimPrefix(t.Name()[strings.LastIndex(t.Name(), "/")+1:], "Test")
	hint = notLetters.ReplaceAllString(strings.ToLower(hint), "")
	// The number has a fixed width, so that no name is the start of another.
	a := &addOn{t: t, name: fmt.Sprintf("%.16s-%04d", hint, addOnCount.Add(1))}
	a.trail = follow(t, a.name)
	t.Cleanup(func() {
		if t.Failed() {
			a.explain()
		}
		a.deletePins()
	})
	return a
}

func (a *addOn) pins() []v1alpha1.AddOnPin {
	var list v1alpha1.AddOnPinList
	must(a.t, hub().List(context.Background(), &list, client.MatchingFields{"metadata.name": a.name}))
	return list.Items
}

func (a *addOn) deletePins() {
	for _, p := range a.pins() {
		must(a.t, client.IgnoreNotFound(hub().Patch(context.Background(), &p, merge(`{"spec": {"deletionPolicy": "Keep"}}`))))
		must(a.t, client.IgnoreNotFound(hub().Delete(context.Background(), &p)))
	}
}

func (a *addOn) explain() {
	const tail = 15
	a.t.Logf("The pins of %s went through:\n%s", a.name, a.trail)
	for _, name := range append([]string{sandbox.Hub}, fleet.Clusters()...) {
		var lines []string
		for line := range strings.Lines(logOf(a.t, name)) {
			if strings.Contains(line, a.name) || strings.HasPrefix(line, "panic") {
				lines = append(lines, line)
			}
		}
		if len(lines) > 0 {
			a.t.Logf("From %s:\n%s", fleet.Log(name), strings.Join(lines[max(len(lines)-tail, 0):], ""))
		}
	}
}

func logOf(t testing.TB, process string) string {
	t.Helper()
	data, err := os.ReadFile(fleet.Log(process))
	must(t, err)
	return string(data)
}

// publish pushes a chart and creates its release.
func (a *addOn) publish(version string, options ...chartOption) *v1alpha1.AddOnRelease {
	a.t.Helper()
	return a.offer(version, a.push(version, a.archive(version, options...)))
}

// push stores any bytes as a chart, under a version's tag.
func (a *addOn) push(version string, archive []byte) v1alpha1.Digest {
	a.t.Helper()
	artifact, err := registry.NewArtifact(archive, fmt.Appendf(nil, `{"apiVersion": "v2", "name": %q, "version": %q}`, a.name, version))
	must(a.t, err)
	must(a.t, registry.Push(a.t.Context(), a.source(), v1alpha1.Version(version), artifact, registry.Credentials{}))
	return artifact.Digest()
}

// offer creates a release. The hub resolves an empty digest.
func (a *addOn) offer(version string, digest v1alpha1.Digest) *v1alpha1.AddOnRelease {
	a.t.Helper()
	release := a.release(version)
	release.Spec.Helm.Digest = digest
	must(a.t, hub().Create(a.t.Context(), release))
	return release
}

// release returns a valid release that has no digest, and has not been created.
func (a *addOn) release(version string) *v1alpha1.AddOnRelease {
	return &v1alpha1.AddOnRelease{
		ObjectMeta: named("", a.name+"-"+strings.ReplaceAll(version, "+", "-")),
		Spec:       v1alpha1.AddOnReleaseSpec{AddOn: a.name, Version: v1alpha1.Version(version), Helm: &v1alpha1.HelmDelivery{ChartSource: a.source()}},
	}
}

func (a *addOn) source() v1alpha1.ChartSource {
	return v1alpha1.ChartSource{Chart: fleet.Registry() + "/" + a.name}
}

// awaitRelease waits until a release is ready, or not, for the given reason.
func (a *addOn) awaitRelease(name string, reason v1alpha1.Reason) *v1alpha1.AddOnRelease {
	a.t.Helper()
	return awaitObject(a.t, hub(), "", name, func(r *v1alpha1.AddOnRelease) error {
		return differs("the reason of "+name, condition(r.Status.Conditions, v1alpha1.ConditionReady).Reason, string(reason))
	})
}

// awaitCounts waits until the catalog counts its clusters like this.
func (a *addOn) awaitCounts(want v1alpha1.ClusterCounts) *v1alpha1.AddOnCatalog {
	a.t.Helper()
	return awaitObject(a.t, hub(), "", a.name, func(c *v1alpha1.AddOnCatalog) error {
		return differs("the catalog's counts", c.Status.Clusters, want)
	})
}

// secret creates a Secret of the add-on's name, in Pinion's namespace on one cluster.
func (a *addOn) secret(c client.Client, data map[string]string) *corev1.Secret {
	a.t.Helper()
	secret := &corev1.Secret{ObjectMeta: named(v1alpha1.DefaultNamespace, a.name), StringData: data}
	must(a.t, c.Create(a.t.Context(), secret))
	return secret
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}
