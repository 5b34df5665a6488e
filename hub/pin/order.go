package pin

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// orderFor returns the order that a pin calls for. If the pin's request cannot
// be ordered it says why, and returns the standing order, if any, withdrawn: an
// agent that was away must not start what nobody wants any more.
func orderFor(s snapshot) (*v1alpha1.AddOnOrderSpec, *policy.Refusal) {
	order, refusal := stepFor(s)
	if refusal == nil {
		identify(s, order)
		// A claim on a withdrawn order is forged, and passes no gate.
		if s.order == nil || s.order.Spec.Withdrawn || s.order.Status.Attempt(order.Attempt) == nil {
			refusal = held(s, order)
			order.Withdrawn = refusal != nil
		}
		return order, refusal
	}
	if own := s.ownOrder(); own != nil && own.Pin.Generation == s.pin.Generation && s.order.Status.Attempt(own.Attempt) != nil {
		// The request has started, so what would refuse it now changes nothing.
		return own.DeepCopy(), nil
	}
	return withdrawn(s.order), refusal
}

// withdrawn returns the spec that keeps an order, if there is one, from starting.
func withdrawn(order *v1alpha1.AddOnOrder) *v1alpha1.AddOnOrderSpec {
	if order == nil {
		return nil
	}
	spec := order.Spec.DeepCopy()
	spec.Withdrawn = true
	return spec
}

// stepFor returns the content of the order.
func stepFor(s snapshot) (*v1alpha1.AddOnOrderSpec, *policy.Refusal) {
	spec := s.pin.Spec
	timeout := v1alpha1.DefaultTimeout
	if spec.Timeout != nil {
		timeout = spec.Timeout.Duration
	}
	order := &v1alpha1.AddOnOrderSpec{
		Protocol:       v1alpha1.CurrentProtocol,
		TimeoutSeconds: int32(timeout / time.Second),
		OnFailure:      cmp.Or(spec.OnFailure, v1alpha1.FailureRollback),
	}
	if s.clusterGone {
		return nil, policy.Refuse(v1alpha1.ReasonClusterNotFound,
			"there is no ManagedCluster %s: a pin's namespace must be its cluster's name. The pin goes ahead when the cluster joins", s.pin.Namespace)
	}
	if s.uninstalling() {
		order.Action, order.Target = v1alpha1.ActionUninstall, "uninstalled"
		if s.order != nil {
			// An agent that has lost its record still needs to know where to look.
			last := s.order.Spec.DeepCopy()
			order.Helm, order.Configs = last.Helm, last.Configs
		}
		return order, nil
	}

	release, refusal := s.offer.Choose(policy.Move{To: spec.DesiredVersion, Current: s.currentVersion(), Standing: standing(s)})
	if refusal == nil {
		refusal = cmp.Or(unusable(release), s.offer.Unsupported(&spec, release))
	}
	if refusal != nil {
		return nil, refusal
	}
	if err := values.Check(spec.Values); err != nil {
		return nil, policy.Refuse(v1alpha1.ReasonInvalidValues, "spec.values: %v", err)
	}
	if spec.AdoptFrom != "" {
		var err error
		if order.AdoptFrom, err = version.Parse(spec.AdoptFrom); err != nil {
			return nil, policy.Refuse(v1alpha1.ReasonInvalidVersion, "spec.adoptFrom: %v", err)
		}
	}

	order.Action = v1alpha1.ActionApply
	order.Version, _ = version.Parse(spec.DesiredVersion) // Choose has checked it
	content := release.Spec.DeepCopy()
	order.Configs, order.Agent = content.Configs, content.Agent
	if content.Helm != nil {
		// Both were checked above.
		base, _ := values.FromRaw(content.Helm.Values)
		over, _ := values.FromRaw(spec.Values)
		order.ValuesFrom = spec.ValuesFrom
		order.Helm = &v1alpha1.OrderedHelm{ChartSource: content.Helm.ChartSource, Location: content.Site().Location, Values: values.Merge(base, over).Raw()}
	}
	order.Target = targetOf(order)
	return order, nil
}

// standing reports whether the pin had its version before now.
func standing(s snapshot) bool {
	desired, history := s.pin.Spec.DesiredVersion, s.pin.Status.History
	if own := s.ownOrder(); own != nil {
		return version.Same(own.Version, desired)
	}
	if len(history) > 0 {
		return version.Same(history[0].ToVersion, desired)
	}
	return v1alpha1.Restored(s.pin)
}

// unusable says why no cluster can be sent a release yet.
func unusable(release *v1alpha1.AddOnRelease) *policy.Refusal {
	if errs := policy.CheckRelease(release); len(errs) > 0 {
		return policy.Refuse(v1alpha1.ReasonInvalidRelease, "AddOnRelease %s: %v", release.Name, errs.ToAggregate())
	}
	ready := meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case release.Spec.Agent != nil || (release.Spec.Helm != nil && release.Spec.Helm.Digest != ""):
		return nil
	case ready == nil:
		return policy.Refuse(v1alpha1.ReasonWaitingForRelease, "the hub is resolving the digest of AddOnRelease %s", release.Name)
	case ready.Status != metav1.ConditionTrue:
		return policy.Refuse(v1alpha1.Reason(ready.Reason), "AddOnRelease %s: %s", release.Name, ready.Message)
	default:
		return nil
	}
}

// targetOf hashes what an order installs. Changing what goes into the hash
// would make a new hub retry every failed pin, so it is a stored format.
func targetOf(order *v1alpha1.AddOnOrderSpec) v1alpha1.Target {
	parts := []string{string(order.Version)}
	if helm := order.Helm; helm != nil {
		var merged []byte
		if helm.Values != nil {
			merged = helm.Values.Raw
		}
		parts = append(parts, string(helm.Digest), helm.String(), string(merged))
	}
	if agent := order.Agent; agent != nil {
		parts = append(parts, agent.Image, fmt.Sprint(agent.Layout))
	}
	for _, config := range order.Configs {
		parts = append(parts, string(config.Resource), config.Namespace, config.Name)
	}
	for _, from := range order.ValuesFrom {
		parts = append(parts, from.Name, from.Key)
	}
	return v1alpha1.Target(hash(parts...))
}

// identify gives an order its attempt. A request keeps its attempt until the
// target or the retry token changes; the attempt then takes the pin's
// generation, which no earlier request had.
func identify(s snapshot, order *v1alpha1.AddOnOrderSpec) {
	request := hash(string(s.pin.UID), string(order.Target), retryToken(s.pin))[:12] + "-"

	var last v1alpha1.AttemptID
	if own := s.ownOrder(); own != nil {
		last = own.Attempt
	} else if history := s.pin.Status.History; len(history) > 0 {
		last = history[0].Attempt
	}
	// A version that could not be ordered was a request too, so coming back from it is a new one.
	seen := s.pin.Status.DesiredVersion
	cameBack := order.Action == v1alpha1.ActionApply && seen != "" && seen != order.Version &&
		s.order != nil && s.order.Spec.Withdrawn

	generation := s.pin.Generation
	if suffix, same := strings.CutPrefix(string(last), request); same && !cameBack {
		if kept, err := strconv.ParseInt(suffix, 10, 64); err == nil {
			generation = kept
		}
	}
	order.Attempt = v1alpha1.AttemptID(fmt.Sprint(request, generation))
	order.Pin = v1alpha1.PinIdentity{UID: s.pin.UID, Generation: generation, Restored: v1alpha1.Restored(s.pin)}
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
