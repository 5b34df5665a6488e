package health

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func judgeDeployment(d *appsv1.Deployment, revisions []*revision, pods []*corev1.Pod) diagnosis {
	if d.Status.ObservedGeneration < d.Generation {
		return unobserved()
	}
	r := rollout{
		want:      replicas(d.Spec.Replicas),
		total:     d.Status.Replicas,
		updated:   d.Status.UpdatedReplicas,
		available: d.Status.AvailableReplicas,
	}
	for _, rev := range revisions {
		if !metav1.IsControlledBy(rev, d) {
			continue
		}
		current := rev.hasTemplate(&d.Spec.Template)
		r.add(rev, pods, func(*corev1.Pod) bool { return current })
		// The Deployment's own ReplicaFailure may be that of an old revision.
		switch {
		case current && rev.problem.level != Met:
			r.problem = rev.problem
		case current && pastDeadline(d, rev):
			r.problem = troubled("ProgressDeadlineExceeded")
		}
	}
	if d.Spec.Paused && (r.updated < r.want || r.total > r.updated) {
		r.problem = troubled("it is paused: resume it with kubectl rollout resume")
	}
	return r.judge()
}

// pastDeadline reports whether the Deployment has timed out on this revision.
// The condition can outlive the revision that it names.
func pastDeadline(d *appsv1.Deployment, rev *revision) bool {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing {
			return c.Reason == "ProgressDeadlineExceeded" && strings.Contains(c.Message, strconv.Quote(rev.Name))
		}
	}
	return false
}
