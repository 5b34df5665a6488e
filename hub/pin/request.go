package pin

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// repairInterval is the least time between two corrections of drift, so that a
// fight with another controller stays slow.
const repairInterval = 5 * time.Minute

// request identifies what a pin asks for. It keeps its identity until the
// target or the retry token changes; it then takes the pin's generation, which
// no earlier request had.
type request struct {
	target v1alpha1.Target
	// fingerprint stands for the pin, the target and the retry token.
	fingerprint string
	generation  int64
	// repairs counts the requests since then that no edit of the pin made:
	// corrections of drift or, for the agent, edits of its AddOnDeploymentConfig.
	repairs int
}

func (r request) id() v1alpha1.AttemptID {
	if r.repairs > 0 {
		return v1alpha1.AttemptID(fmt.Sprintf("%s-%d-%d", r.fingerprint, r.generation, r.repairs))
	}
	return v1alpha1.AttemptID(fmt.Sprintf("%s-%d", r.fingerprint, r.generation))
}

// stamp makes an order one hop of the request.
func (r request) stamp(order *v1alpha1.AddOnOrderSpec, pin *v1alpha1.AddOnPin) {
	order.Target, order.Attempt, order.Repair = r.target, r.id(), r.repairs > 0 && order.Agent == nil
	if len(order.Then) > 0 {
		order.Attempt = hopAttempt(order.Attempt, order.Version)
	}
	order.Pin = v1alpha1.PinIdentity{UID: pin.UID, Generation: r.generation, Restored: v1alpha1.Restored(pin)}
}

// hopAttempt identifies a request's hop to a version, unless that is its last.
func hopAttempt(request v1alpha1.AttemptID, to v1alpha1.Version) v1alpha1.AttemptID {
	return request + v1alpha1.AttemptID("."+hash(string(to))[:6])
}

// requestFor returns the pin's request for a release, which is nil for an uninstall.
func requestFor(s snapshot, release *v1alpha1.AddOnRelease, now time.Time) request {
	var last v1alpha1.AttemptID
	if own := s.ownOrder(); own != nil {
		last = own.Attempt.Request()
	} else if history := s.pin.Status.History; len(history) > 0 {
		last = history[0].Attempt
	}
	identify := func(numbers spelling) request {
		r := request{target: targetOf(&s.pin.Spec, release, numbers), generation: s.pin.Generation}
		r.fingerprint = hash(string(s.pin.UID), string(r.target), retryToken(s.pin))[:12]
		return r
	}
	r := identify(exact)
	if !strings.HasPrefix(string(last), r.fingerprint) {
		if before := identify(rounded); strings.HasPrefix(string(last), before.fingerprint) {
			r = before
		}
	}
	// A version that could not be ordered was a request too, so coming back from it is a new one.
	seen := s.pin.Status.DesiredVersion
	cameBack := release != nil && seen != "" && seen != version.Canonical(release.Spec.Version) && s.order != nil && s.order.Spec.Withdrawn

	if numbers, same := strings.CutPrefix(string(last), r.fingerprint+"-"); same && !cameBack {
		_, _ = fmt.Sscanf(numbers, "%d-%d", &r.generation, &r.repairs) // the second is mostly absent
		if due := repairDue(s); (!due.IsZero() && !now.Before(due)) || s.agentConfigEdited() {
			r.repairs++
		}
	}
	return r
}

// repairDue returns when drift is to be corrected, or the zero time if it is not.
func repairDue(s snapshot) time.Time {
	attempt := s.ownAttempt()
	if s.pin.Spec.OnDrift != v1alpha1.DriftCorrect || attempt == nil || s.order.Status.Drift == "" ||
		attempt.State != v1alpha1.StateSucceeded || s.betweenHops() {
		return time.Time{}
	}
	if s.order.Spec.Repair {
		return attempt.StartedAt.Add(repairInterval)
	}
	return s.pin.CreationTimestamp.Add(time.Nanosecond)
}

// spelling is how a target's hash has whole numbers of more than 53 bits.
type spelling int

const (
	exact spelling = iota
	// rounded is how requests of protocol 1 were stored. Such a request stands until its pin asks for something else.
	rounded
)

// targetOf hashes what a pin asks for. Changing what goes into the hash would
// make a new hub retry every failed pin, so it is a stored format. Migrations
// stay out of it, so that publishing one moves nothing.
func targetOf(pin *v1alpha1.AddOnPinSpec, release *v1alpha1.AddOnRelease, numbers spelling) v1alpha1.Target {
	if release == nil {
		return "uninstalled"
	}
	parts := []string{string(version.Canonical(release.Spec.Version))}
	if helm := release.Spec.Helm; helm != nil {
		// Both have been checked.
		base, _ := values.FromRaw(helm.Values)
		over, _ := values.FromRaw(pin.Values)
		merged := values.Merge(base, over)
		var text []byte
		if raw := merged.Rounded().Raw(); raw != nil {
			text = raw.Raw
		}
		parts = append(parts, string(helm.Digest), pin.Location.SiteOf(&release.Spec).Location.String(), string(text))
		if numbers == exact && merged.MayRound() {
			parts = append(parts, string(merged.JSON()))
		}
	}
	if agent := release.Spec.Agent; agent != nil {
		parts = append(parts, agent.Image, fmt.Sprint(agent.Layout))
	}
	for _, config := range release.Spec.Configs {
		parts = append(parts, string(config.Resource), config.Namespace, config.Name)
	}
	for _, from := range pin.ValuesFrom {
		parts = append(parts, from.Name, from.Key)
	}
	return v1alpha1.Target(hash(parts...))
}

// retryToken returns the token in force. A tool that applies the pin again
// without its token has not asked for a retry.
func retryToken(pin *v1alpha1.AddOnPin) string {
	return cmp.Or(pin.Spec.Retry, pin.Status.ObservedRetry)
}

func hash(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
