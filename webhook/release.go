package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
)

// namedClusters bounds the clusters, and the profiles, that a refusal names.
const namedClusters = 5

type releaseValidator struct {
	live client.Reader
}

func (v releaseValidator) ValidateCreate(ctx context.Context, release *v1alpha1.AddOnRelease) (admission.Warnings, error) {
	own, errOwn := index.LiveReleases(ctx, v.live, release.Spec.AddOn)
	required, errRequired := requiredReleases(ctx, v.live, release)
	_, configs, errConfigs := index.ConfigsDigest(ctx, v.live, release)
	if err := errors.Join(errOwn, errRequired, errConfigs); err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	return respond("AddOnRelease", release.Name, admit.NewRelease(release, append(own, required...), configs))
}

func (v releaseValidator) ValidateUpdate(ctx context.Context, old, release *v1alpha1.AddOnRelease) (admission.Warnings, error) {
	required, err := requiredReleases(ctx, v.live, release)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	return respond("AddOnRelease", release.Name, admit.EditedRelease(old, release, required))
}

// ValidateDelete refuses to delete a release that is in use, unless a finalizer keeps it for as long as it is.
func (v releaseValidator) ValidateDelete(ctx context.Context, release *v1alpha1.AddOnRelease) (admission.Warnings, error) {
	users, err := index.LiveUsers(ctx, v.live, release)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	var uses []string
	if clusters := users.Clusters; len(clusters) > 0 {
		uses = append(uses, fmt.Sprintf("on %s: %s", message.Count(len(clusters), "cluster"), message.List(clusters, namedClusters)))
	}
	if profiles := users.Profiles; len(profiles) > 0 {
		uses = append(uses, fmt.Sprintf("in %s: %s", message.Count(len(profiles), "profile"), message.List(profiles, namedClusters)))
	}
	if len(uses) == 0 {
		return nil, nil
	}
	use := fmt.Sprintf("%s %s is in use %s", release.Spec.AddOn, release.Spec.Version, strings.Join(uses, "; and "))
	if slices.Contains(release.Finalizers, v1alpha1.InUseFinalizer) {
		return admission.Warnings{use + ". The release goes once those have left it"}, nil
	}
	return nil, apierrors.NewForbidden(v1alpha1.GroupVersion.WithResource("addonreleases").GroupResource(), release.Name,
		fmt.Errorf("%s. Move those to another version first, or set deprecated to stop new pins", use))
}

// requiredReleases returns at least the releases of every add-on that a release requires, directly or not.
func requiredReleases(ctx context.Context, live client.Reader, release *v1alpha1.AddOnRelease) ([]v1alpha1.AddOnRelease, error) {
	var required []v1alpha1.AddOnRelease
	listed := sets.New[string]()
	for needs := slices.Clone(release.Spec.Requires); len(needs) > 0; needs = needs[1:] {
		addOn := v1alpha1.BaseAddOn(needs[0].AddOn)
		if listed.Has(addOn) {
			continue
		}
		listed.Insert(addOn)
		releases, err := index.LiveReleases(ctx, live, addOn)
		if err != nil {
			return nil, err
		}
		for i := range releases {
			if releases[i].Spec.AddOn != addOn {
				return releases, nil // the API server cannot select, and has sent them all
			}
			needs = append(needs, releases[i].Spec.Requires...)
		}
		required = append(required, releases...)
	}
	return required, nil
}
