package index

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// LiveReleases returns an add-on's releases as the API server has them now. That
// picks them out, since sending and decoding every other add-on's would be most of
// the cost. Kubernetes 1.30 cannot, and then the result is every release there is.
func LiveReleases(ctx context.Context, live client.Reader, addOn string) ([]v1alpha1.AddOnRelease, error) {
	var list v1alpha1.AddOnReleaseList
	err := live.List(ctx, &list, client.MatchingFields{"spec.addOn": addOn})
	if apierrors.IsBadRequest(err) {
		err = live.List(ctx, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("list releases: %w", err)
	}
	return list.Items, nil
}
