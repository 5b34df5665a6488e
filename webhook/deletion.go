package webhook

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/internal/message"
)

// Records is what admission needs of the hub's AuditRecords.
type Records interface {
	// Deleted keeps the record of an object that a user deletes.
	Deleted(ctx context.Context, object metav1.Object, user string) error
}

// deletionRecorder has an object's record kept before the object goes. It refuses nothing.
type deletionRecorder struct {
	scheme  *runtime.Scheme
	decoder admission.Decoder
	records Records
}

func (r deletionRecorder) Handle(ctx context.Context, req admission.Request) admission.Response {
	if err := r.record(ctx, req); err != nil {
		return admission.Allowed("").WithWarnings(message.Clean(fmt.Sprintf("pinion audit will lack this deletion, since the hub could not record it: %v", err)))
	}
	return admission.Allowed("")
}

func (r deletionRecorder) record(ctx context.Context, req admission.Request) error {
	if ptr.Deref(req.DryRun, false) {
		return nil
	}
	object, err := r.scheme.New(schema.GroupVersionKind(req.Kind))
	if err != nil {
		return err
	}
	if err := r.decoder.DecodeRaw(req.OldObject, object); err != nil {
		return err
	}
	return r.records.Deleted(ctx, object.(metav1.Object), req.UserInfo.Username)
}
