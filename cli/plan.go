package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/validate"
	"github.com/pinion-fleet/pinion/internal/waves"
)

// forecast is what pinion plan prints.
type forecast struct {
	Outcome  v1alpha1.Outcome       `json:"outcome"`
	Message  string                 `json:"message,omitempty"`
	Clusters v1alpha1.RolloutCounts `json:"clusters"`
	Forecast []plannedChange        `json:"forecast"`
	// Truncated is true if the hub's forecast is full. Further then has the other changes
	// that the clusters have checked, with no expected start. A change that needs no check is in neither.
	Truncated bool                   `json:"truncated,omitempty"`
	Further   []plannedChange        `json:"further,omitempty"`
	Failed    []v1alpha1.ClusterNote `json:"failed,omitempty"`
	LeftOut   []v1alpha1.ClusterNote `json:"leftOut,omitempty"`
}

// plannedChange is one add-on on one cluster, with what the checks of its first hop found.
type plannedChange struct {
	v1alpha1.Forecast `json:",inline"`
	Findings          *v1alpha1.Findings `json:"findings,omitempty"`
	Changes           string             `json:"changes,omitempty"`
}

func (a *app) planCommand() *cobra.Command {
	var (
		flags   rolloutFlags
		output  format
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "plan (ADDON[@VERSION]... | --recommended [ADDON...] | --profile NAME | -f FILE) [-l SELECTOR]",
		Short: "Show what pinion upgrade would do, and change nothing",
		Long: `Show what pinion upgrade would do: for each cluster its wave, hops, operation, expected
start, findings and changes to the manifests. With no selection it covers the whole fleet.

It changes no cluster, and fails if the real run would stop. The expected start
allows for windows, freezes and soaks, but not for the time that upgrades and
approvals take. A large plan is summed up, and -o wide shows all of it.

With no ADDON, -f names a file with an AddOnProfile that need not be applied yet. If the
file has several, --profile chooses one.`,
		Example: `  pinion plan hello@1.1.0
  pinion plan hello --set replicas=3 -l stage=dev
  pinion plan -f stores.yaml
  pinion plan --recommended -l stage=dev -o json`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := checkWaitTimeout(timeout); err != nil {
				return usageError(cmd, err)
			}
			if len(args) == 0 && !flags.recommended && len(flags.valuesFiles) > 0 {
				if flags.draft, err = a.readProfile(cmd.Context(), flags.valuesFiles, flags.profile); err != nil {
					return err
				}
				flags.profile, flags.valuesFiles = flags.draft.Name, nil
			}
			flags.all = flags.all || !flags.selects()
			d, err := a.draftRollout(cmd, &flags, args, a.logFor(output), hubclient.DryRunNone)
			if err != nil {
				return err
			}
			f := &forecast{Outcome: v1alpha1.OutcomeSuccess, Forecast: []plannedChange{}}
			if !d.empty() {
				if f, err = a.forecast(cmd.Context(), d, timeout); err != nil {
					return err
				}
			}
			if output.structured() {
				err = output.print(a.Out, f)
			} else if !d.empty() {
				fmt.Fprint(a.Out, f.text(output, a.clock.Now()))
			}
			if f.Outcome != v1alpha1.OutcomeSuccess && f.Outcome != v1alpha1.OutcomePartial {
				return errors.Join(err, fmt.Errorf("the rollout would stop: %s", cmp.Or(f.Message, string(f.Outcome))))
			}
			return err
		},
	}
	a.addRolloutFlags(cmd, &flags)
	cmd.Flags().DurationVar(&timeout, "wait-timeout", 10*time.Minute, "how long to wait for the clusters' checks (0: no limit)")
	cmd.Flags().Lookup("values").Usage += "; with no ADDON, the file of an AddOnProfile"
	output.addFlag(cmd, formatWide)
	return cmd
}

// readProfile returns the AddOnProfile in a file. name may be empty if there is only one.
func (a *app) readProfile(ctx context.Context, paths []string, name string) (*v1alpha1.AddOnProfile, error) {
	if len(paths) > 1 {
		return nil, errors.New("-f is given twice, with no ADDON: plan one profile at a time, or name the add-on that the values are for")
	}
	path := paths[0]
	data, err := a.readInput(path)
	if err != nil {
		return nil, fmt.Errorf("reading the profile: %w", err)
	}
	profiles, report, err := validate.ReadProfiles(ctx, path, data)
	if err != nil {
		return nil, err
	}
	printProblems(a.ErrOut, report.Problems)
	names := distinct(profiles, (*v1alpha1.AddOnProfile).GetName)
	i := slices.IndexFunc(profiles, func(p *v1alpha1.AddOnProfile) bool { return p.Name == name })
	switch {
	case report.Errors > 0:
		return nil, fmt.Errorf("%s has %s, so nothing was planned", path, message.Count(report.Errors, "error"))
	case len(profiles) == 0:
		return nil, fmt.Errorf("%s has no AddOnProfile. If it has values, name their add-on: pinion plan ADDON -f %[1]s", path)
	case len(profiles) == 1 && name == "":
		return profiles[0], nil
	case i < 0:
		return nil, fmt.Errorf("choose a profile of %s with --profile: it has %s", path, message.List(names, maxNamed))
	default:
		return profiles[i], nil
	}
}

// rehearse has the hub make a dry run of a rollout, calls read with the finished one, and deletes it.
func (a *app) rehearse(ctx context.Context, hub *hubclient.Client, r *v1alpha1.AddOnRollout, timeout time.Duration, read func(*v1alpha1.AddOnRollout) error) error {
	r.GenerateName, r.Spec.DryRun = v1alpha1.PlanPrefix, true
	// An interrupt must cut short neither the deletion nor the answer that names what to delete.
	lasting := context.WithoutCancel(ctx)
	if err := hub.Create(lasting, r); err != nil {
		return err
	}
	defer func() {
		if err := hub.Delete(lasting, r); client.IgnoreNotFound(err) != nil {
			a.warn("the dry run is left on the hub (%v): remove it with kubectl delete addonrollout %s", err, r.Name)
		}
	}()

	p := &rolloutProgress{out: a.ErrOut, screen: newScreen(a.ErrOut)}
	last, err := a.followRollout(ctx, hub, r, timeout, p.println, func(r *v1alpha1.AddOnRollout) bool {
		if p.screen != nil {
			p.screen.draw(p.screen.wrap(describe.Standing(r)))
		}
		return describe.Finished(r) || describe.Stalled(r)
	})
	p.screen.erase()
	if err != nil {
		return fmt.Errorf("%w, with no plan yet. %s", err, describe.Standing(last))
	} else if !describe.Finished(last) {
		return fmt.Errorf("cannot plan: %s", last.Status.Message)
	}
	return read(last)
}

// ordersPerPage bounds one answer of the hub. An order has all of an add-on's values.
const ordersPerPage = 200

// forecast rehearses a rollout, and reads what its clusters have found.
func (a *app) forecast(ctx context.Context, d *draftedRollout, timeout time.Duration) (f *forecast, err error) {
	waveOf := map[string]string{}
	for _, p := range d.fleet.Prospects(&d.Spec) {
		waveOf[p.Cluster.Name] = p.Wave
	}
	err = a.rehearse(ctx, d.hub, d.AddOnRollout, timeout, func(r *v1alpha1.AddOnRollout) error {
		var checked []plannedChange
		if err := hubclient.Each(ctx, d.hub, &v1alpha1.AddOnOrderList{}, ordersPerPage, func(order *v1alpha1.AddOnOrder) error {
			checked = append(checked, checkedChange(r, order, waveOf[order.Namespace]))
			return nil
		}, client.MatchingLabels{waves.CheckOrderLabel: string(r.UID)}); err != nil {
			return fmt.Errorf("reading the clusters' checks: %w", err)
		}
		f = newForecast(r, checked)
		return nil
	})
	return f, err
}

// checkedChange returns the change that a rollout's check order is about.
func checkedChange(r *v1alpha1.AddOnRollout, order *v1alpha1.AddOnOrder, wave string) plannedChange {
	spec := &order.Spec
	hops := append([]v1alpha1.Version{spec.Version}, spec.Then...)
	c := plannedChange{Forecast: v1alpha1.Forecast{
		Cluster: order.Namespace, Wave: wave, AddOn: strings.TrimSuffix(order.Name, waves.CheckOrderName(r, "")),
		Operation: plan.OperationBetween(spec.From, hops[len(hops)-1]), FromVersion: spec.From, Hops: hops,
	}}
	// An agent that is too old to check what OCM delivers has no key, and answers that it found nothing.
	// A newer one always has a finding if it was sent no manifests.
	unsent := spec.Manifests != nil && spec.Manifests.Sealed == nil
	if checked := order.Status.Checked; checked != nil && (!unsent || checked.Total > 0) {
		c.Findings, c.Changes = &checked.Findings, checked.Changes
	}
	return c
}

// newForecast joins a dry run's forecast with the changes that its clusters have checked.
func newForecast(r *v1alpha1.AddOnRollout, checked []plannedChange) *forecast {
	status := r.Status
	f := &forecast{
		Outcome: status.Outcome, Message: status.Message, Clusters: status.Clusters, Failed: status.Failed, LeftOut: status.LeftOut,
		Forecast: []plannedChange{}, Truncated: len(status.Forecast) == v1alpha1.MaxForecast,
	}
	listed := map[hubclient.Scope]int{}
	for i, entry := range status.Forecast {
		entry.CheckOrder = "" // the order goes with the rollout
		f.Forecast = append(f.Forecast, plannedChange{Forecast: entry})
		listed[hubclient.Scope{Cluster: entry.Cluster, AddOn: entry.AddOn}] = i
	}
	for _, c := range checked {
		if i, found := listed[hubclient.Scope{Cluster: c.Cluster, AddOn: c.AddOn}]; found {
			f.Forecast[i].Findings, f.Forecast[i].Changes = c.Findings, c.Changes
		} else if f.Truncated {
			f.Further = append(f.Further, c)
		}
	}
	order := func(c plannedChange) int {
		return slices.IndexFunc(status.Waves, func(w v1alpha1.WaveStatus) bool { return w.Name == c.Wave })
	}
	slices.SortStableFunc(f.Further, func(a, b plannedChange) int { return cmp.Compare(order(a), order(b)) })
	return f
}
