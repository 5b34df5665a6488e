package cli

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

// refuseSecrets stops a command that would put the values at paths on the hub. With no paths it returns nil.
func refuseSecrets(paths []string, kind, remedy string) error {
	if len(paths) == 0 {
		return nil
	}
	return fmt.Errorf("these values look like secrets, and every reader of the %s would see them: %s. %s, or name those that are none with --not-secret",
		kind, message.List(paths, maxNamed), remedy)
}

// declareNotSecret adds paths to those that an object declares to hold no secret.
func declareNotSecret(object *metav1.ObjectMeta, paths []string) {
	if len(paths) > 0 {
		all := distinct(slices.Concat(values.NotSecret(object.Annotations), paths), strings.TrimSpace)
		metav1.SetMetaDataAnnotation(object, v1alpha1.NotSecretAnnotation, strings.Join(all, ","))
	}
}
