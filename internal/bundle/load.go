package bundle

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/patch"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/values"
)

// LoadOptions say where a bundle goes, and how its releases pull from there.
type LoadOptions struct {
	Connection
	// To is the prefix of all that is pushed, as [ParseTarget] returns it.
	To        string
	PlainHTTP bool
	// Secret is the new releases' pull Secret. It may be nil.
	Secret *v1alpha1.PullSecretReference
	// Overwrite moves the tags under which the registry has other content.
	Overwrite bool
	// DryRun checks all that can be checked, and writes nothing.
	DryRun  bool
	Observe Observer
}

// Hub is what a load needs of a [hubclient.Client].
type Hub interface {
	Releases(ctx context.Context) ([]v1alpha1.AddOnRelease, error)
	Writer(dryRun hubclient.DryRun) client.Client
}

// Loaded is what a load did or, after a dry run, would do.
type Loaded struct {
	// Created are the new releases, and Existing those that the hub had with the same content.
	Created, Existing []*v1alpha1.AddOnRelease
	// Uploaded counts the bytes that the registry lacked.
	Uploaded int64
	// Rules make clusters pull the images from the target.
	Rules    []v1alpha1.ImageRewrite
	Warnings []string
}

// ParseTarget checks a prefix, and returns it without a final slash.
func ParseTarget(to string) (string, error) {
	to = strings.TrimRight(to, "/")
	if !strings.HasPrefix(to, ociScheme) || strings.Contains(to, "@") || registry.Check(v1alpha1.ChartSource{Chart: to + "/name"}) != nil {
		return "", errors.New("--to is not an OCI address: write oci://HOST/PATH in lower case, with no tag or credentials")
	}
	return to, nil
}

// Load pushes the bundle and then creates its releases. Nothing is pushed if the hub would refuse one of them.
// A bundle of images alone needs no hub.
func (f *File) Load(ctx context.Context, hub Hub, options LoadOptions) (_ *Loaded, err error) {
	var offered []v1alpha1.AddOnRelease
	if len(f.Releases) > 0 {
		if offered, err = hub.Releases(ctx); err != nil {
			return nil, err
		}
	}
	loaded, err := f.planReleases(offered, options)
	if err != nil {
		return nil, err
	}
	create := func(dryRun hubclient.DryRun) error {
		for _, release := range loaded.Created {
			if err := hub.Writer(dryRun).Create(ctx, release.DeepCopy()); err != nil {
				return fmt.Errorf("creating the release %s: %w", release.Name, err)
			}
		}
		return nil
	}
	if err := create(hubclient.DryRunServer); err != nil {
		return nil, err
	}
	p := &pusher{file: f, options: options, remotes: newRemotes(options.Connection, registry.ReadWrite)}
	defer p.remotes.close()
	if err := p.open(ctx); err != nil {
		return nil, err
	}
	if _, err := p.planTags(ctx, false); err != nil {
		return nil, err
	}
	if options.DryRun {
		return loaded, nil
	}
	if loaded.Uploaded, err = p.push(ctx); err != nil {
		return nil, fmt.Errorf("%w\nNo release was created. What was pushed stays: run the command again to go on", err)
	}
	if err := create(hubclient.DryRunNone); err != nil {
		return nil, fmt.Errorf("%w\nAll was pushed: run the command again to create the releases that are missing", err)
	}
	return loaded, nil
}

// planReleases decides which releases are new to a hub, and refuses those that it has with other content.
func (v *Inventory) planReleases(offered []v1alpha1.AddOnRelease, options LoadOptions) (*Loaded, error) {
	loaded := &Loaded{Rules: v.rules(options.To)}
	if len(loaded.Rules) > 0 && !patch.HasRegistry(loaded.Rules[0].To) {
		loaded.Warnings = append(loaded.Warnings, fmt.Sprintf("container runtimes take %s for a path on Docker Hub, since its host has no dot or port: "+
			"in the image rules, write the name by which nodes reach that registry", strings.TrimPrefix(options.To, ociScheme)))
	}
	var conflicts []string
	for _, saved := range v.Releases {
		release := &v1alpha1.AddOnRelease{ObjectMeta: metav1.ObjectMeta{Name: saved.Name}, Spec: *saved.Spec.DeepCopy()}
		values.DeclareNotSecret(&release.ObjectMeta, saved.NotSecret)
		address, err := below(options.To, saved.repository())
		if err != nil {
			return nil, err
		}
		release.Spec.Helm.ChartSource = v1alpha1.ChartSource{Chart: address, Digest: saved.Spec.Helm.Digest, PlainHTTP: options.PlainHTTP, SecretRef: options.Secret}
		existing := policy.NewReleaseSet(saved.Spec.AddOn, offered).Release(saved.Spec.Version)
		if existing == nil {
			loaded.Created = append(loaded.Created, release)
			continue
		}
		if has := existing.Spec.Helm; has != nil && has.Digest == "" && has.Repository == "" && strings.EqualFold(strings.TrimRight(has.Chart, "/"), address) {
			// It came ahead of its chart, as from Git, and will get the digest of what this load pushes.
			existing = existing.DeepCopy()
			existing.Spec.Helm.Digest = saved.Spec.Helm.Digest
		}
		if how := saved.differenceFrom(existing); how != "" {
			conflicts = append(conflicts, fmt.Sprintf("- %s, as the release %s, %s", saved, existing.Name, how))
			continue
		}
		loaded.Existing = append(loaded.Existing, existing)
		if warning := leftAsItIs(existing, release); warning != "" {
			loaded.Warnings = append(loaded.Warnings, warning)
		}
	}
	if len(conflicts) > 0 {
		return nil, fmt.Errorf("the hub has these versions with other content, so nothing was loaded:\n%s\n"+
			"A release never changes: delete the hub's if no cluster uses it, or save the bundle without that version", strings.Join(conflicts, "\n"))
	}
	return loaded, nil
}

// differenceFrom says why a hub's release of the same version cannot stand for this one, or is empty.
func (r Release) differenceFrom(existing *v1alpha1.AddOnRelease) string {
	has, brings := existing.Spec.Helm, r.Spec.Helm
	switch {
	case existing.DeletionTimestamp != nil:
		return "which is being deleted"
	case has == nil:
		return "which is no Helm release"
	case has.Digest == "":
		return "which has no digest yet, and pulls from another address than this load pushes to"
	case has.Digest != brings.Digest && has.Digest != r.ArchiveDigest:
		return fmt.Sprintf("with the digest %s, where the bundle has %s", has.Digest, brings.Digest)
	case !policy.SameValues(has.Values, brings.Values):
		return "with other helm.values"
	case has.Location(r.Spec.AddOn) != brings.Location(r.Spec.AddOn) || has.AllowInstances != brings.AllowInstances:
		return "with another helm.namespace, helm.releaseName or helm.allowInstances"
	}
	return ""
}

// leftAsItIs says how a release of the same content differs from the one that a load would create, or is empty.
func leftAsItIs(existing, wanted *v1alpha1.AddOnRelease) string {
	has, brings := existing.Spec.DeepCopy(), wanted.Spec.DeepCopy()
	sameOptions := has.Helm.HelmOptions == brings.Helm.HelmOptions
	sameSource := equality.Semantic.DeepEqual(has.Helm.ChartSource, brings.Helm.ChartSource)
	has.Helm, has.Version = brings.Helm, brings.Version
	switch {
	case !sameSource:
		return fmt.Sprintf("the release %s keeps its own address and Secret, which differ from those of this load: a ChartMirror can send clusters to %s", existing.Name, wanted.Spec.Helm.Chart)
	case !sameOptions || !equality.Semantic.DeepEqual(has, brings):
		return fmt.Sprintf("the release %s keeps its own rules, which differ from the bundle's: change them with kubectl edit addonrelease %[1]s", existing.Name)
	}
	return ""
}

// rules returns one image rule for each registry that the images came from.
func (v *Inventory) rules(to string) (rules []v1alpha1.ImageRewrite) {
	hosts := sets.New[string]()
	for _, entry := range v.Entries {
		if entry.Kind == KindImage {
			hosts.Insert(hostOf(entry.Repository))
		}
	}
	for _, host := range sets.List(hosts) {
		rules = append(rules, v1alpha1.ImageRewrite{From: host, To: strings.TrimPrefix(to, ociScheme) + "/" + hostElement(host)})
	}
	return rules
}
