package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/advice"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/internal/waves"
)

const (
	// revisionTimeout is how long the hub may take to number a profile's latest edit, and revisionPoll how often to look.
	revisionTimeout = 30 * time.Second
	revisionPoll    = 100 * time.Millisecond
)

// draftProfile completes a rollout with its profile's revision, and with what the profile's spec.rollout says and the flags do not.
func (a *app) draftProfile(cmd *cobra.Command, f *rolloutFlags, d *draftedRollout, log io.Writer, dryRun hubclient.DryRun) (err error) {
	ctx, spec := cmd.Context(), &d.Spec
	if f.draft != nil {
		d.profile, spec.Draft = f.draft, &f.draft.Spec.ProfileContent
	} else if d.profile, err = a.awaitRevision(ctx, d.hub, f.profile, dryRun); err != nil {
		return err
	}
	spec.Revision = d.profile.Status.Revision
	revision := profile.Of(d.profile).Revision
	if problem := revision.Problem(); problem != nil {
		return fmt.Errorf("the profile %s cannot be used: %s", f.profile, problem.Message)
	}

	own := d.profile.Spec.Rollout.Template()
	inheritsWaves := len(own.Waves) > 0 && len(f.canaries) == 0 && f.maxConcurrency+f.maxFailures == "" && f.soak == 0
	if inheritsWaves {
		spec.Waves = own.Waves
		for i := range spec.Waves {
			spec.Waves[i].OnFailure = cmp.Or(f.onFailure, spec.Waves[i].OnFailure)
		}
	} else if len(own.Waves) > 0 {
		d.replacesWaves = true
		a.warn("the flags for the pace replace the waves of the profile %s, with their soaks, gates and approvals", f.profile)
	}
	spec.Unreachable = cmp.Or(spec.Unreachable, own.Unreachable)
	if !cmd.Flags().Changed("offline") {
		spec.Mode = own.Mode
	}
	if !cmd.Flags().Changed("partial-ok") {
		spec.PartialOK = own.PartialOK
	}

	if d.fleet, err = a.readFleet(ctx, d.hub, spec); err != nil {
		return err
	}
	d.fleet.Revision = revision
	if problem, err := d.addPlacements(ctx, append(spec.Selectors(), &revision.Clusters)...); err != nil {
		return err
	} else if problem != "" {
		return errors.New(problem)
	}
	prospects := d.fleet.Prospects(spec)
	if err := checkInProfile(f, prospects); err != nil || !inheritsWaves || !f.selects() {
		return err
	}
	// An empty wave holds a rollout, since its selector may have a typo. Here the selection is the cause.
	var empty []string
	if spec.Waves, empty = advice.OccupiedWaves(spec.Waves, prospects); len(spec.Waves) == 0 {
		return fmt.Errorf("no wave of the profile %s has a selected cluster: add one to its spec.rollout, or set a pace here with --max-concurrency", f.profile)
	} else if len(empty) > 0 {
		fmt.Fprintln(log, message.Clean("These waves of the profile have no selected cluster, and are left out: "+message.List(empty, maxNamed)+"."))
	}
	return nil
}

// addPlacements reads the Placements of some selectors into the fleet, and says why one cannot be used, if so.
func (d *draftedRollout) addPlacements(ctx context.Context, selectors ...*v1alpha1.ClusterSelector) (problem string, _ error) {
	placements, problem, err := index.Placements(ctx, d.hub, selectors...)
	if err == nil {
		maps.Insert(placements, maps.All(d.fleet.Profiles.Placements))
		d.fleet.Profiles.Placements = placements
	}
	return problem, err
}

// checkInProfile refuses a selection that has none of the profile's clusters, and a cluster that is named and would be passed by.
func checkInProfile(f *rolloutFlags, prospects []waves.Prospect) error {
	for _, named := range byName(slices.Concat(f.clusters, f.canaries)) {
		if !slices.ContainsFunc(prospects, func(p waves.Prospect) bool { return p.Cluster.Name == named.Value }) {
			return fmt.Errorf("%s is not among the selected clusters of the profile %s: compare its labels with the profile's spec.clusters", named.Value, f.profile)
		}
	}
	if len(prospects) == 0 {
		return fmt.Errorf("no selected cluster belongs to the profile %s: compare its spec.clusters with kubectl get managedclusters --show-labels", f.profile)
	}
	return nil
}

// awaitRevision returns a profile once its status has the revision of its spec and of its Secrets as they are now.
func (a *app) awaitRevision(ctx context.Context, hub *hubclient.Client, name string, dryRun hubclient.DryRun) (*v1alpha1.AddOnProfile, error) {
	p, err := hub.Profile(ctx, name)
	if err != nil {
		return nil, err
	}
	var latest int64
	if source := profile.SourceOf(p); len(source.SecretsNamed()) > 0 && !dryRun.Enabled() {
		// An edit of a Secret leaves no mark on the profile until the hub has seen it. For a dry run the hub reads them afresh.
		noCluster := v1alpha1.RolloutTemplate{Clusters: v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Value: "-"}}}}
		probe := &v1alpha1.AddOnRollout{Spec: v1alpha1.AddOnRolloutSpec{Profile: name, RolloutTemplate: noCluster}}
		if err := a.rehearse(ctx, hub, probe, revisionTimeout, func(r *v1alpha1.AddOnRollout) error {
			if latest = r.ProfileRevision(); latest == 0 {
				return errors.New(r.Status.Message)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	err = wait.PollUntilContextTimeout(ctx, revisionPoll, revisionTimeout, true, func(context.Context) (_ bool, err error) {
		p, err = hub.Profile(ctx, name)
		return err == nil && p.Status.ObservedGeneration == p.Generation && p.Status.Revision >= latest, err
	})
	switch {
	case ctx.Err() != nil:
		return nil, hubclient.ErrInterrupted
	case wait.Interrupted(err):
		return nil, fmt.Errorf("the hub has not seen the latest edit of the profile %s: check that pinion-hub is running", name)
	case err != nil:
		return nil, err
	}
	// With these reasons status.revision is an earlier spec's.
	if ready := conditions.Get(p.Status.Conditions, v1alpha1.ConditionReady); ready.Reason == string(v1alpha1.ReasonInvalidProfile) || ready.Reason == string(v1alpha1.ReasonSecretUnusable) {
		return nil, fmt.Errorf("the profile %s cannot be used: %s", name, ready.Message)
	}
	return p, nil
}

// upgradeProfile creates a rollout of a profile, unless another does the same already, or there is nothing to do.
func (a *app) upgradeProfile(ctx context.Context, d *draftedRollout, f launchFlags, confirmed bool) error {
	rollouts, err := d.hub.Rollouts(ctx)
	if err != nil {
		return err
	}
	log, subject := a.logFor(f.printed()), describe.Targets(&d.Spec)
	var others []string
	for i := range rollouts {
		r := &rollouts[i]
		if !advice.UnderWay(r, d.profile) {
			continue
		}
		if _, err := d.addPlacements(ctx, &r.Spec.Clusters); err != nil {
			return err
		}
		if d.fleet.Covers(&r.Spec, &d.Spec) {
			fmt.Fprintf(log, "Rollout %s is bringing %s to these clusters already, so no other was created. To go at another pace, abort it first.\n%s\n", r.Name, subject, describe.Standing(r))
			return a.showLaunched(ctx, d.hub, f, r)
		}
		others = append(others, r.Name)
	}
	if needless, passedBy := d.fleet.Needless(&d.Spec, d.profile, rollouts); needless {
		fmt.Fprintf(log, "Nothing to do: %s would change no selected cluster.\n", subject)
		if len(passedBy) > 0 {
			fmt.Fprint(log, paragraph(append(firstLines(passedBy, "see them with pinion status -o wide"),
				"--reset brings back a pin that someone has moved, and --install one that someone has removed.")))
		}
		return nil
	}
	if len(others) > 0 {
		a.warn("%s is under way already in %s, which does not do all that this asks. Where both select a cluster, the earlier rollout goes first", subject, message.List(others, maxNamed))
	}
	if d.replacesWaves && !confirmed && !f.dryRun.Enabled() {
		if err := a.confirm(ctx, fmt.Sprintf("This rolls out %s without the order, soaks and approvals of its own waves.", subject)); err != nil {
			return err
		}
	}
	return a.launch(ctx, d.hub, f, d.profile.Name+"-", d.AddOnRollout)
}
