package waves

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// claimEvent is something that a rollout does with its claim on a pin.
type claimEvent string

const (
	// propose holds a pin back before its version is committed.
	propose claimEvent = "propose"
	// commit notes that the version is on the branch.
	commit claimEvent = "commit"
	// grant gives a pin its turn, and its new target if it lacks that.
	grant claimEvent = "grant"
	// adopt accepts a step that has started out of turn.
	adopt claimEvent = "adopt"
	// revoke holds back again a pin that has not used its turn, until Git has its earlier version.
	revoke claimEvent = "revoke"
	// withdraw notes that the version is not on the branch, and will not be.
	withdraw claimEvent = "withdraw"
	// giveBack returns a pin that has not used its turn to how the rollout found it.
	giveBack claimEvent = "give back"
)

// transitions has every change of a claim's state. docs/architecture.md draws it.
var transitions = map[v1alpha1.ClaimState]map[claimEvent]v1alpha1.ClaimState{
	v1alpha1.ClaimAbsent:    {grant: v1alpha1.ClaimGranted, propose: v1alpha1.ClaimProposed},
	v1alpha1.ClaimProposed:  {grant: v1alpha1.ClaimGranted, adopt: v1alpha1.ClaimGranted, withdraw: v1alpha1.ClaimWithdrawn, commit: v1alpha1.ClaimCommitted},
	v1alpha1.ClaimCommitted: {grant: v1alpha1.ClaimGranted, adopt: v1alpha1.ClaimGranted, withdraw: v1alpha1.ClaimWithdrawn},
	v1alpha1.ClaimGranted:   {giveBack: v1alpha1.ClaimAbsent, revoke: v1alpha1.ClaimCommitted},
	v1alpha1.ClaimWithdrawn: {adopt: v1alpha1.ClaimGranted},
}

// claimChange is an event for the claim on one move's pin.
type claimChange struct {
	event claimEvent
	move
	// turn and keepsOrigin are for propose and grant, which write a new claim. keepsOrigin is true
	// if the pin may have the new version already, so that only its present claim knows what it came from.
	turn        turn
	keepsOrigin bool
}

// Edit is one write to a pin.
type Edit struct {
	// Before is nil for a create, and After for a delete.
	Before, After *v1alpha1.AddOnPin
	// Asks is the pin as a proposal or a grant wants it, on the hub or through Git. It must still
	// pass [plan.Check], with the other add-ons as in Together. It is nil for any other write.
	Asks     *v1alpha1.AddOnPin
	Together map[string]v1alpha1.Version
	// Uninstalls is true if the pin is to be deleted once After has been written.
	Uninstalls bool
}

// Pin returns the pin that is written or deleted.
func (e Edit) Pin() *v1alpha1.AddOnPin { return cmp.Or(e.After, e.Before) }

// editsFor returns the writes that carry out some changes, in order of their releases' priority.
func editsFor(f *facts, changes []claimChange) ([]Edit, error) {
	edits := make([]Edit, len(changes))
	for i, c := range changes {
		next, allowed := transitions[c.state][c.event]
		if !allowed {
			return nil, fmt.Errorf("cannot %s a claim on a pin of %s that is %s", c.event, c.addOn, c.state)
		}
		edits[i] = editFor(f, c, next)
	}
	if len(f.spec.Targets) > 1 {
		priority := func(e Edit) int32 {
			return plan.Priority(f.AddOns[e.Pin().Name].Releases.Release(e.Pin().Spec.DesiredVersion))
		}
		slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Compare(priority(a), priority(b)) })
	}
	return edits, nil
}

// editFor returns the write that puts a claim in its next state.
func editFor(f *facts, c claimChange, next v1alpha1.ClaimState) Edit {
	edit := Edit{Before: c.pin}
	if next == v1alpha1.ClaimAbsent {
		edit.After = c.givenBack()
		if edit.After != nil {
			nameRequester(f, edit.After)
		}
		return edit
	}

	var claim v1alpha1.Claim
	if c.event == propose || c.event == grant {
		// A proposal is checked too: a commit that admission refuses would stop the GitOps tool, for other pins as well.
		edit.Asks, edit.Together, edit.Uninstalls = c.asked(c.turn.Name, f.Rollout), c.turn.together(), c.uninstalls
		claim = newClaim(f, c, &edit.Asks.Spec)
	} else {
		claim = *c.claim
	}
	if c.event == propose || c.event == revoke {
		claim.Retry = c.pin.Spec.Retry
	}
	if c.event == grant {
		edit.After = c.edited(c.turn.Name, f.Rollout)
	} else {
		edit.After = c.pin.DeepCopy()
	}

	claim.State, claim.At, claim.Generation = next, conditions.Time(f.now), edit.After.Generation
	switch {
	case c.pin == nil:
		claim.Generation++
		nameRequester(f, edit.After)
	case equality.Semantic.DeepEqual(c.pin.Spec, edit.After.Spec) && c.uninstalls:
		nameRequester(f, edit.After)
	case !equality.Semantic.DeepEqual(c.pin.Spec, edit.After.Spec):
		// The webhooks, which note these two for others, do not see the hub's edits.
		claim.Generation++
		nameRequester(f, edit.After)
		policy.NoteWaivers(c.pin, edit.After)
	}
	edit.After.SetClaim(&claim)
	return edit
}

func nameRequester(f *facts, pin *v1alpha1.AddOnPin) {
	metav1.SetMetaDataAnnotation(&pin.ObjectMeta, v1alpha1.RequestedByAnnotation, v1alpha1.RolloutRequester+f.Rollout.Name)
}

// newClaim returns the claim of a move that asks for a spec, but for its state, time and generation.
func newClaim(f *facts, c claimChange, asks *v1alpha1.AddOnPinSpec) v1alpha1.Claim {
	claim := v1alpha1.Claim{
		Rollout: f.Rollout.Name, UID: f.Rollout.UID, Wave: c.turn.wave, To: version.Canonical(c.to), CatchUp: c.event == grant && c.turn.catchUp,
		Offline: f.spec.Mode == v1alpha1.ModeOffline, Undoes: types.UID(f.status.UndoneUID), Before: digestOf(c.targetBefore()),
	}
	if len(f.spec.Targets) > 1 {
		claim.AddOns = slices.Sorted(maps.Keys(c.turn.together()))
	}
	if c.keepsOrigin {
		claim.From, claim.Before = c.claim.From, c.claim.Before
	} else if c.pin != nil {
		claim.From = version.Canonical(c.pin.Spec.DesiredVersion)
	}
	claim.Override = claimOverride(f, c, asks)
	if c.edit != nil {
		claim.After, claim.Unchanged = digestOf(asks.Target()), c.changesNothing(f)
	}
	if c.edit != nil && c.pin != nil {
		claim.Replaced = digestOf(c.pin.Spec.Target())
		if !ptr.Equal(c.pin.Spec.Offer, asks.Offer) {
			claim.Offers, claim.ReplacedOffer = true, c.pin.Spec.Offer
		}
	}
	earlier := c.claim
	if earlier != nil && earlier.State != v1alpha1.ClaimGranted {
		earlier = earlier.Earlier // a change that never had its turn is not worth keeping
	}
	claim.Earlier = latestClaims(earlier, v1alpha1.MaxClaims-1)
	return claim
}

// latestClaims returns a copy of a chain of claims that has at most so many.
func latestClaims(claim *v1alpha1.Claim, count int) *v1alpha1.Claim {
	if claim == nil || count == 0 {
		return nil
	}
	kept := *claim
	kept.Earlier = latestClaims(claim.Earlier, count-1)
	return &kept
}

// canGiveBack is false if the settings that a move replaced are no longer on
// record. Its earlier version alone would be a target that nobody asked for.
func (m move) canGiveBack() bool {
	return m.claim.Replaced == nil || findTarget(m.pin, m.claim.Replaced) != nil
}

// givenBack returns a claimed pin as the rollout found it, or nil if the rollout created it.
func (m move) givenBack() *v1alpha1.AddOnPin {
	if m.claim.From == "" {
		return nil
	}
	pin := m.pin.DeepCopy()
	pin.SetClaim(m.claim.Earlier)
	pin.Spec.DesiredVersion = m.claim.From
	if m.claim.Replaced != nil {
		pin.Spec.SetTarget(*findTarget(m.pin, m.claim.Replaced))
	}
	if m.claim.Offers {
		pin.Spec.Offer = m.claim.ReplacedOffer
	}
	return pin
}
