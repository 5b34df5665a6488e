package pin

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/plan"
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
	requestID
}

// requestID is a request's AttemptID in its parts. Orders and histories store it as FINGERPRINT-GENERATION[-REPAIRS].
type requestID struct {
	// fingerprint stands for the pin, the target and the retry token.
	fingerprint string
	generation  int64
	// repairs counts the requests since then that no edit of the pin made:
	// corrections of drift or, for the agent, edits of its AddOnDeploymentConfig.
	repairs int64
}

func (r requestID) id() v1alpha1.AttemptID {
	if r.repairs > 0 {
		return v1alpha1.AttemptID(fmt.Sprintf("%s-%d-%d", r.fingerprint, r.generation, r.repairs))
	}
	return v1alpha1.AttemptID(fmt.Sprintf("%s-%d", r.fingerprint, r.generation))
}

// parseRequestID reads what id has written. Anything else gives the zero value, which is no pin's request.
func parseRequestID(id v1alpha1.AttemptID) requestID {
	fingerprint, numbers, _ := strings.Cut(string(id), "-")
	generation, repairs, _ := strings.Cut(numbers, "-")
	g, errGeneration := strconv.ParseInt(generation, 10, 64)
	r, errRepairs := strconv.ParseInt(cmp.Or(repairs, "0"), 10, 64)
	if errGeneration != nil || errRepairs != nil {
		return requestID{}
	}
	return requestID{fingerprint: fingerprint, generation: g, repairs: r}
}

// stamp makes an order one hop of the request.
func (r request) stamp(order *v1alpha1.AddOnOrderSpec, pin *v1alpha1.AddOnPin) {
	order.Target, order.Attempt, order.Repair = r.target, r.id(), r.repairs > 0 && order.Site().Delivery != v1alpha1.DeliveryAgent
	if len(order.Then) > 0 {
		order.Attempt = hopAttempt(order.Attempt, order.Version)
	}
	order.Pin = v1alpha1.PinIdentity{UID: pin.UID, Generation: r.generation, Restored: v1alpha1.Restored(pin)}
	order.Pin.Unasked = pin.Spec.Offer != nil && pin.Spec.Offer.Unasked && r.generation == 1
}

// hopAttempt identifies a request's hop to a version, unless that is its last.
func hopAttempt(request v1alpha1.AttemptID, to v1alpha1.Version) v1alpha1.AttemptID {
	return request + v1alpha1.AttemptID("."+plan.Hash(string(to))[:6])
}

// requestFor returns the pin's request for a release, which is nil for an uninstall.
func requestFor(s snapshot, release *v1alpha1.AddOnRelease, now time.Time) request {
	var last requestID
	if own := s.OwnOrder(); own != nil {
		last = parseRequestID(own.Attempt.Request())
	} else if history := s.Pin.Status.History; len(history) > 0 {
		last = parseRequestID(history[0].Attempt)
	}
	identify := func(numbers plan.Numbers) request {
		r := request{target: plan.TargetOf(&s.Pin.Spec, release, numbers)}
		r.fingerprint, r.generation = plan.Hash(string(s.Pin.UID), string(r.target), retryToken(s.Pin))[:12], s.Pin.Generation
		return r
	}
	r := identify(plan.ExactNumbers)
	if last.fingerprint != r.fingerprint {
		if before := identify(plan.RoundedNumbers); last.fingerprint == before.fingerprint {
			r = before
		}
	}
	// A version that could not be ordered was a request too, so coming back from it is a new one.
	seen := s.Pin.Status.DesiredVersion
	cameBack := release != nil && seen != "" && seen != version.Canonical(release.Spec.Version) && s.Order != nil && s.Order.Spec.Withdrawn

	if last.fingerprint == r.fingerprint && !cameBack {
		r.requestID = last
		if due := repairDue(s); (!due.IsZero() && !now.Before(due)) || s.agentConfigEdited() {
			r.repairs++
		}
	}
	return r
}

// repairDue returns when drift is to be corrected, or the zero time if it is not.
func repairDue(s snapshot) time.Time {
	attempt := s.ownAttempt()
	if s.Pin.Spec.OnDrift != v1alpha1.DriftCorrect || attempt == nil || s.Order.Status.Drift == "" ||
		attempt.State != v1alpha1.StateSucceeded || s.betweenHops() {
		return time.Time{}
	}
	if s.Order.Spec.Repair {
		return attempt.StartedAt.Add(repairInterval)
	}
	return s.Pin.CreationTimestamp.Add(time.Nanosecond)
}

// retryToken returns the token in force. A tool that applies the pin again
// without its token has not asked for a retry.
func retryToken(pin *v1alpha1.AddOnPin) string {
	return cmp.Or(pin.Spec.Retry, pin.Status.ObservedRetry)
}
