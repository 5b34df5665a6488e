package webhook

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func catalogValidator() byItself[*v1alpha1.AddOnCatalog] {
	return byItself[*v1alpha1.AddOnCatalog]{
		kind: "AddOnCatalog",
		check: func(c *v1alpha1.AddOnCatalog) (admission.Warnings, field.ErrorList) {
			return nil, policy.CheckCatalog(&c.Spec)
		},
	}
}

// scheduleValidator with announce also says when a valid schedule next opens. That is no fault of a file.
func scheduleValidator(now func() time.Time, announce bool) byItself[*v1alpha1.MaintenanceSchedule] {
	return byItself[*v1alpha1.MaintenanceSchedule]{
		kind: "MaintenanceSchedule",
		check: func(s *v1alpha1.MaintenanceSchedule) (admission.Warnings, field.ErrorList) {
			warnings, errs := policy.CheckSchedule(s, now())
			if announce && len(errs) == 0 {
				warnings = append(warnings, calendar.Compile(s, now()).Upcoming(now())...)
			}
			return warnings, errs
		},
	}
}

// byItself validates a kind whose rules need nothing but the object.
type byItself[T client.Object] struct {
	kind  string
	check func(T) (admission.Warnings, field.ErrorList)
}

func (v byItself[T]) ValidateCreate(_ context.Context, object T) (admission.Warnings, error) {
	warnings, errs := v.check(object)
	return warnings, invalid(v.kind, object.GetName(), errs)
}

func (v byItself[T]) ValidateUpdate(ctx context.Context, _, object T) (admission.Warnings, error) {
	return v.ValidateCreate(ctx, object)
}

func (byItself[T]) ValidateDelete(context.Context, T) (admission.Warnings, error) { return nil, nil }
