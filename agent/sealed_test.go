package agent

import (
	"reflect"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestARunningStepFollowsTheMirrors(t *testing.T) {
	mirror := func(chart string, sealed *v1alpha1.Sealed) []v1alpha1.OrderedMirror {
		return []v1alpha1.OrderedMirror{{Chart: chart, SecretRef: &v1alpha1.PullSecretReference{Distribute: true}, PullSecret: sealed}}
	}
	order := func(chart string, mirrors []v1alpha1.OrderedMirror) *v1alpha1.AddOnOrderSpec {
		return &v1alpha1.AddOnOrderSpec{Helm: &v1alpha1.OrderedHelm{ChartSource: v1alpha1.ChartSource{Chart: chart}}, Mirrors: mirrors}
	}
	old, rotated := &v1alpha1.Sealed{Data: []byte("old")}, &v1alpha1.Sealed{Data: []byte("new")}
	for name, tc := range map[string]struct {
		latest *v1alpha1.AddOnOrderSpec
		want   []v1alpha1.OrderedMirror
	}{
		"removed":       {order("hello", nil), nil},
		"rotated":       {order("hello", mirror("a", rotated)), mirror("a", rotated)},
		"not sealed":    {order("hello", mirror("a", nil)), mirror("a", old)},
		"moved":         {order("hello", mirror("b", nil)), mirror("b", nil)},
		"another chart": {order("other", mirror("b", rotated)), mirror("a", old)},
		"an uninstall":  {&v1alpha1.AddOnOrderSpec{Action: v1alpha1.ActionUninstall}, mirror("a", old)},
	} {
		running := order("hello", mirror("a", old))
		copyMirrors(running, tc.latest)
		if !reflect.DeepEqual(running.Mirrors, tc.want) {
			t.Errorf("%s: got %+v, want %+v", name, running.Mirrors, tc.want)
		}
	}
}
