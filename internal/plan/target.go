package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Numbers is how a target's hash has whole numbers of more than 53 bits.
type Numbers int

const (
	// ExactNumbers has every digit.
	ExactNumbers Numbers = iota
	// RoundedNumbers is how requests of protocol 1 were stored. Such a request stands until its pin asks for something else.
	RoundedNumbers
)

// TargetOf hashes what a pin asks for. Changing what goes into the hash would
// make a new hub retry every failed pin, so it is a stored format. Migrations
// stay out of it, so that publishing one moves nothing.
func TargetOf(pin *v1alpha1.AddOnPinSpec, release *v1alpha1.AddOnRelease, numbers Numbers) v1alpha1.Target {
	if release == nil {
		return "uninstalled"
	}
	parts := []string{string(version.Canonical(release.Spec.Version))}
	switch site := pin.Location.SiteOf(&release.Spec); site.Delivery {
	case v1alpha1.DeliveryHelm:
		helm := release.Spec.Helm
		// Both have been checked.
		base, _ := values.FromRaw(helm.Values)
		over, _ := values.FromRaw(pin.Values)
		merged := values.Merge(base, over)
		var text []byte
		if raw := merged.Rounded().Raw(); raw != nil {
			text = raw.Raw
		}
		parts = append(parts, string(helm.Digest), site.Location.String(), string(text))
		if numbers == ExactNumbers && merged.MayRound() {
			parts = append(parts, string(merged.JSON()))
		}
	case v1alpha1.DeliveryAgent:
		parts = append(parts, release.Spec.Agent.Image, fmt.Sprint(release.Spec.Agent.Layout))
	case v1alpha1.DeliveryConfigs:
		for _, config := range release.Spec.Configs {
			parts = append(parts, string(config.Resource), config.Namespace, config.Name)
		}
	}
	for _, from := range pin.ValuesFrom {
		parts = append(parts, from.Name, from.Key)
	}
	return v1alpha1.Target(Hash(parts...))
}

// Hash returns a digest of some texts. Stored identifiers and the ids of events are made with it, so it must not change.
func Hash(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
