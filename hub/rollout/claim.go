package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/version"
)

// taken reports whether another rollout holds one of the pins to move. An earlier
// one does until it finishes, a later one only until that pin's step has ended,
// so that two never wait for each other.
func (r *run) taken(m *member) bool {
	return slices.ContainsFunc(m.moves, func(one move) bool {
		return one.claim != nil && (r.earlier.Has(one.claim.UID) ||
			(r.later.Has(one.claim.UID) && (one.claim.Stage != "" || !one.pin.Current() || !one.pin.Status.State.Final())))
	})
}

func (r *run) claim(m *member, catchUp bool) {
	for _, one := range m.moves {
		pin := one.edited(m.name, r.rollout)
		claim := r.claimOn(m, one)
		if claim.Generation, claim.CatchUp = pin.Generation+1, catchUp; one.pin != nil && equality.Semantic.DeepEqual(one.pin.Spec, pin.Spec) {
			claim.Generation = pin.Generation
		}
		pin.SetClaim(claim)
		r.edits = append(r.edits, edit{before: one.pin, after: pin})
	}
	m.standing = inProgress
}

// claimOn returns the claim of a move, but for its generation and stage.
func (r *run) claimOn(m *member, one move) *v1alpha1.Claim {
	claim := &v1alpha1.Claim{
		Rollout: r.rollout.Name, UID: r.rollout.UID, Wave: m.wave, To: version.Canonical(one.to), At: conditions.Time(r.now),
		Offline: r.rollout.Spec.Mode == v1alpha1.ModeOffline,
	}
	if one.staged || r.stranded(one, r.now) {
		claim.From = one.claim.From
	} else if one.pin != nil {
		claim.From = version.Canonical(one.pin.Spec.DesiredVersion)
	}
	return claim
}

// edited returns the pin as the move leaves it.
func (m move) edited(cluster string, rollout *v1alpha1.AddOnRollout) *v1alpha1.AddOnPin {
	pin := m.pin.DeepCopy()
	if pin == nil {
		pin = &v1alpha1.AddOnPin{}
		pin.Namespace, pin.Name = cluster, m.addOn
	}
	if !version.Same(pin.Spec.DesiredVersion, m.to) {
		pin.Spec.DesiredVersion = version.Canonical(m.to)
	} else if pin.Status.State == v1alpha1.StateFailed && (!m.staged || m.claim.From == m.to) {
		pin.Spec.Retry = string(rollout.UID)
	}
	return pin
}
