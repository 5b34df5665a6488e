package sealing

import (
	"testing"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

func TestOnlyAnOrderThatMayStartCarriesManifests(t *testing.T) {
	type order = v1alpha1.AddOnOrderSpec
	for name, c := range map[string]struct {
		edit func(*order)
		want bool
	}{
		"an upgrade":            {func(*order) {}, true},
		"the checks alone":      {func(o *order) { o.Action, o.Delivered = v1alpha1.ActionCheck, nil }, true},
		"behind a gate":         {func(o *order) { o.Withdrawn = true }, false},
		"started":               {func(o *order) { o.Selection.Attempt = o.Attempt }, false},
		"an adoption":           {func(o *order) { o.Delivered.Version = o.Version }, false},
		"a retry of a bad work": {func(o *order) { o.Delivered.Version, o.Delivered.Problem = o.Version, "cannot apply" }, true},
		"an uninstall":          {func(o *order) { o.Action = v1alpha1.ActionUninstall }, false},
		"a chart":               {func(o *order) { o.Configs, o.Helm = nil, &v1alpha1.OrderedHelm{} }, false},
	} {
		o := &order{
			Action: v1alpha1.ActionApply, Attempt: "b", Version: "2.0.0", Configs: make([]v1alpha1.ConfigReference, 1),
			Selection: v1alpha1.Selection{Attempt: "a"}, Delivered: &v1alpha1.Delivered{Version: "1.0.0"},
		}
		c.edit(o)
		if got := needsManifests(o); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

// OCM lets a klusterlet patch its own ManifestWorks.
func TestAWorkDoesNotChooseTheConfigsThatAreRead(t *testing.T) {
	var work workv1.ManifestWork
	work.Annotations = map[string]string{
		workv1.ManifestConfigSpecHashAnnotationKey: `{"addondeploymentconfigs.addon.open-cluster-management.io/edge-2/settings": "1"}`,
	}
	sources := manifestSources{cluster: "edge-1", ocm: ocmconfig.State{Works: []workv1.ManifestWork{work}}}
	sources.effective = sources.ocm.EffectiveAfter(&v1alpha1.AddOnRelease{}, nil, nil)
	if got := sources.references(); len(got) > 0 {
		t.Errorf("the hub reads %v", got)
	}
}
