package health

import (
	"flag"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

func TestEveryWorkloadKind(t *testing.T) {
	type pods = []*corev1.Pod
	first, second := pod(0, newRevision), pod(1, newRevision)
	tests := map[string]struct {
		replicas int32
		pods     pods
		// counts default to those of the pods.
		counts     *counts
		generation int64
		want       diagnosis
	}{
		"all replicas new and ready": {replicas: 2, pods: pods{first, second}},
		"no replicas wanted":         {},
		"terminating and evicted pods are not replicas": {
			replicas: 2, pods: pods{first, second, pod(2, oldRevision, terminating), pod(3, newRevision, failedPod)},
		},
		"another owner's pod is ignored": {
			replicas: 1, counts: &counts{1, 1, 1},
			pods: pods{first, pod(1, newRevision, crashing, func(p *corev1.Pod) { p.OwnerReferences = nil })},
		},
		"a status about the previous spec": {
			replicas: 2, pods: pods{first, second}, generation: 3, want: unobserved(),
		},
		"the new pod crashes beside a ready old one": {
			replicas: 1, pods: pods{pod(0, oldRevision), pod(1, newRevision, crashing)},
			want: troubled("0 of 1 new replicas ready: pod hello-1: container app is in CrashLoopBackOff (exit code 1)"),
		},
		"a running pod that is not ready is named": {
			replicas: 2, pods: pods{first, pod(1, newRevision, notReady)},
			want: progressing("1 of 2 new replicas ready: pod hello-1: container app is running but not ready"),
		},
		"the worst pod is named": {
			replicas: 2, pods: pods{pod(0, newRevision, crashing), pod(1, newRevision, waiting("InvalidImageName"))},
			want: failed(`0 of 2 new replicas ready: pod hello-1: container app cannot use image "example.test/hello:v2" (InvalidImageName)`),
		},
		"a bad version's pod does not doom its rollback": {
			replicas: 2, pods: pods{pod(0, newRevision, notReady), pod(1, oldRevision, waiting("InvalidImageName"))},
			want: progressing("0 of 2 new replicas ready: pod hello-0: container app is running but not ready"),
		},
		"counts that are ahead of the pods": {
			replicas: 2, pods: pods{first}, counts: &counts{2, 2, 2},
			want: progressing("1 of 2 new replicas ready: 1 pod yet to be created"),
		},
		"ready for less than minReadySeconds": {
			replicas: 2, pods: pods{first, second}, counts: &counts{2, 2, 1},
			want: progressing("2 of 2 new replicas ready: waiting for them to count as available"),
		},
		"scaling down": {
			replicas: 1, pods: pods{first, second},
			want: progressing("1 of 1 new replicas ready: waiting for surplus pods to go"),
		},
	}
	for kind, build := range workloads {
		for name, tt := range tests {
			t.Run(kind+"/"+name, func(t *testing.T) {
				c := count(tt.pods)
				if tt.counts != nil {
					c = *tt.counts
				}
				s := build(tt.replicas, c, tt.pods)
				s.object.SetGeneration(max(2, tt.generation))
				expect(t, judge(kubeobj.Ref{}, s, RolledOut), tt.want)
			})
		}
	}
}

func TestStrategies(t *testing.T) {
	old0, old1, new0, new1 := pod(0, oldRevision), pod(1, oldRevision), pod(0, newRevision), pod(1, newRevision)
	paused := func(d *appsv1.Deployment) { d.Spec.Paused = true }
	timedOutOn := func(rev string) func(*appsv1.Deployment) {
		return func(d *appsv1.Deployment) {
			d.Status.Conditions = []appsv1.DeploymentCondition{{
				Type: appsv1.DeploymentProgressing, Reason: "ProgressDeadlineExceeded",
				Message: `ReplicaSet "` + rev + `" has timed out progressing.`,
			}}
		}
	}
	overQuota := func(rev int) snapshot {
		s := workloads["Deployment"](2, counts{}, nil)
		s.revisions[rev].problem = replicaFailure(`pods "hello-x7k2p" is forbidden: exceeded quota: small`)
		return s
	}
	tests := map[string]struct {
		snapshot snapshot
		want     diagnosis
	}{
		"a Deployment with an old pod left": {
			workload("Deployment", func(*appsv1.Deployment) {}, new0, new1, pod(2, oldRevision, crashing)),
			progressing("2 of 2 new replicas ready: pod hello-2 is on an old revision"),
		},
		"a Deployment paused before its rollout": {
			workload("Deployment", paused, old0, old1),
			troubled("0 of 2 new replicas ready: it is paused: resume it with kubectl rollout resume"),
		},
		"a Deployment paused after its rollout": {workload("Deployment", paused, new0, new1), diagnosis{}},
		"a Deployment past its deadline": {
			workload("Deployment", timedOutOn(newRevision), new0, pod(1, newRevision, notReady)),
			troubled("1 of 2 new replicas ready: ProgressDeadlineExceeded: pod hello-1: container app is running but not ready"),
		},
		"a deadline that an old revision missed": {
			workload("Deployment", timedOutOn(oldRevision), new0),
			progressing("1 of 2 new replicas ready: 1 pod yet to be created"),
		},
		"a quota that refuses the new revision": {
			overQuota(1), troubled("0 of 2 new replicas ready: ReplicaFailure (exceeded quota: small)"),
		},
		"a quota that refused an old revision": {
			overQuota(0), progressing("0 of 2 new replicas ready: 2 pods yet to be created"),
		},
		"a StatefulSet with OnDelete": {
			workload("StatefulSet", onDelete, old0, old1),
			troubled("0 of 2 new replicas ready: pods hello-0, hello-1 are on an old revision: " + onDeleteAction),
		},
		"a StatefulSet with OnDelete whose pods were replaced": {workload("StatefulSet", onDelete, new0, new1), diagnosis{}},
		"a StatefulSet on its way to its partition": {
			workload("StatefulSet", partitionAt(1), old0, old1),
			progressing("0 of 2 new replicas ready: pods hello-0, hello-1 are on an old revision"),
		},
		"a StatefulSet at its partition": {
			workload("StatefulSet", partitionAt(1), old0, new1),
			troubled("1 of 2 new replicas ready: pod hello-0 is on an old revision: " +
				"the update stops at partition 1, so lower spec.updateStrategy.rollingUpdate.partition to 0"),
		},
		"a DaemonSet with OnDelete": {
			workload("DaemonSet", func(d *appsv1.DaemonSet) {
				d.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
			}, old0, new1),
			troubled("1 of 2 new replicas ready: pod hello-0 is on an old revision: " + onDeleteAction),
		},
		"a DaemonSet's pod on a node that should not run it": {
			workload("DaemonSet", func(d *appsv1.DaemonSet) {
				d.Status.CurrentNumberScheduled, d.Status.NumberMisscheduled = 2, 1
			}, new0, new1, pod(2, oldRevision, notReady)),
			diagnosis{},
		},
		"a DaemonSet's pod of this template generation": {
			workload("DaemonSet", func(d *appsv1.DaemonSet) {
				d.Annotations = map[string]string{appsv1.DeprecatedTemplateGeneration: "4"}
				d.Status.UpdatedNumberScheduled = 2
			}, new0, pod(1, "other", func(p *corev1.Pod) { p.Labels[templateGenerationLabel] = "4" })),
			diagnosis{},
		},
		"a ReplicaSet whose template changed": {
			workload("ReplicaSet", func(*appsv1.ReplicaSet) {}, old0, new1),
			troubled("1 of 2 new replicas ready: pod hello-0 is on an old revision: " +
				"this kind does not replace pods when its template changes, so delete old pods to replace them"),
		},
		"a ReplicationController that may not create pods": {
			workload("ReplicationController", func(rc *corev1.ReplicationController) {
				rc.Status.Conditions = []corev1.ReplicationControllerCondition{{
					Type: corev1.ReplicationControllerReplicaFailure, Status: corev1.ConditionTrue, Message: "violates PodSecurity",
				}}
			}),
			troubled("0 of 2 new replicas ready: ReplicaFailure (violates PodSecurity)"),
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) { expect(t, judge(kubeobj.Ref{}, tt.snapshot, RolledOut), tt.want) })
	}
}

func onDelete(set *appsv1.StatefulSet) {
	set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
}

func partitionAt(n int32) func(*appsv1.StatefulSet) {
	return func(set *appsv1.StatefulSet) {
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &n}
	}
}

func TestStuckPods(t *testing.T) {
	bad, rolling := pod(1, oldRevision, crashing), partitionAt(0)
	tests := map[string]struct {
		edit  func(*appsv1.StatefulSet)
		pod   *corev1.Pod
		stuck bool
	}{
		"old and not ready":       {rolling, bad, true},
		"at the partition":        {partitionAt(1), bad, true},
		"old and ready":           {rolling, pod(1, oldRevision), false},
		"on the update revision":  {rolling, pod(1, newRevision, crashing), false},
		"already terminating":     {rolling, pod(1, oldRevision, crashing, terminating), false},
		"below the partition":     {partitionAt(2), bad, false},
		"with OnDelete":           {onDelete, bad, false},
		"before the spec is seen": {func(set *appsv1.StatefulSet) { set.Generation++ }, bad, false},
		"below a partition that counts from ordinal 1": {func(set *appsv1.StatefulSet) {
			partitionAt(1)(set)
			set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 1}
		}, bad, false},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			var want []StuckPod
			if tt.stuck {
				want = []StuckPod{{Namespace: "hello", Name: "hello-1", UID: "hello-1"}}
			}
			if diff := cmp.Diff(want, judge(kubeobj.Ref{}, workload("StatefulSet", tt.edit, tt.pod), RolledOut).stuck); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMadeFromTemplate(t *testing.T) {
	image := func(name string) podOption { return func(p *corev1.Pod) { p.Spec.Containers[0].Image = name } }
	tests := map[string]struct {
		set  func(*appsv1.ReplicaSet)
		pod  podOption
		want bool
	}{
		"an injected sidecar": {want: true, pod: func(p *corev1.Pod) {
			p.Spec.Containers = slices.Insert(p.Spec.Containers, 0, corev1.Container{Name: "proxy", Image: "proxy:1"})
		}},
		"a mirrored image with a digest": {want: true, pod: image("mirror.test:5000/cache/hello:v2@sha256:abc")},
		"another tag":                    {pod: image("example.test/hello:v1")},
		"any image, in a pod younger than the spec": {want: true, pod: func(p *corev1.Pod) {
			image("other@sha256:abc")(p)
			p.CreationTimestamp = metav1.NewTime(applied.Add(time.Second))
		}},
		"any image, if the spec never changed": {
			want: true, pod: image("other@sha256:abc"), set: func(s *appsv1.ReplicaSet) { s.Generation = 1 },
		},
		"an adopted pod with another tag": {pod: image("example.test/hello:v1"), set: func(s *appsv1.ReplicaSet) {
			s.Generation, s.CreationTimestamp = 1, metav1.NewTime(applied)
		}},
		"a new variable": {set: func(s *appsv1.ReplicaSet) {
			s.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "MODE", Value: "fast"}}
		}},
		"a new checksum annotation": {set: func(s *appsv1.ReplicaSet) {
			s.Spec.Template.Annotations = map[string]string{"checksum": "2"}
		}},
		"one argument fewer": {
			set: func(s *appsv1.ReplicaSet) { s.Spec.Template.Spec.Containers[0].Args = []string{"-a"} },
			pod: func(p *corev1.Pod) { p.Spec.Containers[0].Args = []string{"-a", "-b"} },
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			set, p := workloads["ReplicaSet"](1, counts{}, nil).object.(*appsv1.ReplicaSet), pod(0, newRevision)
			if tt.set != nil {
				tt.set(set)
			}
			if tt.pod != nil {
				tt.pod(p)
			}
			if got := madeFromTemplate(set, applied, p); got != tt.want {
				t.Errorf("got %t, want %t", got, tt.want)
			}
		})
	}
}

// Whatever a controller claims, the diagnosis is true to the pods.
func TestRolloutProperties(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	healthy := func(*corev1.Pod) {}
	states := []podOption{healthy, healthy, notReady, crashing, waiting("InvalidImageName"), terminating, failedPod}

	rapid.Check(t, func(t *rapid.T) {
		build := workloads[rapid.SampledFrom(slices.Sorted(maps.Keys(workloads))).Draw(t, "kind")]
		want := rapid.Int32Range(0, 3).Draw(t, "replicas")
		pods := make([]*corev1.Pod, rapid.IntRange(0, 4).Draw(t, "pods"))
		for i := range pods {
			rev := rapid.SampledFrom([]string{newRevision, oldRevision}).Draw(t, "revision")
			pods[i] = pod(i, rev, states[rapid.IntRange(0, len(states)-1).Draw(t, "state")])
		}
		actual, done := count(pods), counts{want, want, want}
		claimed := rapid.SampledFrom([]counts{actual, done, {}}).Draw(t, "counts")
		got := judge(kubeobj.Ref{}, build(want, claimed, pods), RolledOut)

		if got.level == Met && (actual.updated < actual.total || actual.available < actual.total || actual.total < want) {
			t.Fatalf("Met with pods %+v, of %d wanted", actual, want)
		}
		if got.level != Met && actual == done && claimed == done {
			t.Fatalf("a finished rollout is not Met: %s", got.message)
		}
		if got.level == Failed && !slices.ContainsFunc(pods, func(p *corev1.Pod) bool {
			return p.Labels[appsv1.ControllerRevisionHashLabelKey] == newRevision && diagnose(p).level == Failed
		}) {
			t.Fatalf("Failed by an old pod: %s", got.message)
		}
		slices.Reverse(pods)
		if again := judge(kubeobj.Ref{}, build(want, claimed, pods), RolledOut); !cmp.Equal(got, again, cmp.AllowUnexported(diagnosis{})) {
			t.Fatalf("the order of pods matters: %+v, then %+v", got, again)
		}
	})
}
