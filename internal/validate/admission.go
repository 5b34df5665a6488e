package validate

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// hub stands for a hub that has only the files' objects.
// Every cluster has joined it, and none has reported anything.
type hub struct {
	admit.Hub
	byAddOn  map[string]policy.ReleaseSet
	catalogs map[string]v1alpha1.AddOnCatalogSpec
}

func hubOf(subjects []*subject) *hub {
	h := &hub{Hub: admit.Hub{Pinned: sets.New[string]()}, byAddOn: map[string]policy.ReleaseSet{}, catalogs: map[string]v1alpha1.AddOnCatalogSpec{}}
	for _, s := range subjects {
		switch object := s.typed.(type) {
		case *v1alpha1.AddOnRelease:
			release := *object
			// A release without a delivery is refused, and its pins are not to blame.
			if release.Spec.Site() == (v1alpha1.Site{}) {
				release.Spec.Helm = &v1alpha1.HelmDelivery{}
			}
			h.Releases = append(h.Releases, release)
		case *v1alpha1.AddOnCatalog:
			h.catalogs[object.Name] = object.Spec
		case *v1alpha1.AddOnProfile:
			h.Profiles = append(h.Profiles, *object)
		case *v1alpha1.AddOnPin:
			h.Pinned.Insert(object.Name)
		}
	}
	return h
}

func (h *hub) releasesOf(addOn string) policy.ReleaseSet {
	if _, known := h.byAddOn[addOn]; !known {
		h.byAddOn[addOn] = policy.NewReleaseSet(addOn, h.Releases)
	}
	return h.byAddOn[addOn]
}

// admit records what admission would say if a fleet admin created the object.
func (h *hub) admit(s *subject, now time.Time) {
	if s.incomplete {
		return
	}
	var verdict admit.Verdict
	switch object := s.typed.(type) {
	case *v1alpha1.AddOnPin:
		verdict, _ = admit.Pin(policy.Creation(object), plan.ClusterAndCatalog{Releases: h.releasesOf(object.Name), Catalog: h.catalogs[v1alpha1.BaseAddOn(object.Name)]})
	case *v1alpha1.AddOnRelease:
		_, missing, _ := ocmconfig.Digest(object, nil) // with no configs there is nothing to encode
		verdict = admit.NewRelease(object, h.Releases, missing)
	case *v1alpha1.AddOnRollout:
		verdict = admit.NewRollout(object, h.Hub)
	case *v1alpha1.AddOnProfile:
		verdict = admit.Profile(nil, object, h.Hub)
	case *v1alpha1.AddOnCatalog:
		verdict = admit.Catalog(object)
	case *v1alpha1.ChartMirror:
		verdict = admit.Mirror(object)
	case *v1alpha1.MaintenanceSchedule:
		verdict = admit.Schedule(object, now)
	}
	for _, warning := range verdict.Warnings {
		// It may be about the very ${variable} that complain would excuse.
		at, _ := s.Find(warning.Field)
		s.add(at, Problem{Severity: Warning, Object: s.title(), Field: warning.Field, Message: warning.Text})
	}
	var faults []fault
	for _, f := range verdict.Faults {
		switch warning := h.doubt(f); {
		case warning != "":
			s.complain(Warning, f.Field, warning)
		case f.BadValue == (field.OmitValueType{}):
			faults = append(faults, fault{f.Field, f.Detail})
		case f.Type == field.ErrorTypeInvalid:
			faults = append(faults, fault{f.Field, fmt.Sprintf("%#v: %s", f.BadValue, f.Detail)})
		default:
			faults = append(faults, fault{f.Field, f.ErrorBody()})
		}
	}
	s.fail(faults)
}

// doubt returns the warning that takes the place of a fault which a real hub might not find,
// because it has more than the files, or has the object already. Otherwise it returns "".
func (h *hub) doubt(f admit.Fault) string {
	switch {
	case f.Reason == v1alpha1.ReasonInvalidConfig:
		return "these configs were not checked. The hub refuses the release unless they exist, so apply them first"
	case f.Reason == v1alpha1.ReasonInvalidProfile && len(h.Profiles) == 0:
		return "no AddOnProfile is here, so the name was not checked. The hub refuses the rollout unless the profile exists"
	case f.Reason == v1alpha1.ReasonDeprecatedVersion:
		return f.Detail + ". The hub accepts this only where it has it already"
	case f.Reason == v1alpha1.ReasonUnknownVersion && !slices.ContainsFunc(h.Releases, func(r v1alpha1.AddOnRelease) bool { return r.Spec.AddOn == v1alpha1.BaseAddOn(f.AddOn) }):
		return fmt.Sprintf("no AddOnRelease here is for %q, so only the version's form was checked. Check the name, or add the releases", f.AddOn)
	default:
		return ""
	}
}
