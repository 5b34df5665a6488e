package pin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/index"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Preview returns the first step that a pin would be ordered if it were saved,
// or why there would be none. together gives the versions to which other add-ons
// on the cluster move at the same time. It asks nothing about timing.
func Preview(ctx context.Context, cache client.Reader, pin *v1alpha1.AddOnPin, together map[string]v1alpha1.Version) (*v1alpha1.AddOnOrderSpec, *policy.Refusal, error) {
	key := client.ObjectKeyFromObject(pin)
	stored, err := index.Find[v1alpha1.AddOnPin](ctx, cache, key)
	if err != nil {
		return nil, nil, err
	}
	pin = pin.DeepCopy()
	s, err := unsaved(ctx, cache, pin)
	if err != nil {
		return nil, nil, err
	}
	if refusal := s.admit(stored); refusal != nil {
		return nil, refusal, nil
	}
	if s.neighbours, err = neighboursAfter(ctx, cache, key, together); err != nil {
		return nil, nil, err
	}

	release, refusal := wanted(s)
	if refusal != nil {
		return nil, refusal, nil
	}
	order, _, refusal := stepFor(s, release)
	if refusal != nil {
		return nil, refusal, nil
	}
	order.Target, order.Pin = targetOf(&pin.Spec, release, exact), v1alpha1.PinIdentity{UID: pin.UID, Generation: pin.Generation + 1}
	to := destination(order)
	return order, cmp.Or(s.neighbours.Unmet(release, order.Waive), s.neighbours.Broken(pin.Name, to, order.Waive)), nil
}

// Admit does admission's part for the hub's own edits, which the webhooks do not
// see. It completes the edited pin as they would, and says why they would refuse
// it, or returns nil. stored is nil if the edit creates the pin.
func Admit(ctx context.Context, cache client.Reader, stored, edited *v1alpha1.AddOnPin) (*policy.Refusal, error) {
	s, err := unsaved(ctx, cache, edited)
	if err != nil {
		return nil, err
	}
	return s.admit(stored), nil
}

// Refusal is Admit for an edit of the pin that the cache has.
func Refusal(ctx context.Context, cache client.Reader, edited *v1alpha1.AddOnPin) (*policy.Refusal, error) {
	stored, err := index.Find[v1alpha1.AddOnPin](ctx, cache, client.ObjectKeyFromObject(edited))
	if err != nil {
		return nil, err
	}
	return Admit(ctx, cache, stored, edited)
}

// admit completes and judges the edit that makes the snapshot's pin of a stored one, which may be nil.
func (s snapshot) admit(stored *v1alpha1.AddOnPin) *policy.Refusal {
	edit := policy.Creation(s.pin)
	if stored != nil {
		edit.Old = stored
		policy.NoteWaivers(stored, s.pin)
	}
	if edit.NewVersion() {
		if _, refusal := s.offer.RouteOf(edit, s.kubernetes, s.catalog); refusal != nil {
			return refusal
		}
	}
	if errs := s.offer.FaultsOf(edit); len(errs) > 0 {
		return policy.Refuse(v1alpha1.ReasonInvalidValues, "%v", errs.ToAggregate())
	}
	return nil
}

// unsaved reads what the path of a pin that has not been saved depends on.
func unsaved(ctx context.Context, cache client.Reader, pin *v1alpha1.AddOnPin) (s snapshot, err error) {
	key := client.ObjectKeyFromObject(pin)
	s.pin = pin
	if s.order, err = index.Find[v1alpha1.AddOnOrder](ctx, cache, key); err != nil {
		return s, err
	}
	if s.offer, err = index.Offer(ctx, cache, key.Name); err != nil {
		return s, err
	}
	s.kubernetes, s.catalog, err = index.Surroundings(ctx, cache, key)
	return s, err
}

// neighboursAfter returns a pin's neighbours as they will be, at rest, once they have moved.
func neighboursAfter(ctx context.Context, cache client.Reader, key client.ObjectKey, moves map[string]v1alpha1.Version) (policy.Neighbours, error) {
	now, err := index.Neighbours(ctx, cache, key)
	if err != nil {
		return nil, err
	}
	var after policy.Neighbours
	atRest := func(addOn string, release *v1alpha1.AddOnRelease, v v1alpha1.Version) {
		pin := &v1alpha1.AddOnPin{Status: v1alpha1.AddOnPinStatus{CurrentVersion: v}}
		pin.Name = addOn
		after = append(after, policy.Neighbour{Pin: pin, Current: release, Desired: release})
	}
	for _, n := range now {
		if _, moving := moves[n.Pin.Name]; !moving {
			atRest(n.Pin.Name, n.Current, n.Pin.Status.CurrentVersion)
		}
	}
	for _, addOn := range slices.Sorted(maps.Keys(moves)) {
		offer, err := index.Offer(ctx, cache, addOn)
		if err != nil {
			return nil, err
		}
		if addOn != key.Name {
			atRest(addOn, offer.Release(moves[addOn]), version.Canonical(moves[addOn]))
		}
	}
	return after, nil
}
