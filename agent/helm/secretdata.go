package helm

import (
	"encoding/base64"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// setSecretData sets one of a Secret's fields, where the chart has it if possible.
func setSecretData(secret *unstructured.Unstructured, name, value string) {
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
	data[name] = encode(value)
}

func encode(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }
