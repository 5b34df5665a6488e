package nodes

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/safety"
)

var now = time.Now()

// daemon has been ready, or not, for five seconds.
func daemon(node string, upToDate bool, ready corev1.ConditionStatus) safety.Daemon {
	return safety.Daemon{Node: node, UpToDate: upToDate, Pod: &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(now.Add(-5 * time.Second))},
	}}}}
}

func old(node string) safety.Daemon    { return daemon(node, false, corev1.ConditionTrue) }
func fresh(node string) safety.Daemon  { return daemon(node, true, corev1.ConditionTrue) }
func ailing(node string) safety.Daemon { return daemon(node, true, corev1.ConditionFalse) }

func setOf(desired, minReadySeconds int32, daemons ...safety.Daemon) daemonSet {
	return daemonSet{&appsv1.DaemonSet{
		Spec: appsv1.DaemonSetSpec{MinReadySeconds: minReadySeconds}, Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: desired},
	}, daemons}
}

func TestPlan(t *testing.T) {
	nodes := map[string]labels.Set{
		"a": {}, "b": {}, "done": {}, "bystander": {},
		"c": {"node-role.kubernetes.io/control-plane": ""},
		"d": {"node-role.kubernetes.io/control-plane": "", "node-role.kubernetes.io/etcd": ""},
	}
	l := daemonPods{setOf(6, 0, old("b"), fresh("a"), old("c"), old("d"), fresh("done"), old("deleted")), setOf(1, 0, old("a"))}
	if order, progress := l.plan(nodes, false); !slices.Equal(order, []string{"d", "c", "a", "b"}) || progress.Total != 5 || progress.Updated != 1 {
		t.Errorf("forwards: %v, %+v", order, progress)
	}
	if order, progress := l.plan(nodes, true); !slices.Equal(order, []string{"b", "a", "c", "d"}) || progress.Updated != 4 {
		t.Errorf("back: %v, %+v", order, progress)
	}
}

func TestHealth(t *testing.T) {
	for name, test := range map[string]struct {
		set  daemonSet
		node string
		met  bool
	}{
		"ready":                    {set: setOf(2, 5, fresh("a"), old("b")), node: "a", met: true},
		"not ready":                {set: setOf(2, 0, ailing("a"), old("b")), node: "a"},
		"not ready for long":       {set: setOf(2, 6, fresh("a"), old("b")), node: "a"},
		"not created":              {set: setOf(2, 0, old("b")), node: "a"},
		"another node is ill":      {set: setOf(2, 0, fresh("a"), ailing("b")), node: "a", met: true},
		"any node is ill":          {set: setOf(2, 0, fresh("a"), ailing("b"))},
		"a pod to replace is down": {set: setOf(2, 0, fresh("a"), daemon("b", false, corev1.ConditionFalse)), met: true},
	} {
		if report := (daemonPods{test.set}).health(test.node, now); (report.Level == health.Met) != test.met {
			t.Errorf("%s: %+v", name, report)
		}
	}
}
