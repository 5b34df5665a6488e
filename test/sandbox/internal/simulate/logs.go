package simulate

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// freeDisk is what every node has free, in bytes.
const freeDisk int64 = 100 << 30

// Logs is the part of a kubelet's API that serves logs, and the free disk space. A container whose command is echo
// has printed its arguments, and any other has printed nothing.
func Logs(client kubernetes.Interface) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "Pods in a sandbox are simulated and serve nothing", http.StatusForbidden)
	})
	mux.HandleFunc("GET /stats/summary", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"node": {"fs": {"availableBytes": %d}, "runtime": {"imageFs": {"availableBytes": %[1]d}}}}`, freeDisk)
	})
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		pod, err := client.CoreV1().Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		var lines []string
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if words := slices.Concat(c.Command, c.Args); c.Name == r.PathValue("container") && len(words) > 0 && words[0] == "echo" {
				lines = slices.Collect(strings.Lines(strings.Join(words[1:], " ") + "\n"))
			}
		}
		if tail, err := strconv.ParseUint(r.URL.Query().Get("tailLines"), 10, 31); err == nil {
			lines = lines[max(len(lines)-int(tail), 0):]
		}
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, strings.Join(lines, ""))
	})
	return mux
}
