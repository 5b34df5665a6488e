package certs

import (
	"testing"
	"time"
)

func TestAdvance(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2027, 3, 10, 0, 0, 0, 0, time.UTC)
	rules := policy{host: "pinion-hub.pinion-system.svc", lifetime: 90 * day}
	names := map[*pair]string{nil: "none"}
	issue := func(name string, rules policy, age time.Duration) *pair {
		p, err := rules.issue(now.Add(-age))
		if err != nil {
			t.Fatal(err)
		}
		names[p] = name
		return p
	}
	young, aging, expired := issue("young", rules, 10*day), issue("aging", rules, 40*day), issue("expired", rules, 91*day)
	foreign := issue("foreign", policy{host: "pinion-hub.other.svc", lifetime: 90 * day}, day)

	for _, test := range []struct {
		name      string
		ring      ring
		trusted   bool
		want      [3]string // previous, current, next
		wantSince time.Time
	}{
		{name: "an empty Secret is filled", want: [3]string{"none", "new", "none"}},
		{name: "a damaged Secret is filled", ring: decodeRing(map[string][]byte{currentKey: []byte("x")}), want: [3]string{"none", "new", "none"}},
		{name: "a young certificate stays", ring: ring{current: young}, trusted: true, want: [3]string{"none", "young", "none"}},
		{name: "an aging one gets a successor", ring: ring{current: aging}, trusted: true, want: [3]string{"none", "aging", "new"}},
		{name: "trust starts the wait", ring: ring{current: aging, next: young}, trusted: true, want: [3]string{"none", "aging", "young"}, wantSince: now},
		{
			name: "the successor waits", ring: ring{current: aging, next: young, trustedSince: now.Add(-day)}, trusted: true,
			want: [3]string{"none", "aging", "young"}, wantSince: now.Add(-day),
		},
		{name: "lost trust ends the wait", ring: ring{current: aging, next: young, trustedSince: now.Add(-9 * day)}, want: [3]string{"none", "aging", "young"}},
		{
			name: "the successor takes over, and the old one stays trusted",
			ring: ring{previous: expired, current: aging, next: young, trustedSince: now.Add(-9 * day)}, trusted: true, want: [3]string{"aging", "young", "none"},
		},
		{name: "an expired one gives way at once", ring: ring{current: expired, next: young}, want: [3]string{"none", "young", "none"}},
		{name: "an expired successor is not served", ring: ring{current: expired, next: expired}, want: [3]string{"none", "new", "none"}},
		{name: "one for another namespace is replaced", ring: ring{current: foreign}, trusted: true, want: [3]string{"none", "new", "none"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			after, err := rules.advance(test.ring, test.trusted, now)
			if err != nil {
				t.Fatal(err)
			}
			got := [3]string{"new", "new", "new"}
			for i, p := range []*pair{after.previous, after.current, after.next} {
				if name, ok := names[p]; ok {
					got[i] = name
				}
			}
			if got != test.want || !after.trustedSince.Equal(test.wantSince) {
				t.Errorf("got %v trusted since %v, want %v since %v", got, after.trustedSince, test.want, test.wantSince)
			}
		})
	}
}
