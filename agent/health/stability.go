package health

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// Disturbance says what has unsettled an add-on since a report that was Met, or
// returns "" if nothing has. A workload may be scaled, and a DaemonSet may gain
// and lose pods with its nodes: on a large cluster that never stops.
func Disturbance(since, now Report) string {
	noWorkload := func(o kubeobj.Ref) bool {
		return !slices.ContainsFunc(now.Workloads, func(w Workload) bool { return w.Object == o })
	}
	if now.Level > Progressing || now.Unknown || slices.ContainsFunc(now.Unmet, noWorkload) {
		return now.Message
	}
	for _, w := range now.Workloads {
		at := slices.IndexFunc(since.Workloads, func(was Workload) bool { return was.Object == w.Object })
		if at < 0 {
			return fmt.Sprintf("%s has appeared", w.Object)
		}
		if cause := disturbanceOf(since.Workloads[at], w); cause != "" {
			return fmt.Sprintf("%s: %s", w.Object, cause)
		}
	}
	return ""
}

func disturbanceOf(was, is Workload) string {
	if was.Template != is.Template {
		return "its pod template has changed"
	}
	before := make(map[types.UID]Pod, len(was.Pods))
	for _, pod := range was.Pods {
		before[pod.UID] = pod
	}
	stayed := 0
	for _, pod := range is.Pods {
		earlier, known := before[pod.UID]
		switch {
		case pod.Restarts > earlier.Restarts:
			return "a pod has restarted"
		case earlier.Ready && !pod.Ready:
			return "a pod is no longer ready"
		case known:
			stayed++
		}
	}
	if scaledAway := int(max(was.Replicas-is.Replicas, 0)); stayed+scaledAway < len(was.Pods) && (stayed == 0 || !is.Object.IsDaemonSet()) {
		return "a pod has been replaced"
	}
	return ""
}
