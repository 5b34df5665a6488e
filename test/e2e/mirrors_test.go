package e2e

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestLongMirrors(t *testing.T) {
	t.Parallel()
	p, first, second := newAddOn(t).on(steady), rand.Text(), rand.Text()
	// The source and the mirror are both fronts of the sandbox's registry.
	host, path, _ := strings.Cut(strings.TrimPrefix(fleet.Registry(), "oci://"), "/")
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	front := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return "oci://" + server.Listener.Addr().String() + "/" + path
	}
	var (
		cutOff   atomic.Bool
		password atomic.Value
	)
	password.Store(first)
	source := front(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the source got a login")
		}
		if cutOff.Load() {
			answer(http.StatusServiceUnavailable, "3600")(w, r)
			return
		}
		proxy.ServeHTTP(w, r)
	})
	near := front(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password.Load() {
			w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	})
	empty := front(http.NotFound)
	for _, version := range []string{"1.0.0", "1.1.0"} {
		p.push(version, p.archive(version))
		release := p.release(version)
		release.Spec.Helm.Chart = source + "/" + p.name
		must(t, hub().Create(t.Context(), release))
		p.awaitRelease(release.Name, v1alpha1.ReasonResolved)
	}
	awaitContents(t, p.name)
	cutOff.Store(true)

	mirrorFor := func(cluster string, entry v1alpha1.Mirror) *v1alpha1.ChartMirror {
		return &v1alpha1.ChartMirror{ObjectMeta: named("", p.name+"-"+cluster), Spec: v1alpha1.ChartMirrorSpec{
			Clusters: v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Value: cluster}}}, Mirrors: []v1alpha1.Mirror{entry},
		}}
	}
	refused(t, hub().Create(t.Context(), mirrorFor(steady, v1alpha1.Mirror{Source: source, Mirror: "https://mirror.example"})), "spec.mirrors[0].mirror", "write oci://HOST/PATH")
	secret := p.secret(hub(), map[string]string{"username": "puller", "password": first})
	private := v1alpha1.Mirror{Source: source, Mirror: near, SecretRef: &v1alpha1.PullSecretReference{SecretReference: v1alpha1.SecretReference{Name: secret.Name}, Distribute: true}}
	own, foreign := mirrorFor(steady, v1alpha1.Mirror{Source: source, Mirror: empty}), mirrorFor("nowhere", private)
	must(t, hub().Create(t.Context(), own))
	must(t, hub().Create(t.Context(), foreign))
	t.Cleanup(func() { must(t, hub().Delete(context.Background(), foreign)) })
	p.create("1.0.0").waits(v1alpha1.ReasonRegistryUnavailable, "mirror "+empty, "source "+source, "503")

	// The source has asked for an hour's pause, which a new mirror ends.
	own.Spec.Mirrors = append(own.Spec.Mirrors, private)
	must(t, hub().Update(t.Context(), own))
	p.succeeds(v1alpha1.OperationInstall)
	untouched, before := p.mark(), p.orderNow().Spec
	equal(t, "the protocol, which a released agent knows", before.Protocol, v1alpha1.FirstProtocol)

	password.Store(second)
	must(t, hub().Patch(t.Context(), secret, merge(`{"stringData": {"password": %q}}`, second)))
	awaitObject(t, hub(), steady, p.name, func(o *v1alpha1.AddOnOrder) error {
		return differs("rotated", o.Spec.Mirrors[1].PullSecret.Source != before.Mirrors[1].PullSecret.Source, true)
	})
	pinion(t, "plan", p.name+"@1.1.0", "--cluster", steady).ok(image("1.1.0"))
	p.keptSecret(first)
	p.keptSecret(second)

	must(t, hub().Delete(t.Context(), own))
	after := awaitObject(t, hub(), steady, p.name, func(o *v1alpha1.AddOnOrder) error {
		return differs("without mirrors, and reported on", len(o.Spec.Mirrors) == 0 && o.Status.ObservedGeneration == o.Generation, true)
	})
	equal(t, "the attempt", after.Spec.Attempt, before.Attempt)
	untouched()
}
