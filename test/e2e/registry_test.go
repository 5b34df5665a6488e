package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestEveryClusterGetsTheRecordedDigest(t *testing.T) {
	a := newAddOn(t)
	digest := a.push("1.1.0", a.archive("1.1.0"))
	release := a.offer("1.1.0", "")
	canary := a.on(steady).create("1.1.0")
	canary.succeeds(v1alpha1.OperationInstall)

	a.push("1.1.0", a.archive("1.1.0", file("values.yaml", "greeting: pushed again\nreplicas: 1")))
	// A GitOps tool applies the release again as it was written, without a digest.
	must(t, hub().Patch(t.Context(), release, merge(`{"spec": {"helm": {"digest": null}}}`)))
	equal(t, "digest", release.Spec.Helm.Digest, digest)

	for _, p := range []pin{a.on(crashing).create("1.1.0"), a.on(remote).create("1.1.0")} {
		p.succeeds(v1alpha1.OperationInstall)
		equal(t, "values on "+p.cluster, p.appliedValues(), canary.appliedValues())
	}
}

func TestBusyRegistryIsWaitedFor(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		code       int
		retryAfter string
		// pauses are the least that must lie between requests.
		pauses []time.Duration
	}{
		"rate limit":  {http.StatusTooManyRequests, "2", []time.Duration{2 * time.Second, 2 * time.Second}},
		"unavailable": {http.StatusServiceUnavailable, "", []time.Duration{750 * time.Millisecond, 1500 * time.Millisecond}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newAddOn(t).installed(steady)
			p.publish("1.1.0")
			untouched := p.mark()
			p.setRegistry(answer(tc.code, tc.retryAfter))

			s := p.edit(desired("1.1.0")).waits(v1alpha1.ReasonRegistryUnavailable, fmt.Sprint(tc.code))
			equal(t, "kstatus", kstatus(s), []string{v1alpha1.ConditionReconciling})
			eventually(t, func() error { return differs("enough requests", len(p.registryRequests()) > len(tc.pauses), true) })
			requests := p.registryRequests()
			for i, least := range tc.pauses {
				if pause := requests[i+1].Sub(requests[i]); pause < least {
					t.Errorf("pause %d took %s, want at least %s", i+1, pause, least)
				}
			}
			untouched()

			p.setRegistry(nil)
			p.succeeds(v1alpha1.OperationUpgrade)
			p.never("failed or recovering", func(s status) bool { return s.State == v1alpha1.StateFailed || s.Recovery != nil })

			// Both charts are on the spoke by now.
			p.setRegistry(hangUp)
			p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
			equal(t, "requests since the upgrade", len(p.registryRequests()), 0)
		})
	}
}

func TestHubWaitsForBusyRegistryToResolveDigest(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	digest := p.push("1.0.0", p.archive("1.0.0"))
	p.setRegistry(answer(http.StatusServiceUnavailable, ""))
	release := p.offer("1.0.0", "")
	p.create("1.0.0").waits(v1alpha1.ReasonRegistryUnavailable, release.Name, "503")

	p.setRegistry(nil)
	p.succeeds(v1alpha1.OperationInstall)
	equal(t, "digest", p.awaitRelease(release.Name, v1alpha1.ReasonResolved).Spec.Helm.Digest, digest)
}

func TestPrivateChartRepository(t *testing.T) {
	t.Parallel()
	p, password := newAddOn(t).on(steady), rand.Text()
	archive := p.archive("1.0.0")
	files := map[string][]byte{
		"/charts/app.tgz": archive,
		"/charts/index.yaml": fmt.Appendf(nil, "apiVersion: v1\nentries:\n  %[1]s:\n  - {name: %[1]s, version: 1.0.0, urls: [app.tgz], digest: %[2]x}\n",
			p.name, sha256.Sum256(archive)),
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "puller" || given != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = w.Write(files[r.URL.Path]) // the client reports what is lost
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // failed handshakes are expected
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	onHub := p.secret(hub(), map[string]string{"username": "puller", "password": password})
	release := p.release("1.0.0")
	release.Spec.Helm.ChartSource = v1alpha1.ChartSource{Repository: server.URL + "/charts", Chart: p.name, SecretRef: &v1alpha1.PullSecretReference{SecretReference: v1alpha1.SecretReference{Name: p.name}}}
	must(t, hub().Create(t.Context(), release))
	p.create("1.0.0").waits(v1alpha1.ReasonRegistryDenied, "not trusted", "ca.crt")

	must(t, hub().Patch(t.Context(), onHub, merge(`{"stringData": {"ca.crt": %q}}`, ca)))
	p.waits(v1alpha1.ReasonRegistryDenied, v1alpha1.DefaultNamespace+"/"+p.name, "does not exist")

	p.secret(spoke(steady), map[string]string{"username": "puller", "password": password, "ca.crt": ca})
	p.succeeds(v1alpha1.OperationInstall)
	p.keptSecret(password)
}
