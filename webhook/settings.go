package webhook

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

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
