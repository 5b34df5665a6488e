package index

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/policy"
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

// LiveUsers returns the [policy.Users] of a release as of now. A duplicate has none.
func LiveUsers(ctx context.Context, live client.Reader, release *v1alpha1.AddOnRelease) ([]string, error) {
	all, err := pins(ctx, live, client.MatchingFields{"metadata.name": release.Spec.AddOn})
	users := policy.Users(release, all)
	if err != nil || len(users) == 0 {
		return nil, err
	}
	releases, err := LiveReleases(ctx, live, release.Spec.AddOn)
	if err != nil || policy.NewReleaseSet(release.Spec.AddOn, releases).Duplicate(release) != nil {
		return nil, err
	}
	return users, nil
}

// ConfigsDigest reads the configs that a release names, and returns their [ocmconfig.Digest].
func ConfigsDigest(ctx context.Context, live client.Reader, release *v1alpha1.AddOnRelease) (v1alpha1.Digest, *policy.Refusal, error) {
	configs := map[v1alpha1.ConfigReference]*unstructured.Unstructured{}
	for _, ref := range release.Spec.Configs {
		config := ocmconfig.Blank(ref.Resource)
		err := live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, config)
		if apierrors.IsNotFound(err) {
			break // that is the answer, whatever the rest are
		}
		if err != nil {
			return "", nil, fmt.Errorf("read the %s: %w", ocmconfig.Describe(ref), err)
		}
		configs[ref] = config
	}
	return ocmconfig.Digest(release, configs)
}
