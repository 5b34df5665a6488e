package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

type publishFlags struct {
	releaseFlags
	login     loginFlags
	files     []string
	dryRun    dryRun
	output    format
	fresh     bool
	notSecret []string
	overwrite bool
	// given reports whether a flag was on the command line.
	given func(flag string) bool
}

func (a *app) publishCommand() *cobra.Command {
	var (
		f         publishFlags
		stableFor time.Duration
	)
	cmd := &cobra.Command{
		Use:   "publish CHART --to oci://HOST/PATH",
		Short: "Push a chart and create its release",
		Long: `Push a chart to an OCI registry, as HOST/PATH/NAME, and create its AddOnRelease.

CHART is a chart's folder, a .tgz, or a folder of plain manifests. No cluster
changes. Publishing the same content again does nothing, and other content under
a version that has a release, or a tag in the registry, is refused. Only
--post-hooks and --skip-schema-validation update a release that exists.

The new release keeps the settings of the version before it, such as its values, namespace
and requirements. A flag replaces its setting, and --fresh keeps none.

Every reader of a release sees its values, so passwords, tokens and keys are refused.`,
		Example: `  pinion publish ./hello --to oci://registry.example/charts
  pinion publish ./manifests --addon logs --version 1.0.0 --to oci://registry.example/charts`,
		Args: arguments("CHART"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case f.to == "":
				return usageError(cmd, errors.New("missing --to: give the registry as oci://HOST/PATH"))
			case f.login.passwordStdin && slices.Contains(f.files, "-"):
				return usageError(cmd, errors.New("the password and values cannot both come from standard input: put the values in a file"))
			case cmd.Flags().Changed("version") && f.version == "":
				return usageError(cmd, errors.New("--version is empty: give one exact version, such as 1.2.3"))
			}
			if f.given = cmd.Flags().Changed; f.given("stable-for") {
				f.stableFor = &metav1.Duration{Duration: stableFor}
			}
			return a.publish(cmd.Context(), args[0], f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.to, "to", "", "registry to push to, as oci://HOST/PATH (required)")
	flags.StringVar(&f.addOn, "addon", "", "name of the add-on (default: that of the chart, or of the folder of manifests)")
	flags.StringVar(&f.version, "version", "", "version to publish as, replacing the chart's (required for plain manifests)")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace to install into on each cluster (default: the add-on's name)")
	flags.StringVar(&f.releaseName, "release-name", "", "name of the Helm release on each cluster (default: the add-on's name)")
	flags.StringArrayVarP(&f.files, "values", "f", nil, "YAML file of Helm values for every cluster, or - for standard input (repeatable)")
	flags.StringSliceVar(&f.notSecret, "not-secret", nil, "value that only looks secret, and may stay in the release (repeatable, or a comma-separated list)")
	flags.StringVar(&f.secret, "secret", "", "Secret in Pinion's namespace with which the hub and the agents pull the chart")
	flags.BoolVar(&f.plainHTTP, "plain-http", false, "allow a registry without TLS, here and on every cluster (loopback never needs it)")
	flags.DurationVar(&stableFor, "stable-for", 0, "how long the workloads must stay ready before a step succeeds (default: the hub's choice)")
	addChoice(cmd, &f.options.PostHooks, "post-hooks", "", "when post-install and post-upgrade hooks run: AfterApply is for pods that wait for them (default: AfterReady)", v1alpha1.PostHooksAfterReady, v1alpha1.PostHooksAfterApply)
	flags.BoolVar(&f.options.SkipSchemaValidation, "skip-schema-validation", false, "do not check values against the chart's values.schema.json")
	flags.BoolVar(&f.fresh, "fresh", false, "carry over no settings from the previous release")
	flags.BoolVar(&f.overwrite, "overwrite", false, "replace other content that the registry has under the version's tag, if the version has no release")
	f.login.addFlags(cmd)
	f.dryRun.addFlag(cmd, dryRunClient)
	f.output.addFlag(cmd)
	completeFlag(cmd, "addon", a.complete(suggestAddOns))
	return cmd
}

func (a *app) publish(ctx context.Context, path string, f publishFlags) error {
	given, err := a.readValues(f.files)
	if err != nil {
		return err
	}
	p, err := prepare(path, f.releaseFlags, given)
	if err != nil {
		return err
	}
	if skipped := p.pkg.Skipped; len(skipped) > 0 {
		a.warn("left out, as holding no objects to install: %s", message.List(skipped, maxNamed))
	}
	declareNotSecret(&p.release.ObjectMeta, f.notSecret)
	if f.dryRun == dryRunClient {
		if err := p.checkNoSecrets(); err != nil {
			return err
		}
		if !f.fresh {
			a.warn("this dry run does not ask the hub, so it lacks the settings of the previous release: --dry-run=server shows them")
		}
		return f.output.print(a.Out, printable(*p.release))
	}
	creds, err := a.credentials(f.login)
	if err != nil {
		return err
	}
	h, err := a.connect()
	if err != nil {
		return err
	}
	releases, err := h.listReleases(ctx)
	if err != nil {
		return err
	}
	offer := policy.NewReleaseSet(p.release.Spec.AddOn, releases)
	notes, err := p.inherit(offer, f)
	if err != nil {
		return err
	}
	release, summary, err := p.publish(ctx, h, offer.Release(p.release.Spec.Version), creds, f)
	if err != nil {
		return err
	}
	if f.output.structured() || f.dryRun.enabled() {
		fmt.Fprint(a.ErrOut, strings.TrimPrefix(paragraph(notes), "\n"))
		return f.output.print(a.Out, printable(*release))
	}
	fmt.Fprintln(a.Out, cleanLines(summary+paragraph(notes)))
	return nil
}

// inherit completes the release from the previous one, and says how. A version that is
// published again is completed from its own release, so that only what was given is compared.
func (p *publication) inherit(offer policy.ReleaseSet, f publishFlags) (notes []string, err error) {
	existing, previous := offer.Release(p.release.Spec.Version), previousRelease(offer, p.release.Spec.Version)
	switch {
	case f.fresh:
	case existing != nil && existing.Spec.Helm != nil:
		inheritDelivery(p.release.Spec.Helm, existing.Spec.Helm, f.given)
	case existing == nil && previous != nil:
		return carryOver(p.release, previous, f.given)
	}
	return nil, nil
}

// publish pushes the chart and creates the release, unless existing, which may be nil, has its version.
func (p *publication) publish(ctx context.Context, h *hub, existing *v1alpha1.AddOnRelease, creds registry.Credentials, f publishFlags) (*v1alpha1.AddOnRelease, string, error) {
	mode := f.dryRun
	if existing != nil {
		return p.republish(ctx, h, existing, creds, mode, f.overwrite)
	}
	if err := p.checkNoSecrets(); err != nil {
		return nil, "", err
	}
	spec := p.release.Spec
	create := func(mode dryRun) (*v1alpha1.AddOnRelease, error) {
		created, err := h.releases().Create(ctx, p.release, metav1.CreateOptions{DryRun: mode.option(), FieldManager: fieldManager})
		if err != nil {
			return nil, fmt.Errorf("creating the release %s: %w", p.release.Name, h.explain(err))
		}
		return created, nil
	}
	// Nothing is pushed for a release that the hub would refuse.
	if checked, err := create(dryRunServer); err != nil || mode.enabled() {
		return checked, "", err
	}
	var present v1alpha1.Digest
	if !f.overwrite {
		var err error
		if present, err = p.inRegistry(ctx, creds); err != nil {
			return nil, "", err
		}
	}
	verb := "Pushed"
	if present != "" {
		// Other releases may pull by that digest, which a registry can delete once it has no tag.
		verb, spec.Helm.Digest = "Found", present
	} else if err := p.push(ctx, creds); err != nil {
		return nil, "", err
	}
	created, err := create(mode)
	return created, fmt.Sprintf("%s %s:%s (%s)\nPublished %s %s as the release %s",
		verb, spec.Helm.Chart, version.Tag(p.spelling()), spec.Helm.Digest, spec.AddOn, spec.Version, p.release.Name), err
}

// inRegistry returns the digest under which the version's tag has this chart already, or "" if
// there is no such tag. It fails if the tag has anything else, which a push would replace.
func (p *publication) inRegistry(ctx context.Context, creds registry.Credentials) (v1alpha1.Digest, error) {
	spec := p.release.Spec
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
func (p *publication) differenceFrom(archive []byte) string {
	published, err := chart.Load(archive)
	if err != nil {
		return "content that does not load"
	}
	if files := chart.Diff(published, p.pkg.Chart); len(files) > 0 {
		return "other content (" + message.List(files, 5) + ")"
	}
	return ""
}

// checkNoSecrets refuses a release with values that look secret, whether given or carried over.
func (p *publication) checkNoSecrets() error {
	own, err := values.FromRaw(p.release.Spec.Helm.Values)
	if err != nil {
		return err
	}
	return refuseSecrets(own.Secrets(p.release.Annotations), "release", "Give --values without them, and keep them on each cluster with pinion pin --secrets-to")
}

// spelling is the version as the chart has it, which is where Helm looks for it.
func (p *publication) spelling() v1alpha1.Version {
	return v1alpha1.Version(p.pkg.Chart.Metadata.Version)
}

func (p *publication) push(ctx context.Context, creds registry.Credentials) error {
	if err := registry.Push(ctx, p.release.Spec.Helm.ChartSource, p.spelling(), p.artifact, creds); err != nil {
		return fmt.Errorf("pushing the chart: %w", err)
	}
	return nil
}

// republish gives an existing release with p's content p's Helm options, and its chart if the registry has lost that.
func (p *publication) republish(ctx context.Context, h *hub, existing *v1alpha1.AddOnRelease, creds registry.Credentials, mode dryRun, overwrite bool) (*v1alpha1.AddOnRelease, string, error) {
	lost, err := p.confirm(ctx, existing, creds)
	if err == nil && lost && !overwrite {
		_, err = p.inRegistry(ctx, creds) // the tag may have gone to other content meanwhile
	}
	if err != nil {
		return nil, "", err
	}
	var done []string
	if lost && !mode.enabled() {
		if err := p.push(ctx, creds); err != nil {
			return nil, "", err
		}
		done = append(done, "pushed its chart again, which the registry had lost")
	}
	if changed := changedOptions(existing.Spec.Helm.HelmOptions, p.release.Spec.Helm.HelmOptions); len(changed) > 0 {
		patch, _ := json.Marshal(map[string]any{"spec": map[string]any{"helm": changed}}) // strings and booleans encode
		name := existing.Name
		existing, err = h.releases().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: mode.option(), FieldManager: fieldManager})
		if err != nil {
			return nil, "", fmt.Errorf("updating the release %s: %w", name, h.explain(err))
		}
		for _, field := range slices.Sorted(maps.Keys(changed)) {
			done = append(done, fmt.Sprintf("set helm.%s to %v", field, changed[field]))
		}
	}
	return existing, p.alreadyPublished() + " with this content; " + cmp.Or(strings.Join(done, "; "), "nothing changed"), nil
}

func (p *publication) alreadyPublished() string {
	return fmt.Sprintf("%s %s is already published", p.release.Spec.AddOn, p.release.Spec.Version)
}

// confirm succeeds only if an existing release offers what p would. It reports whether the registry has lost its chart.
func (p *publication) confirm(ctx context.Context, existing *v1alpha1.AddOnRelease, creds registry.Credentials) (lost bool, err error) {
	spec, subject := p.release.Spec, p.alreadyPublished()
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
