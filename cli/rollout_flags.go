package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/request"
)

// paceFlags say how a rollout goes through its clusters, whatever it does there.
type paceFlags struct {
	canaries                    []string
	maxConcurrency, maxFailures string
	// soak and onFailure have flags only where something is left to stay healthy, and to go back to.
	soak      time.Duration
	onFailure v1alpha1.WaveFailurePolicy
	overrideFlags
	offline, partialOK bool
	unreachable        v1alpha1.UnreachablePolicy
	at                 string
}

// paceFlagNames are those that addPaceFlags adds.
var paceFlagNames = []string{"canary", "max-concurrency", "max-failures", "offline", "partial-ok", "unreachable", "at", "override", "until"}

func (a *app) addPaceFlags(cmd *cobra.Command, f *paceFlags) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.canaries, "canary", nil, "selected clusters that go first, one at a time; a failure among them stops the rollout")
	flags.StringVar(&f.maxConcurrency, "max-concurrency", "", "how many of the other clusters may change at once, such as 5, 10% or 100% (default: one, and one more for each cluster that has passed)")
	flags.StringVar(&f.maxFailures, "max-failures", "", "how many of the other clusters may fail without stopping the rollout, such as 2 or 5% (default: none)")
	flags.BoolVar(&f.offline, "offline", false, "run no safety checks and drain no node")
	flags.BoolVar(&f.partialOK, "partial-ok", false, "leave out the clusters that fail their checks, and go on")
	addChoice(cmd, &f.unreachable, "unreachable", "", "what to do about a cluster that is silent before its turn (default: Wait)",
		v1alpha1.UnreachableWait, v1alpha1.UnreachableSkip, v1alpha1.UnreachableCatchUp)
	flags.StringVar(&f.at, "at", "", "when to start, such as '2027-03-10 07:00 Europe/Berlin' or 8h (default: now)")
	f.addFlags(cmd)
	completeFlag(cmd, "canary", a.complete(suggestClusters))
	refuseBlank(cmd, "canary", "max-concurrency", "at")
}

// specFor returns a rollout of some clusters at this pace, which has nothing to do yet.
func (f *paceFlags) specFor(selection *selectionFlags, now time.Time) (spec v1alpha1.AddOnRolloutSpec, _ error) {
	spec.PartialOK, spec.Unreachable = f.partialOK, f.unreachable
	if f.offline {
		spec.Mode = v1alpha1.ModeOffline
	}
	var errs [4]error
	spec.Override, errs[3] = f.override(now)
	spec.Clusters, errs[0] = selection.clusterSelector()
	spec.Waves, errs[1] = f.waves(selection.clusters)
	spec.StartTime, errs[2] = f.startTime(now)
	return spec, cmp.Or(errs[:]...)
}

// waves returns nil if no flag asks for any. clusters are those of --cluster.
func (f *paceFlags) waves(clusters []string) ([]v1alpha1.Wave, error) {
	rest := v1alpha1.Wave{Name: "all", OnFailure: f.onFailure}
	var errs [2]error
	rest.MaxConcurrency, errs[0] = parseAmount("max-concurrency", f.maxConcurrency, 1)
	rest.MaxFailures, errs[1] = parseAmount("max-failures", f.maxFailures, 0)
	switch err := cmp.Or(errs[:]...); {
	case err != nil:
		return nil, err
	case f.soak != 0 && f.soak < time.Millisecond:
		return nil, fmt.Errorf("--soak: %s is too short: give a duration such as 10m", f.soak)
	case f.soak != 0:
		rest.Soak = &metav1.Duration{Duration: f.soak}
	}
	canaries, named := byName(f.canaries), byName(clusters)
	if len(canaries) == 0 {
		if equality.Semantic.DeepEqual(rest, v1alpha1.Wave{Name: rest.Name}) {
			return nil, nil
		}
		return []v1alpha1.Wave{rest}, nil
	}
	for _, canary := range canaries {
		if len(named) > 0 && !slices.Contains(named, canary) {
			return nil, fmt.Errorf("the canary %s is not selected: add it to --cluster", canary.Value)
		}
	}
	rest.Name = "rest"
	return []v1alpha1.Wave{
		{Name: "canary", Clusters: &v1alpha1.ClusterSelector{Matchers: canaries}, MaxConcurrency: new(intstr.FromInt32(1)), Soak: rest.Soak, OnFailure: rest.OnFailure},
		rest,
	}, nil
}

var amount = regexp.MustCompile(`^(\d{1,9}|(\d\d?|100)%)$`)

// parseAmount reads a number or a percentage. It returns nil for "".
func parseAmount(flag, text string, least int) (*intstr.IntOrString, error) {
	if text == "" {
		return nil, nil
	}
	value := intstr.Parse(text)
	if n, err := intstr.GetScaledValueFromIntOrPercent(&value, 100, true); err != nil || n < least || !amount.MatchString(text) {
		return nil, fmt.Errorf("--%s: cannot use %q: give a number from %d, or a percentage such as 10%%", flag, text, least)
	}
	return &value, nil
}

func (f *paceFlags) startTime(now time.Time) (*metav1.Time, error) {
	if f.at == "" {
		return nil, nil
	}
	start, err := calendar.ParseTime(f.at, now)
	if err != nil {
		return nil, fmt.Errorf("--at: %w", err)
	}
	if start.Before(now.Truncate(time.Second)) {
		return nil, fmt.Errorf("--at: %s has passed: give a later time, or leave it out to start now", start.Format(request.TimeLayout))
	}
	return new(metav1.NewTime(start)), nil
}
