package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/advice"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/values"
)

func (a *app) upgradeCommand() *cobra.Command {
	var (
		flags  rolloutFlags
		launch launchFlags
		yes    bool
	)
	cmd := &cobra.Command{
		Use:   "upgrade (ADDON[@VERSION]... | --recommended [ADDON...] | --profile NAME) [-l SELECTOR | --cluster NAMES | --placement NAMESPACE/NAME | --all]",
		Short: "Move many clusters to new versions, new values or a profile's revision, in waves",
		Long: `Move many clusters to new versions, new values or a profile's revision, in waves,
by creating an AddOnRollout.

Every cluster is checked first. Without --partial-ok, one blocking finding stops the
run before anything changes. pinion plan, with the same arguments, shows what
would happen.

Values are for one add-on, and are merged into each pin's own. With no version,
each pin keeps the one that it has.

Only a profile needs no selection: it then goes to all of its clusters. It takes the waves
of its spec.rollout, unless --canary, --max-concurrency, --max-failures or --soak is given.
Those replace its waves, so the command then asks first, or needs --yes.`,
		Example: `  pinion upgrade hello@1.1.0 -l stage=dev --wait
  pinion upgrade hello@1.1.0 --all --canary edge-1 --soak 1h --max-concurrency 10%
  pinion upgrade hello --set replicas=3 --unset image.tag -l stage=dev
  pinion upgrade hello@1.1.1 --all --canary edge-1 --override CVE-2027-1 --until 8h
  pinion upgrade --profile stores --wait
  pinion upgrade --recommended --all --at '2027-03-10 07:00 Europe/Berlin'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkWaitTimeout(launch.waitTimeout); err != nil {
				return err
			}
			d, err := a.draftRollout(cmd, &flags, args, a.logFor(launch.printed()), launch.dryRun)
			switch {
			case err != nil || d.empty():
				return err
			case d.profile != nil:
				return a.upgradeProfile(cmd.Context(), d, launch, yes)
			}
			prefix := "upgrade-"
			if len(d.Spec.Targets) == 1 {
				prefix = d.Spec.Targets[0].AddOn + "-"
			}
			return a.launch(cmd.Context(), d.hub, launch, prefix, d.AddOnRollout)
		},
	}
	a.addRolloutFlags(cmd, &flags)
	launch.addFlags(cmd)
	addYesFlag(cmd, &yes)
	return cmd
}

// draftedRollout is a rollout that has yet to be created, with what was read to make it.
type draftedRollout struct {
	*v1alpha1.AddOnRollout
	hub *hubclient.Client
	// fleet is empty for a user who may not read it, unless the rollout depends on it.
	fleet advice.Fleet
	// profile is set for a rollout of a profile.
	profile *v1alpha1.AddOnProfile
	// replacesWaves is true if the flags' pace takes the place of waves that the profile has.
	replacesWaves bool
}

func (d *draftedRollout) empty() bool { return len(d.Spec.Targets) == 0 && d.profile == nil }

// draftRollout returns the rollout that a command line asks for, and warns of what it would do. If
// --recommended finds nothing to do it says so, and the rollout is empty.
func (a *app) draftRollout(cmd *cobra.Command, f *rolloutFlags, args []string, log io.Writer, dryRun hubclient.DryRun) (_ *draftedRollout, err error) {
	ctx := cmd.Context()
	d := &draftedRollout{AddOnRollout: &v1alpha1.AddOnRollout{}}
	if f.values.Files, err = a.readValues(f.valuesFiles); err != nil {
		return nil, err
	}
	if d.Spec, err = f.spec(args, a.clock.Now()); err != nil {
		return nil, usageError(cmd, err)
	}
	values.DeclareNotSecret(&d.ObjectMeta, f.values.NotSecret)
	if err := a.connectDraft(ctx, d, slices.Concat(f.clusters, f.canaries)); err != nil {
		return nil, err
	}
	if f.profile != "" {
		err = a.draftProfile(cmd, f, d, log, dryRun)
	} else {
		err = a.draftTargets(ctx, f, d, log)
	}
	if err != nil || d.empty() {
		return d, err
	}
	return d, a.advise(ctx, d, log)
}

// connectDraft connects to the hub, and refuses a misspelt add-on or cluster, and a rollout that is wrong in itself.
func (a *app) connectDraft(ctx context.Context, d *draftedRollout, clusters []string) (err error) {
	if errs := policy.CheckRollout(&d.Spec); len(errs) > 0 && (len(d.Spec.Targets) > 0 || d.Spec.Profile != "") {
		return errs.ToAggregate()
	}
	if d.hub, err = a.connect(); err != nil {
		return err
	}
	for _, cluster := range byName(clusters) {
		if err := d.hub.CheckClusters(ctx, cluster.Value); err != nil {
			return err
		}
	}
	for _, target := range d.Spec.Targets {
		if err := d.hub.CheckAddOn(ctx, target.AddOn); err != nil {
			return err
		}
	}
	return nil
}

// draftTargets reads the fleet, and with --recommended keeps only the add-ons that are behind.
func (a *app) draftTargets(ctx context.Context, f *rolloutFlags, d *draftedRollout, log io.Writer) (err error) {
	d.fleet, err = a.readFleet(ctx, d.hub, &d.Spec)
	if !f.recommended {
		// The fleet is then only for warnings, which a user who may not read it goes without.
		return hubclient.IgnoreForbidden(err)
	} else if err != nil {
		return err
	}
	behind, err := d.fleet.BehindRecommended(&d.Spec)
	if err != nil {
		return err
	}
	if len(behind) > 0 {
		fmt.Fprintln(log, behindTable(behind))
	}
	if f.editsValues() {
		return nil // a pin that has the version may still lack the values
	}
	d.Spec.Targets = nil
	for _, addOn := range distinct(behind, func(b advice.Behind) string { return b.AddOn }) {
		d.Spec.Targets = append(d.Spec.Targets, v1alpha1.RolloutTarget{AddOn: addOn, Version: v1alpha1.Recommended})
	}
	if d.empty() {
		fmt.Fprintln(log, "Nothing to do: no selected cluster is behind a version that is recommended for it.")
	}
	return nil
}

// advise says what a person should know before a rollout is created.
func (a *app) advise(ctx context.Context, d *draftedRollout, log io.Writer) error {
	if start := d.Spec.StartTime; start != nil {
		fmt.Fprintf(log, "The start time is %s.\n", start.Format(request.TimeLayout))
	}
	announceOverride(log, &d.Spec)
	a.warnOfEach(d.fleet.DroppedValues(&d.Spec))
	a.warnOfEach(d.fleet.ProfileEffects(&d.Spec))
	return a.warnOfMissingWindows(ctx, d.hub, d.fleet.SelectedPins(&d.Spec))
}

// readFleet reads what the advice on a rollout depends on. A spec with no targets may be about any add-on.
func (a *app) readFleet(ctx context.Context, hub *hubclient.Client, spec *v1alpha1.AddOnRolloutSpec) (advice.Fleet, error) {
	var scopes []hubclient.Scope
	needsCatalogs := false
	for _, target := range spec.Targets {
		scope := hubclient.Scope{AddOn: target.AddOn}
		if target.Uninstall {
			scopes = append(scopes, scope.WithAgents()...)
		} else {
			scopes = append(scopes, scope)
		}
		needsCatalogs = needsCatalogs || target.Version == v1alpha1.Recommended
	}
	if len(spec.Targets) == 0 {
		scopes, needsCatalogs = []hubclient.Scope{{}}, spec.Profile == ""
	}
	var catalogs v1alpha1.AddOnCatalogList
	if needsCatalogs {
		if err := hub.List(ctx, &catalogs); err != nil {
			return advice.Fleet{}, err
		}
	}
	clusters, err := hub.SelectClusters(ctx, &spec.Clusters)
	if err != nil {
		return advice.Fleet{}, err
	}
	pins, err := hub.Pins(ctx, scopes...)
	if err != nil {
		return advice.Fleet{}, err
	}
	fleet := advice.Fleet{Clusters: clusters, Pins: pins, Catalogs: catalogs.Items, Now: a.clock.Now()}
	if spec.Profile != "" || slices.ContainsFunc(pins, func(pin v1alpha1.AddOnPin) bool { return pin.Spec.Offer != nil }) {
		if fleet.Profiles, err = hub.Profiles(ctx); hubclient.IgnoreForbidden(err) != nil {
			return advice.Fleet{}, err
		}
	}
	fleet.Releases, err = hub.ReadableReleases(ctx)
	return fleet, err
}

func behindTable(rows []advice.Behind) string {
	return table(rows, []column[advice.Behind]{
		{"ADD-ON", func(b advice.Behind) string { return b.AddOn }},
		{"CURRENT", func(b advice.Behind) string { return string(cmp.Or(b.From, "none")) }},
		{"RECOMMENDED", func(b advice.Behind) string { return string(b.To) }},
		{"CLUSTERS", func(b advice.Behind) string { return message.List(b.Clusters, maxNamed) }},
	})
}
