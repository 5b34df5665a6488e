package release

import (
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/registry"
)

func TestThePauseBetweenLooksForASignature(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		lasted      time.Duration
		unread      error
		least, most time.Duration
	}{
		"just published":        {least: 2 * time.Second, most: 2 * time.Second},
		"unsigned for a minute": {lasted: time.Minute, least: 15 * time.Second, most: 15 * time.Second},
		"unsigned for a week":   {lasted: 7 * 24 * time.Hour, least: time.Hour, most: time.Hour},
		"a rate limit":          {unread: &registry.Error{Reason: v1alpha1.ReasonRegistryUnavailable, RetryAfter: time.Minute}, least: time.Minute, most: 75 * time.Second},
	} {
		if pause := (search{began: now.Add(-c.lasted)}).after(nil, c.unread, now).next.Sub(now); pause < c.least || pause > c.most {
			t.Errorf("%s: the pause is %s, want %s to %s", name, pause, c.least, c.most)
		}
	}
}
