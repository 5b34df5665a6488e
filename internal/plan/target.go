package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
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
		merged, _ := values.FromRaw(helm.Values)
		profile := profileOf(pin)
		for _, layer := range profile.Layers {
			given, _ := values.FromRaw(layer.Values)
			merged = values.Merge(merged, given)
		}
		own, _ := values.FromRaw(pin.Values)
		merged = values.Merge(merged, own)
		var text []byte
		if raw := merged.Rounded().Raw(); raw != nil {
			text = raw.Raw
		}
		parts = append(parts, string(helm.Digest), site.Location.String(), string(text))
		if numbers == ExactNumbers && merged.MayRound() {
			parts = append(parts, string(merged.JSON()))
		}
		parts = append(parts, patchParts(patchesOf(pin), profile.Images)...)
		for _, secret := range profile.Secrets {
			parts = append(parts, secret.Copy)
		}
		if len(profile.Secrets) > 0 {
			// A value that moves from the profile to the pin now wins over the secrets.
			parts = append(parts, string(own.JSON()))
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

// ContentOf hashes what an order installs. A pin's status stores it.
func ContentOf(order *v1alpha1.AddOnOrderSpec) string {
	parts := []string{string(order.Version)}
	if helm := order.Helm; helm != nil {
		if helm.Values != nil {
			parts = append(parts, string(helm.Values.Raw))
		}
		parts = append(parts, patchParts(helm.Patches, helm.Images)...)
	}
	for _, secret := range order.Secrets {
		parts = append(parts, secret.Copy)
	}
	if order.ValuesOverSecrets != nil {
		parts = append(parts, string(order.ValuesOverSecrets.Raw))
	}
	for _, from := range order.ValuesFrom {
		parts = append(parts, from.Name, from.Key)
	}
	return Hash(parts...)
}

// patchParts returns what stands for patches and rewritten images in a hash: nothing, if there are none.
func patchParts(patches v1alpha1.Patches, images []v1alpha1.ImageRewrite) (parts []string) {
	for _, patch := range patches {
		text, _ := json.Marshal(patch) // it has only strings
		parts = append(parts, string(text))
	}
	for _, image := range images {
		parts = append(parts, image.From, image.To)
	}
	return parts
}

// Hash returns a digest of some texts. Stored identifiers and the ids of events are made with it, so it must not change.
func Hash(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
