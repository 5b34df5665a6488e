package importer

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
)

// Apply creates the plan's objects, reports each in a line, and returns the pins that it created. A pin that
// is refused stops no other: refused then has the reasons. err is set if the import could not go on.
func (p Plan) Apply(ctx context.Context, hub *hubclient.Client, dryRun hubclient.DryRun, report func(line string)) (created []v1alpha1.AddOnPin, refused []error, err error) {
	writer := hub.Writer(dryRun)
	newVersions := sets.New[v1alpha1.Version]()
	for _, release := range p.Releases {
		if err := writer.Create(ctx, release.DeepCopy()); err != nil {
			return nil, nil, fmt.Errorf("creating the release %s: %w", release.Name, err)
		}
		newVersions.Insert(release.Spec.Version)
		report(fmt.Sprintf("created the release %s from the %s", release.Name, describeConfigs(release.Spec.Configs)))
	}
	for _, pin := range p.Pins {
		var err error
		// In a dry run the hub would refuse a pin of a new version, whose release it has not stored.
		if !dryRun.Enabled() || !newVersions.Has(pin.Spec.DesiredVersion) {
			err = writer.Create(ctx, pin.DeepCopy())
		}
		switch {
		case ctx.Err() != nil:
			return nil, nil, hubclient.ErrInterrupted
		case apierrors.IsAlreadyExists(err):
			report(pin.Namespace + ": has a pin already")
		case err != nil:
			refused = append(refused, fmt.Errorf("%s: %w", pin.Namespace, err))
		default:
			created = append(created, pin)
			report(fmt.Sprintf("%s: pinned %s to %s", pin.Namespace, pin.Name, pin.Spec.DesiredVersion))
		}
	}
	for _, pin := range p.Existing {
		report(fmt.Sprintf("%s: has a pin already, to %s", pin.Namespace, pin.Spec.DesiredVersion))
	}
	return created, refused, nil
}
