package plan

import (
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/test/pintest"
)

type edit = func(*v1alpha1.AddOnReleaseSpec)

func deprecated(s *v1alpha1.AddOnReleaseSpec) { s.Deprecated = true }

func TestChoose(t *testing.T) {
	offer := policy.NewReleaseSet("hello", []v1alpha1.AddOnRelease{
		pintest.Release("0.9.0", deprecated), pintest.Release("v1.9.0"), pintest.Release("1.10.0"), pintest.Release("2.0.0-rc.1"),
		pintest.Release("1.5.0", func(s *v1alpha1.AddOnReleaseSpec) { s.Helm.Namespace = "elsewhere" }),
		pintest.Release("7.0.0", func(s *v1alpha1.AddOnReleaseSpec) { s.AddOn = "other" }),
	})
	for name, c := range map[string]struct {
		move   choice
		reason v1alpha1.Reason
		text   string
	}{
		"either spelling finds the release":    {move: choice{to: "1.9.0"}},
		"a short version is not completed":     {choice{to: "1.10"}, v1alpha1.ReasonInvalidVersion, "Valid versions: 2.0.0-rc.1, 1.10.0, 1.9.0, 1.5.0"},
		"another add-on's version is unknown":  {choice{to: "7.0.0"}, v1alpha1.ReasonUnknownVersion, "hello has no release 7.0.0"},
		"a deprecated version is closed":       {choice{to: "0.9.0", current: "1.9.0"}, v1alpha1.ReasonDeprecatedVersion, "deprecated"},
		"but is the way back from a failure":   {move: choice{to: "0.9.0", current: "0.9.0"}},
		"and stays valid for its pins":         {move: choice{to: "0.9.0", standing: true}},
		"an installed add-on cannot move":      {choice{to: "1.5.0", current: "1.9.0"}, v1alpha1.ReasonLocationChanged, "elsewhere/hello"},
		"a first install may go anywhere else": {move: choice{to: "1.5.0"}},
	} {
		t.Run(name, func(t *testing.T) {
			chosen, refusal := choose(offer, c.move)
			if c.reason == "" && (refusal != nil || chosen == nil) {
				t.Errorf("refused: %v", refusal)
			}
			if c.reason != "" && (refusal == nil || refusal.Reason != c.reason || !strings.Contains(refusal.Message, c.text)) {
				t.Errorf("got %v, want %s with %q", refusal, c.reason, c.text)
			}
		})
	}
	if got := offer.Latest(); got != "1.10.0" {
		t.Errorf("the latest version is %s", got)
	}
}
