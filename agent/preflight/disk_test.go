package preflight

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestFreeDiskIsTheKubeletsFigure(t *testing.T) {
	const gibi = 1 << 30
	free := func(own, images int64) string {
		return fmt.Sprintf(`{"node": {"fs": {"availableBytes": %d}, "runtime": {"imageFs": {"availableBytes": %d}}}, "pods": []}`, own, images)
	}
	answers := map[string]string{
		"exact": free(2*gibi, 2*gibi), "short": free(2*gibi-1, 9*gibi), "images": free(9*gibi, gibi/2), "empty": free(0, 0),
		"one-disk": `{"node": {"fs": {"availableBytes": 9000000000}}}`, "no-figure": `{"node": {"fs": {}}}`, "garbled": "<html>",
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/nodes/{node}/proxy/stats/summary", func(w http.ResponseWriter, r *http.Request) {
		switch node := r.PathValue("node"); node {
		case "away":
			http.Error(w, "dial tcp: connection refused", http.StatusServiceUnavailable)
		case "cut":
			w.Header().Set("Content-Length", "1000") // more than it sends
		default:
			fmt.Fprint(w, answers[node])
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	disk := Disk{Clientset: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1}), Need: "2Gi"}

	const low, unknown = "LowDisk: the release needs 2Gi of free disk space, and ", "DiskUnknown: the release needs 2Gi of free disk space, and "
	found, err := disk.Check(t.Context(), []string{"exact", "one-disk", "short", "images", "empty", "no-figure", "garbled", "away", "cut"})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, found,
		low+"the kubelet's file system has about 1.9Gi", low+"the file system of its images has about 510Mi", low+"the kubelet's file system has about 0Mi",
		unknown+"its kubelet's answer has no figure for that", unknown+"its kubelet's answer has no figure for that",
		unknown+"asking its kubelet through the API server gave 503 Service Unavailable", unknown+"its kubelet did not answer")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := disk.Check(ended, []string{"exact"}); err == nil {
		t.Error("a check that was cut short passed")
	}
}

func TestOnlyNeededNodesMustHaveSpace(t *testing.T) {
	nodes, onDisk := []corev1.Node{sound, node("small", isReady)}, []v1alpha1.Finding{onNode("small", v1alpha1.CheckLowDisk, freeDiskRemedy, "too little")}
	expect(t, judgeNodes(nodes, running("DaemonSet", ""), nil, onDisk), "LowDisk: too little")
	expect(t, judgeNodes(nodes, running("Deployment", "nodeSelector: {name: small}"), nil, onDisk), "LowDisk: too little")
	expect(t, judgeNodes(nodes, running("Deployment", ""), nil, onDisk))
}

// silentKubelets answers no request.
type silentKubelets struct{}

func (silentKubelets) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestAThousandSilentKubeletsAreFindingsWithinOneRoundOfChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		disk := Disk{Clientset: kubernetes.NewForConfigOrDie(&rest.Config{Host: "127.0.0.1", Transport: silentKubelets{}, QPS: -1}), Need: "2Gi"}
		found, err := disk.Check(ctx, slices.Repeat([]string{"silent"}, 1000))
		if err != nil || len(found) != 1000 || found[999].Name != v1alpha1.CheckDiskUnknown {
			t.Errorf("%d findings, and %v", len(found), err)
		}
	})
}
