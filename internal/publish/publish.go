// Package publish pushes a chart to a registry and creates its release. [Prepare] packs the chart on
// this machine, and [Publication.Publish] does the rest. Nothing is pushed for a release that the hub
// would refuse, and the content of a version never changes once it has a release.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Result is what a publication did.
type Result struct {
	// Release is as the hub has it or, after a dry run, as it would have it.
	Release *v1alpha1.AddOnRelease
	// Summary says what was pushed and created. It is empty after a dry run of a new release.
	Summary string
	// Notes say which settings were inherited from the previous release, and which were not.
	Notes []string
}

// Publish pushes the chart and creates its release. If the version has a release
// already, that must have the same content, and only its Helm options and its editable rules change.
func (p *Publication) Publish(ctx context.Context, hub *hubclient.Client, creds registry.Credentials) (Result, error) {
	all, err := hub.Releases(ctx)
	if err != nil {
		return Result{}, err
	}
	releases := policy.NewReleaseSet(p.Release.Spec.AddOn, all)
	notes, err := p.inherit(releases)
	if err != nil {
		return Result{}, err
	}
	if ptr.Deref(p.options.DistributeSecret, false) && p.Release.Spec.Helm.SecretRef == nil {
		return Result{}, errors.New("--distribute-secret has no Secret to send: name one with --secret")
	}
	if existing := releases.Release(p.Release.Spec.Version); existing != nil {
		return p.update(ctx, hub, existing, creds)
	}
	result, err := p.create(ctx, hub, creds)
	result.Notes = notes
	return result, err
}

// create publishes a version that has no release.
func (p *Publication) create(ctx context.Context, hub *hubclient.Client, creds registry.Credentials) (Result, error) {
	if err := p.CheckNoSecrets(); err != nil {
		return Result{}, err
	}
	createRelease := func(dryRun hubclient.DryRun) (*v1alpha1.AddOnRelease, error) {
		created := p.Release.DeepCopy()
		if err := hub.Writer(dryRun).Create(ctx, created); err != nil {
			return nil, fmt.Errorf("creating the release %s: %w", p.Release.Name, err)
		}
		return created, nil
	}
	// Nothing is pushed for a release that the hub would refuse.
	checked, err := createRelease(hubclient.DryRunServer)
	if err != nil || p.options.DryRun.Enabled() {
		return Result{Release: checked}, err
	}
	var present v1alpha1.Digest
	if !p.options.Overwrite {
		if present, err = p.findInRegistry(ctx, creds); err != nil {
			return Result{}, err
		}
	}
	spec, verb := &p.Release.Spec, "Pushed"
	if present != "" {
		// A push would take the tag from that digest. Other releases may pull by it, and a registry can delete what has no tag.
		spec.Helm.Digest, verb = present, "Found"
	} else if err := p.push(ctx, creds); err != nil {
		return Result{}, err
	}
	created, err := createRelease(hubclient.DryRunNone)
	return Result{Release: created, Summary: fmt.Sprintf("%s %s:%s (%s)\nPublished %s %s as the release %s",
		verb, spec.Helm.Chart, version.Tag(p.chartVersion()), spec.Helm.Digest, spec.AddOn, spec.Version, p.Release.Name)}, err
}

// update publishes a version again. It sets what may be edited in the release, and pushes the chart if the registry has lost it.
func (p *Publication) update(ctx context.Context, hub *hubclient.Client, existing *v1alpha1.AddOnRelease, creds registry.Credentials) (Result, error) {
	lost, err := p.checkSameAs(ctx, existing, creds)
	if err == nil && lost && !p.options.Overwrite {
		_, err = p.findInRegistry(ctx, creds) // the tag may have gone to other content meanwhile
	}
	if err != nil {
		return Result{}, err
	}
	var done []string
	if lost && !p.options.DryRun.Enabled() {
		if err := p.push(ctx, creds); err != nil {
			return Result{}, err
		}
		done = append(done, "pushed its chart again, which the registry had lost")
	}
	updated := existing.DeepCopy()
	if changes := append(setHelmOptions(updated.Spec.Helm, p.Release.Spec.Helm), p.options.setRules(&updated.Spec)...); len(changes) > 0 {
		if err := hub.Writer(p.options.DryRun).Patch(ctx, updated, client.MergeFrom(existing)); err != nil {
			return Result{}, fmt.Errorf("updating the release %s: %w", existing.Name, err)
		}
		done = append(done, changes...)
	}
	return Result{Release: updated, Summary: p.alreadyPublished() + " with this content; " + cmp.Or(strings.Join(done, "; "), "nothing changed")}, nil
}

// setHelmOptions changes the options that differ from those wanted, and says what it changed.
func setHelmOptions(options, wanted *v1alpha1.HelmDelivery) (changes []string) {
	if hooks := cmp.Or(wanted.PostHooks, v1alpha1.PostHooksAfterReady); hooks != cmp.Or(options.PostHooks, v1alpha1.PostHooksAfterReady) {
		options.PostHooks = hooks
		changes = append(changes, fmt.Sprintf("set helm.postHooks to %s", hooks))
	}
	if wanted.SkipSchemaValidation != options.SkipSchemaValidation {
		options.SkipSchemaValidation = wanted.SkipSchemaValidation
		changes = append(changes, fmt.Sprintf("set helm.skipSchemaValidation to %t", wanted.SkipSchemaValidation))
	}
	if distribute := wanted.DistributesSecret(); distribute != options.DistributesSecret() {
		options.SecretRef.Distribute = distribute // checkSameAs has found that both name the same Secret
		changes = append(changes, fmt.Sprintf("set helm.secretRef.distribute to %t", distribute))
	}
	return changes
}

func (p *Publication) alreadyPublished() string {
	return fmt.Sprintf("%s %s is already published", p.Release.Spec.AddOn, p.Release.Spec.Version)
}

// checkSameAs succeeds only if an existing release offers what p would. It reports whether the registry has lost its chart.
func (p *Publication) checkSameAs(ctx context.Context, existing *v1alpha1.AddOnRelease, creds registry.Credentials) (lost bool, err error) {
	spec, subject := p.Release.Spec, p.alreadyPublished()
	refuse := func(how string) (bool, error) {
		return false, fmt.Errorf("%s, as the release %s, with %s: a release never changes, so publish this as another version", subject, existing.Name, message.Clean(how))
	}
	if settings := differentSettings(spec.AddOn, cmp.Or(existing.Spec.Helm, &v1alpha1.HelmDelivery{}), spec.Helm); len(settings) > 0 {
		return refuse("other settings (" + message.List(settings, maxNamed) + ")")
	}
	if has := existing.Spec.StableFor; spec.StableFor != nil && (has == nil || *has != *spec.StableFor) {
		return false, fmt.Errorf("%s, with another --stable-for: change spec.stableFor with kubectl edit addonrelease %s", subject, existing.Name)
	}
	source := existing.Spec.Helm.ChartSource
	if source.Digest == "" {
		return false, fmt.Errorf("the release %s offers this version but has no digest yet: see pinion versions %s, and delete that release if it is a mistake", existing.Name, spec.AddOn)
	}
	archive, err := registry.Pull(ctx, source, spec.Version, creds)
	if registry.ReasonOf(err) == v1alpha1.ReasonChartNotFound {
		if source.Digest != spec.Helm.Digest {
			return refuse("another digest, which the registry no longer has")
		}
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("%s, and comparing it failed: %w", subject, err)
	}
	if how := p.differenceFrom(archive); how != "" {
		return refuse(how)
	}
	return false, nil
}

// differentSettings names the flags that would have to change for two deliveries to agree.
func differentSettings(addOn string, a, b *v1alpha1.HelmDelivery) []string {
	var flags []string
	compare := func(flag string, same bool) {
		if !same {
			flags = append(flags, flag)
		}
	}
	compare("--to", strings.TrimRight(a.Chart, "/") == b.Chart && a.Repository == b.Repository)
	compare("--namespace", a.Location(addOn).Namespace == b.Location(addOn).Namespace)
	compare("--release-name", a.Location(addOn).ReleaseName == b.Location(addOn).ReleaseName)
	compare("--allow-instances", a.AllowInstances == b.AllowInstances)
	compare("--values", policy.SameValues(a.Values, b.Values))
	compare("--secret", ptr.Deref(a.SecretRef, v1alpha1.PullSecretReference{}).Name == ptr.Deref(b.SecretRef, v1alpha1.PullSecretReference{}).Name)
	compare("--plain-http", a.PlainHTTP == b.PlainHTTP)
	return flags
}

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
