package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/request"
)

// forecast is what pinion plan prints.
type forecast struct {
	Outcome  v1alpha1.Outcome       `json:"outcome"`
	Message  string                 `json:"message,omitempty"`
	Clusters v1alpha1.RolloutCounts `json:"clusters"`
	Forecast []plannedChange        `json:"forecast"`
	Failed   []v1alpha1.ClusterNote `json:"failed,omitempty"`
	LeftOut  []v1alpha1.ClusterNote `json:"leftOut,omitempty"`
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
		Use:   "plan (ADDON@VERSION... | --recommended [ADDON...]) [-l SELECTOR]",
		Short: "Show what pinion upgrade would do, and change nothing",
		Long: `Show what pinion upgrade would do: for each cluster its wave, hops, expected start,
findings and changes to the manifests. With no selection it covers the whole fleet.

It changes no cluster, and fails if the real run would stop. The expected start
allows for windows, freezes and soaks, but not for the time that upgrades and
approvals take.`,
		Example: "  pinion plan hello@1.1.0\n  pinion plan --recommended -l stage=dev -o json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkWaitTimeout(timeout); err != nil {
				return usageError(cmd, err)
			}
			flags.all = flags.all || !flags.selects()
			hub, spec, err := a.draftRollout(cmd, &flags, args, a.logFor(output))
			if err != nil {
				return err
			}
			f := &forecast{Outcome: v1alpha1.OutcomeSuccess, Forecast: []plannedChange{}}
			if len(spec.Targets) > 0 {
				if f, err = a.forecast(cmd.Context(), hub, spec, timeout); err != nil {
					return err
				}
			}
			if output.structured() {
				err = output.print(a.Out, f)
			} else if len(spec.Targets) > 0 {
				fmt.Fprint(a.Out, f.text(a.clock.Now()))
			}
			if f.Outcome != v1alpha1.OutcomeSuccess && f.Outcome != v1alpha1.OutcomePartial {
				return errors.Join(err, fmt.Errorf("the rollout would stop: %s", cmp.Or(f.Message, string(f.Outcome))))
			}
			return err
		},
	}
	a.addRolloutFlags(cmd, &flags)
	cmd.Flags().DurationVar(&timeout, "wait-timeout", 10*time.Minute, "how long to wait for the clusters' checks (0: no limit)")
	output.addFlag(cmd)
	return cmd
}

// forecast has the hub rehearse a rollout, which it deletes afterwards.
func (a *app) forecast(ctx context.Context, hub *hubclient.Client, spec v1alpha1.AddOnRolloutSpec, timeout time.Duration) (*forecast, error) {
	spec.DryRun = true
	// An interrupt must cut short neither the deletion nor the answer that names what to delete.
	lasting := context.WithoutCancel(ctx)
	r := &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{GenerateName: "plan-"}, Spec: spec}
	err := hub.Create(lasting, r)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err := hub.Delete(lasting, r); client.IgnoreNotFound(err) != nil {
			a.warn("the dry run is left on the hub (%v): remove it with kubectl delete addonrollout %s", err, r.Name)
		}
	}()
	p := &rolloutProgress{out: a.ErrOut, screen: newScreen(a.ErrOut)}
	r, err = a.followRollout(ctx, hub, r, timeout, p.println, func(r *v1alpha1.AddOnRollout) bool {
		if p.screen != nil {
			p.screen.draw(p.screen.wrap(describe.Standing(r)))
		}
		return describe.Finished(r) || describe.Stalled(r)
	})
	p.screen.erase()
	if err != nil {
		return nil, fmt.Errorf("%w, with no plan yet. %s", err, describe.Standing(r))
	} else if !describe.Finished(r) {
		return nil, fmt.Errorf("cannot plan: %s", r.Status.Message)
	}
	status := r.Status
	f := &forecast{
		Outcome: status.Outcome, Message: status.Message, Clusters: status.Clusters,
		Forecast: []plannedChange{}, Failed: status.Failed, LeftOut: status.LeftOut,
	}
	for _, entry := range status.Forecast {
		planned := plannedChange{Forecast: entry}
		// The order goes with the rollout.
		planned.CheckOrder = ""
		if entry.CheckOrder != "" {
			switch order, err := index.Find[v1alpha1.AddOnOrder](ctx, hub, client.ObjectKey{Namespace: entry.Cluster, Name: entry.CheckOrder}); {
			case err != nil:
				return nil, fmt.Errorf("reading the checks of %s on %s: %w", entry.AddOn, entry.Cluster, err)
			case order != nil && order.Status.Checked != nil:
				planned.Findings, planned.Changes = &order.Status.Checked.Findings, order.Status.Checked.Changes
			}
		}
		f.Forecast = append(f.Forecast, planned)
	}
	return f, nil
}

func (f *forecast) text(now time.Time) string {
	text := "No cluster would change.\n"
	if len(f.Forecast) > 0 {
		text = table(f.Forecast, []column[plannedChange]{
			{"CLUSTER", func(c plannedChange) string { return c.Cluster }},
			{"WAVE", func(c plannedChange) string { return c.Wave }},
			{"ADD-ON", func(c plannedChange) string { return c.AddOn }},
			{"HOPS", plannedChange.hops},
			{"EXPECTED START", func(c plannedChange) string { return c.start(now) }},
			{"FINDINGS", plannedChange.findings},
		})
	}
	if len(f.Forecast) == v1alpha1.MaxForecast {
		text += fmt.Sprintf("A plan lists only its first %d changes: select fewer clusters to see any others.\n", v1alpha1.MaxForecast)
	}
	var findings []string
	for _, c := range f.Forecast {
		if c.Findings != nil {
			findings = append(findings, findingLines(c.Cluster+"/"+c.AddOn, c.Findings)...)
		}
	}
	notes := noteLines(&v1alpha1.AddOnRolloutStatus{Clusters: f.Clusters, Failed: f.Failed, LeftOut: f.LeftOut})
	return text + f.changesText() + paragraph(findings) + paragraph(notes)
}

// changesText gives each set of changes once, since most clusters have the same.
func (f *forecast) changesText() string {
	type key struct{ addOn, changes string }
	var keys []key
	clusters := map[key][]string{}
	for _, c := range f.Forecast {
		if k := (key{c.AddOn, strings.TrimRight(c.Changes, "\n")}); k.changes != "" {
			if clusters[k] == nil {
				keys = append(keys, k)
			}
			clusters[k] = append(clusters[k], c.Cluster)
		}
	}
	var text strings.Builder
	for _, k := range keys {
		text.WriteString(paragraph([]string{fmt.Sprintf("The first hop of %s on %s:", k.addOn, message.List(clusters[k], v1alpha1.MaxForecast))}))
		for line := range strings.SplitSeq(k.changes, "\n") {
			// Spaces are kept, for they are the structure of YAML.
			words := strings.Split(line, " ")
			for i, word := range words {
				words[i] = message.Clean(word)
			}
			text.WriteString(strings.TrimRight("  "+strings.Join(words, " "), " ") + "\n")
		}
	}
	return text.String()
}

func (c plannedChange) hops() string {
	text := string(cmp.Or(c.FromVersion, "none"))
	for _, hop := range c.Hops {
		text += " -> " + string(hop)
	}
	return text
}

func (c plannedChange) start(now time.Time) string {
	switch {
	case c.ExpectedStart == nil:
		return "would not start"
	case c.ExpectedStart.After(now):
		return c.ExpectedStart.In(now.Location()).Format(request.TimeLayout)
	default:
		return "now"
	}
}

func (c plannedChange) findings() string {
	switch {
	case c.Findings == nil:
		return "not checked"
	case c.Findings.Total == 0:
		return "none"
	default:
		return fmt.Sprintf("%d (%d blocking)", c.Findings.Total, c.Findings.Blocking)
	}
}
