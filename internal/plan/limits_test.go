package plan

import (
	"fmt"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/limittest"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func TestAPathHasAtMost64Hops(t *testing.T) {
	limittest.Run(t, "among 1000 releases that each need the last", 64, func(t *testing.T) {
		nth := func(n int) v1alpha1.Version { return v1alpha1.Version(fmt.Sprintf("1.%d.0", n)) }
		releases := []v1alpha1.AddOnRelease{pintest.Release(nth(0))}
		for n := range 1000 {
			releases = append(releases, pintest.Release(nth(n+1), from(v1alpha1.Range(">="+nth(n)))))
		}
		offer := policy.NewReleaseSet("hello", releases)
		for _, hops := range []int{64, 65, 1000} {
			path, refusal := move(nth(0), nth(hops), among(offer)).route(offer.Release(nth(hops)))
			if hops == 64 && (refusal != nil || len(path) != hops) || hops > 64 && (refusal == nil || refusal.Reason != v1alpha1.ReasonNoUpgradePath) {
				t.Errorf("%d hops: got %d, %+v", hops, len(path), refusal)
			}
		}
	})
}
