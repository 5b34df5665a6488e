package rollout

import (
	"slices"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/waves"
)

func TestOnlyAPassAndTheAPIServersRefusalOutlastAMinute(t *testing.T) {
	now, cache, refusal := time.Now(), newCheckCache("uid"), policy.Refuse(v1alpha1.ReasonChecksFailed, "a finding")
	known := func(at time.Time) (clusters []string) {
		for _, cluster := range []string{"passed", "pending", "refused", "invalid"} {
			if _, ok := cache.get(cluster, at); ok {
				clusters = append(clusters, cluster)
			}
		}
		return clusters
	}
	if got := known(now); got != nil {
		t.Errorf("a new cache has %v", got)
	}
	cache.put("passed", waves.CheckResult{})
	cache.put("pending", waves.CheckResult{Pending: true})
	cache.put("refused", waves.CheckResult{Refusal: refusal})
	cache.putInvalid("invalid", refusal)
	if got := known(now.Add(refusalsKeptFor - time.Second)); !slices.Equal(got, []string{"passed", "refused", "invalid"}) {
		t.Errorf("at first it has %v", got)
	}
	if got := known(now.Add(refusalsKeptFor)); !slices.Equal(got, []string{"passed", "invalid"}) {
		t.Errorf("later it has %v", got)
	}
}
