package drain

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/safety"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// BenchmarkCheck checks a drain of every node of a cluster with 5,000 pods, each
// of which raises two findings.
func BenchmarkCheck(b *testing.B) {
	const pods = 5000
	a := install(b)
	var create errgroup.Group
	create.SetLimit(16)
	for i := range pods {
		create.Go(func() error {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprintf("pod-%d", i), Labels: map[string]string{"app": fmt.Sprint("app-", i/10)}},
				Spec:       podOn(inOrder[i%len(inOrder)]),
			}
			pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
			return spoke.Create(b.Context(), pod)
		})
	}
	must(b, create.Wait())

	var live appsv1.DaemonSet
	must(b, spoke.Get(b.Context(), client.ObjectKey{Namespace: a.name, Name: a.name}, &live))
	live.Spec.Template.Spec.Containers[0].Image += "-next"
	next, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&appsv1.DaemonSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{Namespace: a.name, Name: a.name}, Spec: live.Spec,
	})
	must(b, err)
	in := safety.Input{
		Order:   &v1alpha1.AddOnOrderSpec{Action: v1alpha1.ActionApply, From: "1.0.0", Disruption: v1alpha1.DisruptionNodes, Helm: &v1alpha1.OrderedHelm{}},
		Objects: []*unstructured.Unstructured{{Object: next}},
	}
	for b.Loop() {
		found, err := safety.Check(b.Context(), spoke, in)
		must(b, err)
		equal(b, "the number of findings", len(found), 2*pods)
	}
}
