package registry

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Secrets is where the Secrets that releases and mirrors name are kept: in the namespace of the
// program that is about to pull.
type Secrets struct {
	Reader    client.Reader
	Namespace string
	// Where names the cluster in messages, such as "the hub".
	Where string
}

// Credentials returns what the Secret holds; a nil reference is anonymous. A
// missing or unusable Secret gives a *Error.
func (s Secrets) Credentials(ctx context.Context, ref *v1alpha1.PullSecretReference) (Credentials, error) {
	if ref == nil {
		return Credentials{}, nil
	}
	var secret corev1.Secret
	err := s.Reader.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: ref.Name}, &secret)
	switch {
	case apierrors.IsNotFound(err):
		return Credentials{}, &Error{
			Reason:  v1alpha1.ReasonRegistryDenied,
			Message: fmt.Sprintf("the Secret %s/%s, which secretRef names, does not exist on %s: create it there", s.Namespace, ref.Name, s.Where),
		}
	case err != nil:
		return Credentials{}, fmt.Errorf("read the Secret %s/%s: %w", s.Namespace, ref.Name, err)
	default:
		return CredentialsFromSecret(&secret)
	}
}
