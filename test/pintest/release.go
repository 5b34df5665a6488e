package pintest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Release returns a release of the add-on hello, with a chart.
func Release(v v1alpha1.Version, edits ...func(*v1alpha1.AddOnReleaseSpec)) v1alpha1.AddOnRelease {
	r := v1alpha1.AddOnRelease{
		ObjectMeta: metav1.ObjectMeta{Name: "hello-" + string(v)},
		Spec: v1alpha1.AddOnReleaseSpec{AddOn: "hello", Version: v, Helm: &v1alpha1.HelmDelivery{
			ChartSource: v1alpha1.ChartSource{Chart: "oci://registry.example/hello"},
		}},
	}
	for _, change := range edits {
		change(&r.Spec)
	}
	return r
}
