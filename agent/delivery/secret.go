package delivery

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/health"
)

// IsSecret reports whether an object is a Secret.
func IsSecret(o health.Object) bool { return o.APIVersion == "v1" && o.Kind == "Secret" }

// SecretData returns a Secret's fields as the API server will store them, decoded.
func SecretData(secret *unstructured.Unstructured) map[string]string {
	fields := map[string]string{}
	if secret == nil {
		return fields
	}
	data, _ := secret.Object["data"].(map[string]any)
	for name, value := range data {
		text, _ := value.(string)
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			fields[name] = string(decoded)
		}
	}
	plain, _ := secret.Object["stringData"].(map[string]any)
	for name, value := range plain {
		if text, ok := value.(string); ok {
			fields[name] = text
		}
	}
	return fields
}
