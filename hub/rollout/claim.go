package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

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
		e := edit{before: one.pin, after: pin}
		if one.pin == nil || !version.Same(one.pin.Spec.DesiredVersion, one.to) {
			e.asks = pin
		}
		r.edits = append(r.edits, e)
	}
	m.standing = inProgress
}

// claimOn returns the claim of a move, but for its generation and stage.
func (r *run) claimOn(m *member, one move) *v1alpha1.Claim {
	claim := &v1alpha1.Claim{
		Rollout: r.rollout.Name, UID: r.rollout.UID, Wave: m.wave, To: version.Canonical(one.to), At: conditions.Time(r.now),
		Offline: r.rollout.Spec.Mode == v1alpha1.ModeOffline, Undoes: types.UID(r.status.UndoneUID), Before: digestOf(one.targetBefore()),
	}
	if one.staged || r.stranded(one, r.now) {
		claim.From, claim.Before = one.claim.From, one.claim.Before
	} else if one.pin != nil {
		claim.From = version.Canonical(one.pin.Spec.DesiredVersion)
	}
	if one.restore != nil {
		claim.Replaced = digestOf(one.pin.Spec.Target())
	}
	earlier := one.claim
	if earlier != nil && earlier.Stage != "" {
		earlier = earlier.Earlier // a change that never had its turn is not worth keeping
	}
	claim.Earlier = latest(earlier, v1alpha1.MaxClaims-1)
	return claim
}

// latest returns a copy of a chain of claims that has at most so many.
func latest(claim *v1alpha1.Claim, count int) *v1alpha1.Claim {
	if claim == nil || count == 0 {
		return nil
	}
	kept := *claim
	kept.Earlier = latest(claim.Earlier, count-1)
	return &kept
}

// edited returns the pin as the move leaves it.
func (m move) edited(cluster string, rollout *v1alpha1.AddOnRollout) *v1alpha1.AddOnPin {
	pin := m.pin.DeepCopy()
	if pin == nil {
		pin = &v1alpha1.AddOnPin{}
		pin.Namespace, pin.Name = cluster, m.addOn
	}
	switch {
	case m.restore != nil:
		pin.Spec.SetTarget(*m.restore.DeepCopy())
	case !version.Same(pin.Spec.DesiredVersion, m.to):
		pin.Spec.DesiredVersion = version.Canonical(m.to)
	case pin.Status.State == v1alpha1.StateFailed && (!m.staged || m.claim.From == m.to):
		pin.Spec.Retry = string(rollout.UID)
	}
	return pin
}
