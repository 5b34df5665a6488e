package webhook

import (
	"context"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
)

// lister answers lists of releases as an API server does, and notes what it has sent.
type lister struct {
	client.Reader
	releases []v1alpha1.AddOnRelease
	selects  bool
	sent     []string
}

func (l *lister) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	var addOn string
	if selector := (&client.ListOptions{}).ApplyOptions(options).FieldSelector; selector != nil {
		if !l.selects {
			return apierrors.NewBadRequest("field label not supported")
		}
		addOn, _ = selector.RequiresExactMatch("spec.addOn")
	}
	list := into.(*v1alpha1.AddOnReleaseList)
	for _, release := range l.releases {
		if addOn == "" || release.Spec.AddOn == addOn {
			list.Items, l.sent = append(list.Items, release), append(l.sent, release.Name)
		}
	}
	return nil
}

func requiring(addOn string, needs ...string) v1alpha1.AddOnRelease {
	release := v1alpha1.AddOnRelease{ObjectMeta: metav1.ObjectMeta{Name: addOn}, Spec: v1alpha1.AddOnReleaseSpec{AddOn: addOn, Version: "1.0.0"}}
	for _, need := range needs {
		release.Spec.Requires = append(release.Spec.Requires, v1alpha1.Requirement{AddOn: need})
	}
	return release
}

func TestTheSearchForACycleReadsOnlyWhatIsRequired(t *testing.T) {
	published := []v1alpha1.AddOnRelease{requiring("b", "c", "d"), requiring("c", "d", "a"), requiring("d"), requiring("unrelated")}
	const cycle = "a 1.0.0 requires b 1.0.0 requires c 1.0.0 requires a"
	for name, c := range map[string]struct {
		release v1alpha1.AddOnRelease
		selects bool
		sent    string
		refused bool
	}{
		"no requirement reads nothing":                 {requiring("a"), true, "", false},
		"a requirement reads its add-on":               {requiring("a", "d"), true, "d", false},
		"a cycle is followed through each add-on once": {requiring("a", "b"), true, "b c d", true},
		"a server that cannot select sends all, once":  {requiring("a", "b"), false, "b c d unrelated", true},
	} {
		t.Run(name, func(t *testing.T) {
			live := &lister{releases: published, selects: c.selects}
			required, err := requiredReleases(t.Context(), live, &c.release)
			errs := admit.NewRelease(&c.release, required, nil).Faults
			if err != nil || (len(errs) > 0) != c.refused || (c.refused && !strings.Contains(errs[0].Detail, cycle)) {
				t.Errorf("got %v, %v", errs, err)
			}
			if sent := strings.Join(live.sent, " "); sent != c.sent {
				t.Errorf("it read %q, want %q", sent, c.sent)
			}
		})
	}
}
