package kubeobj

import "strings"

// The API server answers both of these with a plain internal error, so only its words tell them from others.

// IsWebhookDown reports whether a write failed because an admission webhook could not be called.
func IsWebhookDown(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed calling webhook")
}

// IsConversionDown reports whether a request for a custom resource failed in its conversion webhook.
func IsConversionDown(err error) bool {
	return err != nil && strings.Contains(err.Error(), "conversion webhook for")
}
