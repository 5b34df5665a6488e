package waves

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// seenPins records which pins have existed during a rollout with install. A claim
// goes with its pin, so only this tells a pin that was deleted from one to create.
//
// It is kept in status.seenPins, and is a stored format: for each cluster, in order,
// the start of its name's SHA-256, and then a bit for each of the rollout's targets.
// With up to eight targets, 10,000 clusters take 70 kB.
type seenPins map[clusterHash]uint32

type clusterHash [6]byte

func hashCluster(name string) clusterHash {
	sum := sha256.Sum256([]byte(name))
	return clusterHash(sum[:])
}

func (s seenPins) has(cluster string, target int) bool {
	return s[hashCluster(cluster)]&(1<<target) != 0
}

func (s seenPins) add(cluster string, target int) { s[hashCluster(cluster)] |= 1 << target }

func (s seenPins) remove(cluster string, target int) { s[hashCluster(cluster)] &^= 1 << target }

func decodeSeenPins(rollout *v1alpha1.AddOnRollout) seenPins {
	const hashSize = len(clusterHash{})
	seen, data, targets := seenPins{}, rollout.Status.SeenPins, len(rollout.Spec.Targets)
	for size := hashSize + (targets+7)/8; len(data) >= size; data = data[size:] {
		for i, bits := range data[hashSize:size] {
			seen[clusterHash(data)] |= uint32(bits) << (8 * i)
		}
	}
	return seen
}

func (s seenPins) encode(targets int) (data []byte) {
	for _, cluster := range slices.SortedFunc(maps.Keys(s), func(a, b clusterHash) int { return bytes.Compare(a[:], b[:]) }) {
		data = append(data, cluster[:]...)
		for shift := 0; shift < targets; shift += 8 {
			data = append(data, byte(s[cluster]>>shift))
		}
	}
	return data
}

// notePins returns status.seenPins with the pins that the members have now, and without those that the rollout itself deletes.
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

// NoteCreated returns a rollout's status.seenPins with some pins that it has just created.
// Store that at once: such a pin may be deleted again before any decision sees it.
func NoteCreated(rollout *v1alpha1.AddOnRollout, created []*v1alpha1.AddOnPin) []byte {
	seen := decodeSeenPins(rollout)
	for _, pin := range created {
		seen.add(pin.Namespace, targetIndex(rollout.Spec.Targets, pin.Name))
	}
	return seen.encode(len(rollout.Spec.Targets))
}
