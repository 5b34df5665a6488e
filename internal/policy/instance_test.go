package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func allowInstances(r *v1alpha1.AddOnReleaseSpec) { r.Helm.AllowInstances = true }

func TestWhichReleasesServeAName(t *testing.T) {
	releases := []v1alpha1.AddOnRelease{
		pintest.Release("1.0.0"),
		pintest.Release("1.1.0", allowInstances),
		pintest.Release("1.2.0", allowInstances, func(r *v1alpha1.AddOnReleaseSpec) { r.Helm.Namespace, r.Helm.ReleaseName = "own", "main" }),
	}
	for name, want := range map[string]string{
		"hello.a":                          "1.1.0 hello/a, 1.2.0 own/a",
		"hello":                            "1.0.0 hello/hello, 1.1.0 hello/hello, 1.2.0 own/main",
		"hello.hello":                      "1.2.0 own/hello",
		"hello.main":                       "1.1.0 hello/main",
		"hello-a":                          "",
		"other.hello":                      "",
		"hello.":                           "",
		"hello.a.b":                        "",
		"hello." + strings.Repeat("x", 54): "",
	} {
		var got []string
		for _, release := range policy.NewReleaseSet(name, releases).All() {
			got = append(got, string(release.Spec.Version)+" "+release.Spec.Site().Location.String())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s has %q, want %q", name, got, want)
		}
	}
	if spec := releases[1].Spec; spec.AddOn != "hello" || spec.Helm.ReleaseName != "" {
		t.Errorf("the shared release has become %+v", spec)
	}
}

func TestInstancesUseAReleaseAndCanCloseACycle(t *testing.T) {
	release := pintest.Release("1.1.0", allowInstances)
	pin := func(name string, v v1alpha1.Version) v1alpha1.AddOnPin {
		return v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1", Name: name}, Spec: v1alpha1.AddOnPinSpec{DesiredVersion: v}}
	}
	users := policy.Users(&release, []v1alpha1.AddOnPin{pin("hello", "1.1.0"), pin("hello.a", "1.1.0"), pin("hello.b", "1.0.0"), pin("other.a", "1.1.0")})
	if want := []string{"edge-1", "edge-1/a"}; !slices.Equal(users, want) {
		t.Errorf("the users are %v, want %v", users, want)
	}
	release.Spec.Requires = []v1alpha1.Requirement{{AddOn: "hello.a"}}
	if policy.Cycle(&release, nil) == nil {
		t.Error("hello.a would wait for itself")
	}
}

func TestTheKlusterletHasNoInstances(t *testing.T) {
	release := pintest.Release("1.0.0", allowInstances, func(r *v1alpha1.AddOnReleaseSpec) { r.AddOn = v1alpha1.KlusterletName })
	if got := fmt.Sprint(policy.CheckRelease(&release)); !strings.Contains(got, "a cluster has one klusterlet") {
		t.Errorf("the faults are %s", got)
	}
}
