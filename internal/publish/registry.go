package publish

import (
	"context"
	"fmt"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// findInRegistry returns the digest under which the version's tag has this chart already, or "" if
// there is no such tag. It fails if the tag has anything else, which a push would replace.
func (p *Publication) findInRegistry(ctx context.Context, creds registry.Credentials) (v1alpha1.Digest, error) {
	spec := p.Release.Spec
	source := spec.Helm.ChartSource
	digest, err := registry.Resolve(ctx, source, spec.Version, creds)
	if registry.ReasonOf(err) == v1alpha1.ReasonRegistryDenied {
		// Some registries deny a look at a repository that does not exist yet. This creates it.
		if err := registry.PushUntagged(ctx, source, p.artifact, creds); err != nil {
			return "", fmt.Errorf("pushing the chart: %w", err)
		}
		digest, err = registry.Resolve(ctx, source, spec.Version, creds)
	}
	switch reason := registry.ReasonOf(err); {
	case reason == v1alpha1.ReasonChartNotFound:
		return "", nil
	case reason == v1alpha1.ReasonRegistryDenied:
		return "", fmt.Errorf("this login may push to %s but not read it, and so cannot tell whether version %s is there already: use one that may pull, or give --overwrite", source.Chart, spec.Version)
	case err != nil:
		return "", fmt.Errorf("looking for the version in the registry: %w", err)
	}
	source.Digest = digest
	archive, err := registry.Pull(ctx, source, spec.Version, creds)
	if err != nil {
		return "", fmt.Errorf("comparing with the version in the registry: %w", err)
	}
	if how := p.differenceFrom(archive); how != "" {
		return "", fmt.Errorf("%s has version %s already, with %s: publish this as another version or to another path, or give --overwrite", source.Chart, spec.Version, message.Clean(how))
	}
	return digest, nil
}

// differenceFrom says how a packed chart differs from this one, or is empty. Digests cannot
// tell, as they also differ between tools that pack the same files.
func (p *Publication) differenceFrom(archive []byte) string {
	published, err := chart.Load(archive)
	if err != nil {
		return "content that does not load"
	}
	if files := chart.Diff(published, p.Package.Chart); len(files) > 0 {
		return "other content (" + message.List(files, 5) + ")"
	}
	return ""
}

// chartVersion is the version as the chart has it, which is where Helm looks for it.
func (p *Publication) chartVersion() v1alpha1.Version {
	return v1alpha1.Version(p.Package.Chart.Metadata.Version)
}

func (p *Publication) push(ctx context.Context, creds registry.Credentials) error {
	if err := registry.Push(ctx, p.Release.Spec.Helm.ChartSource, p.chartVersion(), p.artifact, creds); err != nil {
		return fmt.Errorf("pushing the chart: %w", err)
	}
	return nil
}
