package kubeobj

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The API server answers both of these with a plain internal error, so only its words tell them from others.

// IsWebhookDown reports whether a write failed because an admission webhook could not be called.
func IsWebhookDown(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed calling webhook")
}

// IsConversionDown reports whether a request for a custom resource failed in its conversion webhook.
func IsConversionDown(err error) bool {
	return err != nil && strings.Contains(err.Error(), "conversion webhook for")
}

// IsTransient reports whether an error comes from the cluster's present state and not from the chart, so that another
// try may work.
// Helm flattens some errors to text, so the text is searched too.
func IsTransient(err error) bool {
	if _, ok := errors.AsType[net.Error](err); ok || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err) || IsWebhookDown(err) {
		return true
	}
	return slices.ContainsFunc([]string{
		"connection refused", "connection reset", "i/o timeout", "TLS handshake timeout",
		"http2: ", "etcdserver: request timed out", "etcdserver: leader changed", "the server is currently unable",
		"the object has been modified", "because it is being terminated",
	}, func(sign string) bool { return strings.Contains(err.Error(), sign) })
}

// IsAboutObject reports whether an error is the API server's answer about the object, or comes from a webhook for it.
// Other errors mean that the cluster could not be asked.
func IsAboutObject(err error) bool {
	if _, fromServer := errors.AsType[*apierrors.StatusError](err); fromServer && strings.Contains(err.Error(), "webhook") {
		return true
	}
	return !IsTransient(err) && !apierrors.IsUnauthorized(err) && !errors.Is(err, context.Canceled)
}

// IsNamespaceMissing reports whether a write failed because the object's namespace does not exist.
func IsNamespaceMissing(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && apierrors.IsNotFound(err) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces"
}

// IsMalformed reports whether a write failed for a fault in the object's own fields, and not for a quota or a policy.
func IsMalformed(err error) bool {
	if err == nil || strings.Contains(err.Error(), "denied") {
		return false
	}
	return apierrors.IsInvalid(err) || (apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "cannot be handled as"))
}
