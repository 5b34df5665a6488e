package waves

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// pinSet is a record of pins in a rollout's status. A claim goes with its pin, so
// only such a record knows anything of a pin that was deleted.
//
// It is a stored format: for each cluster, in order, the start of its name's SHA-256, and then
// a bit for each of the rollout's targets. With up to eight targets, 10,000 clusters take 70 kB.
type pinSet map[clusterHash]uint32

type clusterHash [6]byte

func hashCluster(name string) clusterHash {
	sum := sha256.Sum256([]byte(name))
	return clusterHash(sum[:])
}

func (s pinSet) has(cluster string, target int) bool {
	return s[hashCluster(cluster)]&(1<<target) != 0
}

func (s pinSet) add(cluster string, target int) { s[hashCluster(cluster)] |= 1 << target }

func (s pinSet) remove(cluster string, target int) {
	hash := hashCluster(cluster)
	s[hash] &^= 1 << target
	if s[hash] == 0 {
		delete(s, hash)
	}
}

func decodePinSet(data []byte, targets int) pinSet {
	const hashSize = len(clusterHash{})
	set := pinSet{}
	for size := hashSize + (targets+7)/8; len(data) >= size; data = data[size:] {
		for i, bits := range data[hashSize:size] {
			set[clusterHash(data)] |= uint32(bits) << (8 * i)
		}
	}
	return set
}

func (s pinSet) encode(targets int) (data []byte) {
	for _, cluster := range slices.SortedFunc(maps.Keys(s), func(a, b clusterHash) int { return bytes.Compare(a[:], b[:]) }) {
		data = append(data, cluster[:]...)
		for shift := 0; shift < targets; shift += 8 {
			data = append(data, byte(s[cluster]>>shift))
		}
	}
	return data
}

// notePins returns status.seenPins with the pins that the members have now, and without those that the rollout itself deletes.
// With install, that tells a pin that was deleted from one to create.
func notePins(f *facts, members []member, edits []Edit) []byte {
	if !f.spec.Install {
		return nil
	}
	seen := maps.Clone(f.seen)
	for i := range members {
		for target, p := range members[i].pins {
			// A pin that is being deleted is to be installed again, unless the rollout has claimed it and goes on.
			claimed := p.claim != nil && p.claim.UID == f.Rollout.UID && f.status.Outcome == ""
			if p.pin != nil && (p.pin.DeletionTimestamp == nil || claimed) {
				seen.add(members[i].Name, target)
			}
		}
	}
	for _, e := range edits {
		if e.After == nil {
			seen.remove(e.Before.Namespace, targetIndex(f.spec.Targets, e.Before.Name))
		}
	}
	return seen.encode(len(f.spec.Targets))
}

// noteClaims returns status.claimedPins with the pins that have had their turn, and without those that are given back. It
// covers only the clusters that joined after the first wave began: on the others, a pin's age shows that it was replaced.
func noteClaims(f *facts, members []member, changes []claimChange) []byte {
	claimed, began := maps.Clone(f.claimed), f.status.Waves[0].StartedAt
	for i := range members {
		if m := &members[i]; began != nil && !m.JoinedAt.Before(began.Time) {
			for _, one := range m.claimed {
				claimed.add(m.Name, targetIndex(f.spec.Targets, one.addOn))
			}
		}
	}
	for _, c := range changes {
		if c.event == giveBack {
			claimed.remove(c.pin.Namespace, targetIndex(f.spec.Targets, c.addOn))
		}
	}
	return claimed.encode(len(f.spec.Targets))
}

// NoteCreated returns a rollout's status.seenPins with some pins that it has just created.
// Store that at once: such a pin may be deleted again before any decision sees it.
func NoteCreated(rollout *v1alpha1.AddOnRollout, created []*v1alpha1.AddOnPin) []byte {
	seen := decodePinSet(rollout.Status.SeenPins, len(rollout.Spec.Targets))
	for _, pin := range created {
		seen.add(pin.Namespace, targetIndex(rollout.Spec.Targets, pin.Name))
	}
	return seen.encode(len(rollout.Spec.Targets))
}
