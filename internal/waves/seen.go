package waves

import (
	"maps"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinset"
)

// notePins returns status.seenPins with the pins that the members have now, and without those that the rollout itself deletes.
// With install, that tells a pin that was deleted from one to create.
func notePins(f *facts, members []member, edits []Edit) []byte {
	if !f.createsPins() {
		return nil
	}
	seen := maps.Clone(f.seen)
	for i := range members {
		for target, p := range members[i].pins {
			// A pin that is being deleted is to be installed again, unless the rollout has claimed it and goes on.
			claimed := p.claim != nil && p.claim.UID == f.Rollout.UID && f.status.Outcome == ""
			if p.pin != nil && (p.pin.DeletionTimestamp == nil || claimed) {
				seen.Add(members[i].Name, target)
			}
		}
	}
	for _, e := range edits {
		if e.After == nil {
			seen.Remove(e.Before.Namespace, targetIndex(f.spec.Targets, e.Before.Name))
		}
	}
	return seen.Encode(len(f.spec.Targets))
}

// noteClaims returns status.claimedPins with the pins that have had their turn, and without those that are given back. It
// covers only the clusters that joined after the first wave began: on the others, a pin's age shows that it was replaced.
// In an uninstall it covers them all.
func noteClaims(f *facts, members []member, changes []claimChange) []byte {
	claimed, began := maps.Clone(f.claimed), f.status.Waves[0].StartedAt
	for i := range members {
		if m := &members[i]; f.spec.Uninstalls() || (began != nil && !m.JoinedAt.Before(began.Time)) {
			for _, one := range m.claimed {
				claimed.Add(m.Name, targetIndex(f.spec.Targets, one.addOn))
			}
		}
	}
	for _, c := range changes {
		if c.event == giveBack {
			claimed.Remove(c.pin.Namespace, targetIndex(f.spec.Targets, c.addOn))
		}
	}
	return claimed.Encode(len(f.spec.Targets))
}

// NoteEdits records in a rollout's status the pins that some edits have just created or uninstalled, and reports
// whether there were any. Store that at once: such a pin may be gone before any decision sees it.
func NoteEdits(rollout *v1alpha1.AddOnRollout, made []Edit) (noted bool) {
	targets, status := rollout.Targets(), &rollout.Status
	seen, claimed := pinset.Decode(status.SeenPins, len(targets)), pinset.Decode(status.ClaimedPins, len(targets))
	for _, e := range made {
		switch pin := e.Pin(); {
		case e.Before == nil:
			seen.Add(pin.Namespace, targetIndex(targets, pin.Name))
		case e.Uninstalls:
			claimed.Add(pin.Namespace, targetIndex(targets, pin.Name))
		default:
			continue
		}
		noted = true
	}
	status.SeenPins, status.ClaimedPins = seen.Encode(len(targets)), claimed.Encode(len(targets))
	return noted
}
