package autoupgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// releaseSetOf reads releases such as "1.0.0 1.0.1:deprecated 1.0.2:Stalled". A release is Ready unless it says otherwise.
func releaseSetOf(text string) policy.ReleaseSet {
	var releases []v1alpha1.AddOnRelease
	for word := range strings.FieldsSeq(text) {
		v, note, _ := strings.Cut(word, ":")
		r := v1alpha1.AddOnRelease{Spec: v1alpha1.AddOnReleaseSpec{AddOn: "hello", Version: v1alpha1.Version(v), Deprecated: note == "deprecated"}}
		if note == "" || r.Spec.Deprecated {
			note = v1alpha1.ConditionReady
		}
		if note == "unsigned" {
			note, r.Status.Signature = v1alpha1.ConditionStalled, &v1alpha1.SignatureVerdict{Reason: v1alpha1.ReasonNotSigned}
		}
		r.Status.Conditions = []metav1.Condition{{Type: note, Status: metav1.ConditionTrue}}
		releases = append(releases, r)
	}
	return policy.NewReleaseSet("hello", releases)
}

type rollouts = []v1alpha1.AddOnRollout

// ran returns a rollout, which is still running if it has no outcome.
func ran(name string, v v1alpha1.Version, outcome v1alpha1.Outcome, edits ...func(*v1alpha1.AddOnRollout)) v1alpha1.AddOnRollout {
	r := v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: name}}
	r.Spec.Targets = []v1alpha1.RolloutTarget{{AddOn: "hello", Version: v}}
	r.Status.State, r.Status.Outcome = v1alpha1.RolloutFinished, outcome
	if outcome == "" {
		r.Status.State = v1alpha1.RolloutRunning
	}
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func undoing(r *v1alpha1.AddOnRollout) { r.Spec.Undo = "manual" }

func withValues(r *v1alpha1.AddOnRollout) { r.Spec.Targets[0].Unset = []v1alpha1.ValuePath{"tag"} }

func ofProfile(r *v1alpha1.AddOnRollout) {
	r.Spec.Profile, r.Spec.Targets, r.Status.Profile = "stores", nil, &v1alpha1.RolloutProfile{Targets: r.Spec.Targets}
}

func movedFrom(v v1alpha1.Version) func(*v1alpha1.AddOnRollout) {
	return func(r *v1alpha1.AddOnRollout) {
		r.Status.FromVersions = []v1alpha1.FromVersion{{AddOn: "hello", Version: v}}
	}
}

func catalogAt(level v1alpha1.UpgradeLevel) *v1alpha1.AddOnCatalog {
	return &v1alpha1.AddOnCatalog{ObjectMeta: metav1.ObjectMeta{Name: "hello"}, Spec: v1alpha1.AddOnCatalogSpec{
		AutoUpgrade: &v1alpha1.AutoUpgrade{Level: level, Rollout: v1alpha1.RolloutTemplate{Clusters: v1alpha1.ClusterSelector{All: true}}},
	}}
}

func TestDecide(t *testing.T) {
	const lines = "1.4.1 1.4.2 1.4.3 1.5.0 1.5.1 2.0.0"
	for name, tc := range map[string]struct {
		level            v1alpha1.UpgradeLevel
		releases, pinned string
		rollouts         rollouts
		edit             func(*v1alpha1.AddOnCatalog)
		// want is the target, followed by the pinned versions that it applies to.
		want string
	}{
		"off":                        {edit: func(c *v1alpha1.AddOnCatalog) { c.Spec.AutoUpgrade = nil }},
		"patch":                      {want: "1.4.3 1.4.1"},
		"minor":                      {level: v1alpha1.LevelMinor, pinned: "0.9.0 1.4.1 2.0.0", want: "1.5.1 1.4.1"},
		"major":                      {level: v1alpha1.LevelMajor, pinned: "0.9.0 1.4.1 3.0.0", want: "2.0.0 0.9.0 1.4.1"},
		"up to date":                 {pinned: "v1.4.3 1.5.1"},
		"no pins":                    {pinned: " "},
		"two lines":                  {pinned: "1.4.1 1.5.0 1.5.1", want: "1.5.1 1.5.0"},
		"the second of two lines":    {pinned: "1.4.1 1.5.0", rollouts: rollouts{ran("auto-hello-1.5.1", "1.5.1", v1alpha1.OutcomePartial)}, want: "1.4.3 1.4.1"},
		"deprecated":                 {releases: "1.4.1 1.4.2 1.4.3:deprecated", want: "1.4.2 1.4.1"},
		"never down":                 {releases: "1.4.1 1.4.2 1.4.3:deprecated", pinned: "1.4.1 1.4.3", want: "1.4.2 1.4.1"},
		"unusable":                   {releases: "1.4.2 1.4.3:Stalled", want: "1.4.2 1.4.1"},
		"unsigned":                   {releases: "1.4.2 1.4.3:unsigned", want: "1.4.2 1.4.1"},
		"aborted, then distrusted":   {releases: "1.4.2 1.4.3:unsigned", rollouts: rollouts{ran("manual", "1.4.3", v1alpha1.OutcomeAborted)}},
		"a distrusted prerelease":    {releases: "1.4.2 1.4.3-rc.1:unsigned", rollouts: rollouts{ran("manual", "1.4.3-rc.1", v1alpha1.OutcomeAborted)}, want: "1.4.2 1.4.1"},
		"not resolved yet":           {releases: "1.4.2 1.4.3:Reconciling"},
		"prerelease":                 {releases: "1.4.2-rc.1"},
		"prerelease, when asked":     {releases: "1.4.2-rc.1 1.5.0-rc.1", edit: func(c *v1alpha1.AddOnCatalog) { c.Spec.AutoUpgrade.Prereleases = true }, want: "1.4.2-rc.1 1.4.1"},
		"from a prerelease":          {releases: "1.4.0", pinned: "1.3.9 1.4.0-rc.1", want: "1.4.0 1.4.0-rc.1"},
		"another build":              {releases: "1.4.1+b"},
		"not from build to build":    {releases: "1.4.2+b", pinned: "1.4.1 1.4.2+a", want: "1.4.2+b 1.4.1"},
		"not past the hub version":   {edit: func(c *v1alpha1.AddOnCatalog) { c.Spec.HubVersion = "1.4.2" }, want: "1.4.2 1.4.1"},
		"restored":                   {edit: func(c *v1alpha1.AddOnCatalog) { c.Labels = map[string]string{v1alpha1.VeleroRestoreLabel: "x"} }},
		"one at a time":              {rollouts: rollouts{ran("auto-hello-1.4.2", "1.4.2", "")}},
		"only once":                  {rollouts: rollouts{ran("auto-hello-1.4.3", "1.4.3", v1alpha1.OutcomeSuccess)}},
		"failed":                     {rollouts: rollouts{ran("manual", "v1.4.3", v1alpha1.OutcomeFailure)}},
		"failed within the budget":   {rollouts: rollouts{ran("manual", "1.4.3", v1alpha1.OutcomePartial, func(r *v1alpha1.AddOnRollout) { r.Status.Clusters.Failed = 1 })}},
		"aborted":                    {rollouts: rollouts{ran("manual", "1.4.3", v1alpha1.OutcomeAborted)}},
		"undone":                     {rollouts: rollouts{ran("undo", "1.4.3", v1alpha1.OutcomeSuccess, undoing)}},
		"values alone failed":        {rollouts: rollouts{ran("manual", "", v1alpha1.OutcomeFailure, withValues)}, want: "1.4.3 1.4.1"},
		"values failed where it ran": {rollouts: rollouts{ran("manual", "1.4.3", v1alpha1.OutcomeFailure, withValues, movedFrom("1.4.3"))}, want: "1.4.3 1.4.1"},
		"it failed with values":      {rollouts: rollouts{ran("manual", "1.4.3", v1alpha1.OutcomeFailure, withValues, movedFrom("1.4.1"))}},
		"it failed in a profile":     {rollouts: rollouts{ran("manual", "1.4.3", v1alpha1.OutcomeFailure, ofProfile, movedFrom("1.4.1"))}},
		"a profile's values undone": {want: "1.4.3 1.4.1", rollouts: rollouts{
			ran("manual", "1.4.3", v1alpha1.OutcomeFailure, ofProfile, movedFrom("1.4.3")), ran("undo", "1.4.3", v1alpha1.OutcomeSuccess, undoing),
		}},
		"a fix after a failure":     {rollouts: rollouts{ran("auto-hello-1.4.2", "1.4.2", v1alpha1.OutcomeFailure)}, want: "1.4.3 1.4.1"},
		"after a trial by hand":     {rollouts: rollouts{ran("manual", "1.4.3", v1alpha1.OutcomeSuccess)}, want: "1.4.3 1.4.1"},
		"after a dry run":           {rollouts: rollouts{ran("plan", "1.4.3", v1alpha1.OutcomeFailure, func(r *v1alpha1.AddOnRollout) { r.Spec.DryRun = true })}, want: "1.4.3 1.4.1"},
		"a record that was deleted": {edit: func(c *v1alpha1.AddOnCatalog) { c.Status.SpentVersions = []v1alpha1.SpentVersion{{Version: "1.4.3"}} }},
	} {
		t.Run(name, func(t *testing.T) {
			s := snapshot{catalog: catalogAt(cmp.Or(tc.level, v1alpha1.LevelPatch)), releases: releaseSetOf(cmp.Or(tc.releases, lines)), rollouts: tc.rollouts}
			for v := range strings.FieldsSeq(cmp.Or(tc.pinned, "1.4.1")) {
				s.pinned = append(s.pinned, pinnedVersion{version: v1alpha1.Version(v)})
			}
			if tc.edit != nil {
				tc.edit(s.catalog)
			}
			var got string
			if rollout := decide(s); rollout != nil {
				target := rollout.Spec.Targets[0]
				got = string(target.Version)
				for _, v := range s.pinned {
					if version.In(v.version, target.From) {
						got += " " + string(v.version)
					}
				}
				if s.rollouts = append(s.rollouts, *rollout); decide(s) != nil {
					t.Error("a second rollout follows at once")
				}
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestSpentKeepsTheGravestCauseAfterItsRolloutIsGone(t *testing.T) {
	catalog := catalogAt(v1alpha1.LevelPatch)
	catalog.Status.SpentVersions = Spent(catalog, rollouts{
		ran("auto-hello-1.0.0", "1.0.0", v1alpha1.OutcomeSuccess),
		ran("manual", v1alpha1.Recommended, v1alpha1.OutcomeFailure, func(r *v1alpha1.AddOnRollout) {
			r.Status.Recommended = []v1alpha1.AddOnRecommendation{
				{AddOn: "hello", Recommendation: v1alpha1.Recommendation{Version: "1.1.0"}},
				{AddOn: "other", Recommendation: v1alpha1.Recommendation{Version: "9.0.0"}},
			}
		}),
		ran("undo", v1alpha1.Recommended, "", undoing),
	})
	want := []v1alpha1.SpentVersion{
		{Version: "1.0.0", Cause: v1alpha1.SpentStarted, Rollout: "auto-hello-1.0.0"},
		{Version: "1.1.0", Cause: v1alpha1.SpentUndone, Rollout: "undo"},
	}
	if got := Spent(catalog, nil); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAVersionThatDropsOutOfTheListStaysSpent(t *testing.T) {
	var failures rollouts
	for patch := range v1alpha1.MaxSpentVersions + 1 {
		failures = append(failures, ran("manual", v1alpha1.Version(fmt.Sprint("1.0.", patch)), v1alpha1.OutcomeFailure))
	}
	spent := Spent(catalogAt(v1alpha1.LevelPatch), failures)
	if len(spent) != v1alpha1.MaxSpentVersions || !isSpent(spent, "1.0.0") || isSpent(spent, "1.1.0") {
		t.Errorf("got %v", spent)
	}
}
