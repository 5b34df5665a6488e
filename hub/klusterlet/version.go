package klusterlet

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/klusterlet"
)

// HubVersionInterval is how often to call HubVersion. A hub need not have the kind that it reads, so nothing watches that.
const HubVersionInterval = 15 * time.Second

// HubVersion returns the version of OCM on the hub, or none if no ClusterManager says. last is the previous answer.
func HubVersion(ctx context.Context, live client.Reader, last v1alpha1.Version) (v1alpha1.Version, error) {
	var managers unstructured.UnstructuredList
	managers.SetGroupVersionKind(klusterlet.Kind.GroupVersion().WithKind("ClusterManagerList"))
	if err := live.List(ctx, &managers); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("list ClusterManagers: %w", err)
	}
	return klusterlet.HubVersion(managers.Items, last), nil
}
