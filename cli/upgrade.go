package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/advice"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/request"
)

func (a *app) upgradeCommand() *cobra.Command {
	var (
		flags  rolloutFlags
		launch launchFlags
	)
	cmd := &cobra.Command{
		Use:   "upgrade (ADDON@VERSION... | --recommended [ADDON...]) (-l SELECTOR | --cluster NAMES | --placement NAMESPACE/NAME | --all)",
		Short: "Move many clusters to new versions, in waves",
		Long: `Move many clusters to new versions, in waves, by creating an AddOnRollout.

Every cluster is checked first. Without --partial-ok, one blocking finding stops the
run before anything changes. pinion plan, with the same arguments, shows what
would happen.`,
		Example: `  pinion upgrade hello@1.1.0 -l stage=dev --wait
  pinion upgrade hello@1.1.0 --all --canary edge-1 --soak 1h --max-concurrency 10%
  pinion upgrade --recommended --all --at '2027-03-10 07:00 Europe/Berlin'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, spec, err := a.draftRollout(cmd, &flags, args, a.logFor(launch.printed()))
			if err != nil || len(spec.Targets) == 0 {
				return err
			}
			prefix := "upgrade-"
			if len(spec.Targets) == 1 {
				prefix = spec.Targets[0].AddOn + "-"
			}
			return a.launch(cmd.Context(), hub, launch, prefix, spec)
		},
	}
	a.addRolloutFlags(cmd, &flags)
	launch.addFlags(cmd)
	return cmd
}

// draftRollout returns the spec that a command line asks for. If there is
// nothing to do it says so, and the spec has no targets.
func (a *app) draftRollout(cmd *cobra.Command, f *rolloutFlags, args []string, log io.Writer) (*hubclient.Client, v1alpha1.AddOnRolloutSpec, error) {
	ctx := cmd.Context()
	spec, err := f.spec(args, a.clock.Now())
	if err != nil {
		return nil, spec, usageError(cmd, err)
	}
	hub, err := a.connect()
	if err != nil {
		return nil, spec, err
	}
	for _, cluster := range byName(slices.Concat(f.clusters, f.canaries)) {
		if err := hub.CheckClusters(ctx, cluster.Value); err != nil {
			return nil, spec, err
		}
	}
	for _, target := range spec.Targets {
		if err := hub.CheckAddOn(ctx, target.AddOn); err != nil {
			return nil, spec, err
		}
	}
	fleet, err := readFleet(ctx, hub, &spec)
	// Without --recommended the fleet is only for warnings, which a user who may not read it goes without.
	if err != nil && (f.recommended || !apierrors.IsForbidden(err)) {
		return nil, spec, err
	}
	if f.recommended {
		behind, err := fleet.BehindRecommended(&spec)
		if err != nil {
			return nil, spec, err
		}
		spec.Targets = nil
		if len(behind) == 0 {
			fmt.Fprintln(log, "Nothing to do: no selected cluster is behind a version that is recommended for it.")
			return hub, spec, nil
		}
		for _, addOn := range distinct(behind, func(b advice.Behind) string { return b.AddOn }) {
			spec.Targets = append(spec.Targets, v1alpha1.RolloutTarget{AddOn: addOn, Version: v1alpha1.Recommended})
		}
		fmt.Fprintln(log, behindTable(behind))
	}
	if spec.StartTime != nil {
		fmt.Fprintf(log, "The start time is %s.\n", spec.StartTime.Format(request.TimeLayout))
	}
	a.warnOfEach(fleet.DroppedValues(&spec))
	return hub, spec, a.warnOfMissingWindows(ctx, hub, fleet.SelectedPins(&spec))
}

// readFleet reads what the advice on a rollout depends on. A spec with no targets stands for every add-on's recommended version.
func readFleet(ctx context.Context, hub *hubclient.Client, spec *v1alpha1.AddOnRolloutSpec) (advice.Fleet, error) {
	var scopes []hubclient.Scope
	needsCatalogs := false
	for _, target := range spec.Targets {
		scopes = append(scopes, hubclient.Scope{AddOn: target.AddOn})
		needsCatalogs = needsCatalogs || target.Version == v1alpha1.Recommended
	}
	if len(spec.Targets) == 0 {
		scopes, needsCatalogs = []hubclient.Scope{{}}, true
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
	releases, err := hub.ReadableReleases(ctx)
	return advice.Fleet{Clusters: clusters, Pins: pins, Releases: releases, Catalogs: catalogs.Items}, err
}

func behindTable(rows []advice.Behind) string {
	return table(rows, []column[advice.Behind]{
		{"ADD-ON", func(b advice.Behind) string { return b.AddOn }},
		{"CURRENT", func(b advice.Behind) string { return string(cmp.Or(b.From, "none")) }},
		{"RECOMMENDED", func(b advice.Behind) string { return string(b.To) }},
		{"CLUSTERS", func(b advice.Behind) string { return message.List(b.Clusters, maxNamed) }},
	})
}
