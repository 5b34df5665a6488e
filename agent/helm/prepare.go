package helm

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// prepare makes the changes that must come before Helm's own.
func (s *session) prepare(output *rendered) (err error) {
	if s.next, err = s.decode(output.manifest, output.hooks...); err != nil {
		return renderFailed(err)
	}
	if err := s.takeOver(); err != nil {
		return s.classify(err)
	}
	if s.operation == upgrading {
		err = s.takeSnapshot()
	} else {
		err = s.createNamespace()
	}
	if err != nil {
		return s.classify(err)
	}
	return s.classify(s.applyBundled(output.bundled))
}

// createNamespace makes the namespace in which Helm stores the release.
func (s *session) createNamespace() error {
	// helm --create-namespace sets this label, and some charts' network policies select by it.
	name := s.step.At.Namespace
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}}}
	if err := s.delivery.client.Create(s.ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create the namespace %s: %w", namespace.Name, err)
	}
	return nil
}
