package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/safety"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// daemonPods is where an add-on's daemons run, at one moment.
type daemonPods []daemonSet

type daemonSet struct {
	*appsv1.DaemonSet
	// daemons leaves out the pods that are terminating.
	daemons []safety.Daemon
}

func (s daemonSet) String() string { return "DaemonSet " + s.Namespace + "/" + s.Name }

func (c *Cluster) listDaemonPods(ctx context.Context, objects []kubeobj.Ref) (daemonPods, error) {
	l := make(daemonPods, len(objects))
	for i, o := range objects {
		set := &appsv1.DaemonSet{}
		if err := c.Client.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Name}, set); err != nil {
			return nil, fmt.Errorf("read %s: %w", o, err)
		}
		daemons, err := safety.Daemons(ctx, c.Client, set)
		if err != nil {
			return nil, err
		}
		l[i] = daemonSet{set, slices.DeleteFunc(daemons, func(d safety.Daemon) bool { return d.Pod.DeletionTimestamp != nil })}
	}
	return l, nil
}

// unobserved says which controller has yet to act on its spec, if any. Until it
// has, a deleted pod could come back as it was.
func (l daemonPods) unobserved() string {
	for _, set := range l {
		if set.Status.ObservedGeneration < set.Generation {
			return set.String() + ": its controller has not seen the latest spec"
		}
	}
	return ""
}

// outdated returns the pods to replace on a node.
func (l daemonPods) outdated(node string) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, set := range l {
		for _, d := range set.daemons {
			if d.Node == node && !d.UpToDate {
				pods = append(pods, d.Pod)
			}
		}
	}
	return pods
}

// plan returns the nodes that are still to upgrade, in order, and counts all that
// run the add-on. It passes over the pods of nodes that have been deleted.
func (l daemonPods) plan(nodes map[string]labels.Set, back bool) ([]string, v1alpha1.NodeProgress) {
	all, left := sets.New[string](), sets.New[string]()
	for _, set := range l {
		for _, d := range set.daemons {
			if _, exists := nodes[d.Node]; exists {
				all.Insert(d.Node)
				if !d.UpToDate {
					left.Insert(d.Node)
				}
			}
		}
	}
	order := left.UnsortedList()
	slices.SortFunc(order, func(a, b string) int {
		return cmp.Or(cmp.Compare(safety.RoleOf(nodes[a]), safety.RoleOf(nodes[b])), cmp.Compare(a, b))
	})
	progress := v1alpha1.NodeProgress{Total: int32(all.Len()), Updated: int32(all.Len() - left.Len())}
	if back {
		slices.Reverse(order)
		progress.Updated = int32(left.Len())
	}
	return order, progress
}

// health judges the replaced pods on a node, or on every node if that is empty.
// It is never Met while a pod is missing anywhere, as nothing tells from where.
func (l daemonPods) health(node string, now time.Time) health.Report {
	var worst health.Report
	note := func(set daemonSet, level health.Level, text string) {
		if level > worst.Level {
			worst = health.Report{Level: level, Message: set.String() + ": " + text}
		}
	}
	for _, set := range l {
		for _, d := range set.daemons {
			if !d.UpToDate || (node != "" && d.Node != node) {
				continue
			}
			if report := health.OfReplica(d.Pod); report.Level != health.Met {
				note(set, report.Level, report.Message)
			} else if !readyFor(d.Pod, set.Spec.MinReadySeconds, now) {
				note(set, health.Progressing, "pod "+d.Pod.Name+": has not been ready for minReadySeconds")
			}
		}
		if missing := int(set.Status.DesiredNumberScheduled+set.Status.NumberMisscheduled) - len(set.daemons); missing > 0 {
			note(set, health.Progressing, message.Count(missing, "pod")+" yet to be created")
		}
	}
	return worst
}

// readyFor is not podutils.IsPodAvailable, which does not count a pod that has been ready
// for exactly that long, or whose Ready condition has no time.
func readyFor(pod *corev1.Pod, seconds int32, now time.Time) bool {
	return seconds == 0 || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && now.Sub(c.LastTransitionTime.Time) >= time.Duration(seconds)*time.Second
	})
}
