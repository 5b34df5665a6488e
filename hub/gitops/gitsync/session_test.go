package gitsync

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/test/gittest"
)

const pinFile = `apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata: {name: hello, namespace: east}
spec: {desiredVersion: 1.0.0}
`

// An abort that believed the earlier reading would find nothing to take back.
func TestAnOutageAfterAPushLeavesNoStaleReport(t *testing.T) {
	server := gittest.New(t, gittest.Files{"pin.yaml": pinFile})
	target, err := url.Parse(server.HTTPURL)
	if err != nil {
		t.Fatal(err)
	}
	var down atomic.Bool
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
		r.Out.SetBasicAuth("pinion", server.Token)
	}}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		down.Store(strings.HasSuffix(r.URL.Path, "/git-receive-pack"))
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()
	session := &session{spec: &v1alpha1.GitRepository{URL: front.URL + target.Path}}
	defer session.close()

	key := manifest.Key{Cluster: "east", AddOn: "hello"}
	report, _ := session.run(t.Context(), gitops.Request{}, gitops.Report{})
	if report.Pins[key].Version != "1.0.0" {
		t.Fatalf("at first: %+v", report)
	}
	report, _ = session.run(t.Context(), gitops.Request{Title: "Pin", Changes: []manifest.Change{{Key: key, From: "1.0.0", To: "1.1.0"}}}, report)
	if report.LastCommit != server.Head(gittest.DefaultBranch) || report.Problem == nil || report.Pins != nil {
		t.Fatalf("in the outage: %+v", report)
	}
	down.Store(false)
	if report, _ = session.run(t.Context(), gitops.Request{}, report); report.Problem != nil || report.Pins[key].Version != "1.1.0" {
		t.Fatalf("after it: %+v", report)
	}
}
