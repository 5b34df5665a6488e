package waves

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// move is one add-on's part in a cluster's turn.
type move struct {
	claimedPin
	addOn string
	to    v1alpha1.Version
	// edit makes whatever else the move changes in the pin's spec. It is nil if there is nothing, or the pin has been claimed.
	edit func(*v1alpha1.AddOnPinSpec)
	// lacksSettings is true if the move is about settings too, and the pin has others.
	lacksSettings bool
	// uninstalls is true if the move removes the add-on. to is then the version that the pin has.
	uninstalls bool
	// fault says why a profile can give the pin nothing, if so.
	fault *policy.Refusal
	// state is that of this rollout's claim on the pin.
	state v1alpha1.ClaimState
}

// staged reports whether the rollout has claimed the pin, and has not given it its turn.
func (m move) staged() bool {
	return m.state != v1alpha1.ClaimAbsent && m.state != v1alpha1.ClaimGranted
}

// startedOutOfTurn reports whether a staged move has started all the same. That happens if someone asks
// for a retry, if it goes back from a failure, which passes every gate, or if the agent is quicker than a withdrawal.
func (m move) startedOutOfTurn() bool {
	return m.staged() && m.claim.From != m.claim.To && m.pinnedToTarget() && pinstate.Started(m.pin)
}

// pinnedToTarget reports whether the pin exists, and asks for the move's version and for any settings that it has.
func (m move) pinnedToTarget() bool {
	return m.pin != nil && version.Same(m.pin.Spec.DesiredVersion, m.to) && !m.lacksSettings
}

// needsNothing reports whether the pin is as the move would leave it, and has succeeded.
func (m move) needsNothing() bool { return m.pinnedToTarget() && m.edit == nil && hasSucceeded(m.pin) }

// edited returns the pin as the move's write leaves it. A pin that has failed at the move's version is retried.
func (m move) edited(cluster string, rollout *v1alpha1.AddOnRollout) *v1alpha1.AddOnPin {
	pin := m.pin.DeepCopy()
	if pin == nil {
		pin = &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: m.addOn}}
	}
	// Other settings may come to the same request. An undo's go back to what ran, and need no retry.
	sameRequest := m.pinnedToTarget() || (version.Same(pin.Spec.DesiredVersion, m.to) && rollout.Spec.Undo == "")
	switch {
	case m.uninstalls:
		pin.Spec.DeletionPolicy = v1alpha1.DeletionUninstall
		if !slices.Contains(pin.Finalizers, v1alpha1.UninstallFinalizer) {
			pin.Finalizers = append(pin.Finalizers, v1alpha1.UninstallFinalizer)
		}
	case !version.Same(pin.Spec.DesiredVersion, m.to):
		pin.Spec.DesiredVersion = version.Canonical(m.to)
	case sameRequest && pin.Status.State == v1alpha1.StateFailed && (!m.staged() || m.claim.From == m.to):
		pin.Spec.Retry = string(rollout.UID)
	}
	if m.edit != nil {
		m.edit(&pin.Spec)
	}
	return pin
}

// asked is edited for the checks, which see an uninstall's pin as deleted.
func (m move) asked(cluster string, rollout *v1alpha1.AddOnRollout) *v1alpha1.AddOnPin {
	pin := m.edited(cluster, rollout)
	if m.uninstalls {
		pin.DeletionTimestamp = &rollout.CreationTimestamp
	}
	return pin
}

// changesNothing reports whether the move edits only the pin, and nothing on the cluster.
func (m move) changesNothing(f *facts) bool {
	return m.edit != nil && m.pin != nil && plan.Unchanged(m.pin, m.edited(m.pin.Namespace, f.Rollout), f.AddOns[m.addOn].Releases)
}

// goesBack reports whether the move returns from a failure to what ran before it.
func (m move) goesBack(f *facts) bool {
	if m.pin == nil || m.uninstalls || m.pin.Status.State != v1alpha1.StateFailed || !version.Same(m.pin.Status.CurrentVersion, m.to) {
		return false
	}
	if f.spec.Undo != "" || (f.spec.Profile == "" && m.edit == nil) {
		return true
	}
	var good v1alpha1.AddOnPinSpec
	if target := policy.LastGood(&m.pin.Status); target != nil {
		good.SetTarget(*target)
	}
	good.Location = m.pin.Spec.Location
	release := f.AddOns[m.addOn].Releases.Release(m.to)
	return plan.TargetOf(&good, release, plan.ExactNumbers) == plan.TargetOf(&m.edited(m.pin.Namespace, f.Rollout).Spec, release, plan.ExactNumbers)
}
