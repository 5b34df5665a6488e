package webhook

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

// namedValues bounds the values that a warning names, and the fields that get a warning.
const namedValues = 5

// warnOfSecrets makes a webhook name the secret-looking values of each object that it admits, and never quote them.
// It refuses none: the rule is a guess, and what a hub or Git holds already must still apply.
func warnOfSecrets(hook *admission.Webhook) *admission.Webhook {
	validate := hook.Handler
	hook.Handler = admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
		response := validate.Handle(ctx, req)
		var object unstructured.Unstructured
		// A deletion has no object.
		if !response.Allowed || object.UnmarshalJSON(req.Object.Raw) != nil {
			return response
		}
		exposed := values.SecretsIn(&object)
		for _, one := range exposed[:min(len(exposed), namedValues)] {
			response = response.WithWarnings(message.Clean(fmt.Sprintf(
				"every reader of this %s sees these values of %s, which look like secrets: %s. Replace them, and keep them in %s. List those that are none in the annotation %s",
				object.GetKind(), one.Field, message.List(one.Paths, namedValues), one.Home, v1alpha1.NotSecretAnnotation)))
		}
		return response
	})
	return hook
}
