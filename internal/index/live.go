package index

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// LiveReleases returns an add-on's releases as the API server has them now. That
// picks them out, since sending and decoding every other add-on's would be most of
// the cost. Kubernetes 1.30 cannot, and then the result is every release there is.
func LiveReleases(ctx context.Context, live client.Reader, addOn string) ([]v1alpha1.AddOnRelease, error) {
	var list v1alpha1.AddOnReleaseList
	err := live.List(ctx, &list, client.MatchingFields{"spec.addOn": v1alpha1.BaseAddOn(addOn)})
	if apierrors.IsBadRequest(err) {
		err = live.List(ctx, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("list releases: %w", err)
	}
	return list.Items, nil
}

// ReleaseUsers names what keeps a release from being deleted.
type ReleaseUsers struct {
	// Clusters are its [policy.Users], and Profiles name it.
	Clusters, Profiles []string
}

// Any reports whether the release is in use.
func (u ReleaseUsers) Any() bool { return len(u.Clusters)+len(u.Profiles) > 0 }

// LiveUsers returns the users of a release as of now. A duplicate has none.
func LiveUsers(ctx context.Context, live client.Reader, release *v1alpha1.AddOnRelease) (ReleaseUsers, error) {
	var which client.ListOption = client.MatchingFields{"metadata.name": release.Spec.AddOn}
	if release.Spec.AllowsInstances() {
		which = client.InNamespace(metav1.NamespaceAll) // the API server cannot select by the start of a name
	}
	all, errPins := pins(ctx, live, which)
	profiles, errProfiles := AllProfiles(ctx, live)
	users := ReleaseUsers{Clusters: policy.Users(release, all)}
	for i := range profiles {
		if slices.ContainsFunc(profiles[i].Spec.AddOns, func(a v1alpha1.ProfileAddOn) bool {
			return release.Spec.Serves(a.Name) && version.Same(a.Version, release.Spec.Version)
		}) {
			users.Profiles = append(users.Profiles, profiles[i].Name)
		}
	}
	if err := errors.Join(errPins, errProfiles); err != nil || !users.Any() {
		return ReleaseUsers{}, err
	}
	releases, err := LiveReleases(ctx, live, release.Spec.AddOn)
	if err != nil || policy.NewReleaseSet(release.Spec.AddOn, releases).Duplicate(release) != nil {
		return ReleaseUsers{}, err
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
