package rollout

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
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

func decodeSeenPins(data []byte, targets int) seenPins {
	const hashSize = len(clusterHash{})
	seen := seenPins{}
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

// notePins adds the pins that the rollout's clusters have now to those that it has seen.
func (r *run) notePins() {
	if !r.rollout.Spec.Install {
		return
	}
	for i := range r.all {
		for target, p := range r.all[i].pins {
			// One that was on its way out when the rollout began is to be installed again.
			if p.pin != nil && p.pin.DeletionTimestamp == nil {
				r.seen.add(r.all[i].name, target)
			}
		}
	}
}
