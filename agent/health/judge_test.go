package health

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/component-helpers/storage/volume"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// read decodes a manifest as a feed would.
func read(t *testing.T, manifest string, f cacheForm) entry {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), u); err != nil {
		t.Fatal(err)
	}
	e, err := decode(u, f)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestJudge(t *testing.T) {
	const (
		job       = "apiVersion: batch/v1\nkind: Job\n"
		claim     = "apiVersion: v1\nkind: PersistentVolumeClaim\nspec: {storageClassName: disk}\n"
		crd       = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"
		widget    = "apiVersion: example.test/v1\nkind: Widget\n"
		complete  = "status: {conditions: [{type: Complete, status: 'True'}]}\n"
		failedJob = "status: {conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded}]}\n"
		ttl       = "spec: {ttlSecondsAfterFinished: 0}\n"
		owner     = "metadata: {uid: hello}\n"
		deleting  = "metadata: {deletionTimestamp: '2027-03-10T07:00:00Z', finalizers: [example.test/cleanup]}\n"
	)
	class := func(mode storagev1.VolumeBindingMode) *storagev1.StorageClass {
		return &storagev1.StorageClass{ObjectMeta: objectMeta("disk", ""), VolumeBindingMode: &mode}
	}
	late, unbound := class(storagev1.VolumeBindingWaitForFirstConsumer), progressing("is not bound: waiting for a volume from StorageClass disk")
	missing := progressing("does not exist")
	tests := map[string]struct {
		manifest string
		gone     bool
		pod      *corev1.Pod
		class    *storagev1.StorageClass
		goal     Goal
		want     diagnosis
	}{
		"a complete Job": {manifest: job + complete},
		"a running Job": {
			manifest: job + owner, pod: pod(0, newRevision), want: progressing("has not completed: pod hello-0: is still running"),
		},
		"a Job that will try again": {
			manifest: job + owner, pod: pod(0, newRevision, failedPod),
			want: troubled("has not completed: pod hello-0: container app failed (exit code 2)"),
		},
		"a failed Job": {
			manifest: job + owner + failedJob, pod: pod(0, newRevision, failedPod),
			want: failed("failed (BackoffLimitExceeded): pod hello-0: container app failed (exit code 2)"),
		},
		"a suspended Job": {
			manifest: job + "spec: {suspend: true}", want: troubled("is suspended: set spec.suspend to false to run it"),
		},
		"a Job that succeeded and expired":     {manifest: job + ttl + complete, gone: true, goal: Completed},
		"a Job that succeeded and is expiring": {manifest: job + ttl + complete + deleting},
		"a Job that failed and expired":        {manifest: job + ttl + failedJob, gone: true, want: failed("failed (BackoffLimitExceeded)")},
		"a Job deleted before it finished":     {manifest: job + ttl, gone: true, want: missing},
		"a complete Job that someone deleted":  {manifest: job + complete, gone: true, want: missing},
		"a Job that is gone at rest":           {manifest: job, gone: true, goal: Healthy},

		"a bound claim":                 {manifest: claim + "status: {phase: Bound}"},
		"a claim that waits for a pod":  {manifest: claim, class: late},
		"a claim that a pod waits for":  {manifest: claim + "metadata: {annotations: {" + volume.AnnSelectedNode + ": a}}", class: late, want: unbound},
		"a claim that should bind soon": {manifest: claim, class: class(storagev1.VolumeBindingImmediate), want: unbound},
		"a claim of a missing class":    {manifest: claim, want: troubled("is not bound, and StorageClass disk does not exist")},

		"a new CRD":          {manifest: crd, want: progressing("is not established")},
		"an established CRD": {manifest: crd + "status: {conditions: [{type: Established, status: 'True'}]}"},
		"a CRD whose names are taken": {
			manifest: crd + "status: {conditions: [{type: NamesAccepted, status: 'False', message: in use}]}",
			want:     troubled("its names are not accepted (in use)"),
		},

		"a custom resource without status": {manifest: widget},
		"a custom resource that is not ready": {
			manifest: widget + "status: {conditions: [{type: Ready, status: 'False', message: Issuing.}]}",
			want:     progressing("is not ready (Issuing)"),
		},
		"a stalled custom resource": {
			manifest: widget + "status: {conditions: [{type: Stalled, status: 'True', message: 100% full}]}",
			want:     troubled("is Stalled (100%% full)"),
		},
		"a custom resource that was ready before the edit": {
			manifest: widget + "metadata: {generation: 2}\nstatus: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
			want:     unobserved(),
		},
		"a ready resource whose generation is a string": {
			manifest: widget + "metadata: {generation: 2}\nstatus: {observedGeneration: 7d9c5f, conditions: [{type: Ready, status: 'True'}]}",
			want:     diagnosis{},
		},
		"a generation that is a string leaves the conditions to decide": {
			manifest: widget + "metadata: {generation: 2}\nstatus: {observedGeneration: '2', conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
			want:     unobserved(),
		},

		"an object that is gone at rest": {manifest: widget, gone: true, goal: Healthy, want: missing},
		"a terminating object":           {manifest: widget + deleting, want: progressing("is terminating")},
		"a deletion that has not begun":  {manifest: widget, goal: Deleted, want: progressing("still exists")},
		"a deletion that is held up": {
			manifest: widget + deleting, goal: Deleted, want: progressing("is terminating, held by example.test/cleanup"),
		},
		"a finished deletion": {manifest: widget, gone: true, goal: Deleted},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			s := snapshot{object: read(t, tt.manifest, full).object, gone: tt.gone, class: tt.class}
			if tt.pod != nil {
				s.pods = append(s.pods, tt.pod)
			}
			var o kubeobj.Ref
			if _, ok := s.object.(*batchv1.Job); ok {
				o = kubeobj.Ref{APIVersion: "batch/v1", Kind: "Job"}
			}
			expect(t, judge(o, s, tt.goal), tt.want)
		})
	}
}

func TestMatters(t *testing.T) {
	for kind, want := range map[string][]Goal{
		"Job.batch": {RolledOut, Healthy, Completed, Deleted},
		"CustomResourceDefinition.apiextensions.k8s.io": {RolledOut, Healthy, Completed, Deleted},
		"Deployment.apps":                   {RolledOut, Healthy, Deleted},
		"Gateway.gateway.networking.k8s.io": {RolledOut, Healthy, Deleted},
		"Service.serving.knative.dev":       {RolledOut, Healthy, Deleted},
		"Service":                           {Deleted},
		"Secret":                            {Deleted},
		"CronJob.batch":                     {Deleted},
		"Ingress.networking.k8s.io":         {Deleted},
	} {
		var got []Goal
		for goal := RolledOut; goal <= Deleted; goal++ {
			if affectsGoal(schema.ParseGroupKind(kind), goal) {
				got = append(got, goal)
			}
		}
		if !cmp.Equal(got, want) {
			t.Errorf("%s matters for %v, want %v", kind, got, want)
		}
	}
}

func TestSummarize(t *testing.T) {
	unknown := unreadable(errors.New("refused")).about("u")
	stuck := diagnosis{level: Progressing, message: "z", stuck: []StuckPod{{Name: "z-0"}}}
	tests := map[string]struct {
		diagnoses []diagnosis
		want      Report
	}{
		"all met": {diagnoses: []diagnosis{{}, {}}},
		"worst first, and the rest counted": {
			[]diagnosis{stuck, progressing("b"), {}, troubled("t"), progressing("a"), failed("x")},
			Report{Level: Failed, Message: "x; t; a; and 2 more objects", StuckPods: stuck.stuck},
		},
		"an unreadable object": {
			[]diagnosis{progressing("a"), unknown},
			Report{Level: Progressing, Unknown: true, Message: "u: cannot be read: refused; a"},
		},
		"known trouble is not unknown": {
			[]diagnosis{unknown, troubled("t")}, Report{Level: Troubled, Message: "t; u: cannot be read: refused"},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tt.want, summarize(tt.diagnoses)); diff != "" {
				t.Error(diff)
			}
		})
	}
	if got := summarize([]diagnosis{troubled("%s", strings.Repeat("x", 5000))}); len(got.Message) > v1alpha1.MaxMessageBytes {
		t.Errorf("a message of %d bytes does not fit a status", len(got.Message))
	}
}

func TestDecodeKeepsLittle(t *testing.T) {
	const metadata = `
metadata:
  annotations: {kubectl.kubernetes.io/last-applied-configuration: bulk}
  managedFields:
  - {manager: bulk, time: "2027-03-10T08:00:00Z", fieldsV1: {"f:spec": {}}}
  - {manager: scaler, time: "2027-03-10T09:00:00Z", fieldsV1: {"f:spec": {}}, subresource: scale}
  - {manager: labeller, time: "2027-03-10T09:00:00Z", fieldsV1: {"f:metadata": {}}}
`
	for manifest, f := range map[string]cacheForm{
		"apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec: {versions: [{schema: {openAPIV3Schema: {description: bulk}}}]}": full,
		"apiVersion: v1\nkind: Pod\nspec: {containers: [{name: bulk}]}":                                                                             withoutSpec,
		"apiVersion: apps/v1\nkind: ReplicaSet\nspec: {replicas: 0, template: {spec: {containers: [{name: bulk}]}}}":                                asRevision,
	} {
		e := read(t, manifest+metadata, f)
		kept, err := json.Marshal(e.object)
		if rev, ok := e.object.(*revision); err != nil || strings.Contains(string(kept), "bulk") || ok && rev.template != nil {
			t.Errorf("too much is kept of %s: %s (%v)", manifest, kept, err)
		}
		if !e.specWritten.Equal(applied) {
			t.Errorf("spec written at %v, want %v", e.specWritten, applied)
		}
	}
}
