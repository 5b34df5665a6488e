package kubeobj

import (
	"encoding/base64"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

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

// SetSecretData sets one of a Secret's fields. It uses stringData if the field is there already and the value is text.
func SetSecretData(secret *unstructured.Unstructured, name, value string) {
	plain, _ := secret.Object["stringData"].(map[string]any)
	if _, there := plain[name]; there && utf8.ValidString(value) {
		plain[name] = value
		return
	}
	delete(plain, name)
	data, ok := secret.Object["data"].(map[string]any)
	if !ok {
		data = map[string]any{}
		secret.Object["data"] = data
	}
	data[name] = base64.StdEncoding.EncodeToString([]byte(value))
}
