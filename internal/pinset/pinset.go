// Package pinset is a compact record of pins, for a status. A claim goes with its pin, so
// only such a record knows anything of a pin that was deleted.
//
// It is a stored format: for each cluster, in order, the start of its name's SHA-256, and then a bit
// for each add-on of a list that the owner keeps. With up to eight add-ons, 10,000 clusters take 70 kB.
package pinset

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
)

// Set has, for each cluster, some of up to 32 add-ons by their index.
type Set map[clusterHash]uint32

type clusterHash [6]byte

func hashCluster(name string) clusterHash {
	sum := sha256.Sum256([]byte(name))
	return clusterHash(sum[:])
}

// Has reports whether a pin is in the set.
func (s Set) Has(cluster string, addOn int) bool {
	return len(s) > 0 && s[hashCluster(cluster)]&(1<<addOn) != 0
}

// Add puts a pin in the set.
func (s Set) Add(cluster string, addOn int) { s[hashCluster(cluster)] |= 1 << addOn }

// Remove takes a pin out of the set.
func (s Set) Remove(cluster string, addOn int) {
	hash := hashCluster(cluster)
	s[hash] &^= 1 << addOn
	if s[hash] == 0 {
		delete(s, hash)
	}
}

// Decode reads what Encode has written for so many add-ons.
func Decode(data []byte, addOns int) Set {
	const hashSize = len(clusterHash{})
	set := Set{}
	for size := hashSize + (addOns+7)/8; len(data) >= size; data = data[size:] {
		for i, bits := range data[hashSize:size] {
			set[clusterHash(data)] |= uint32(bits) << (8 * i)
		}
	}
	return set
}

// Encode returns the same bytes for equal sets.
func (s Set) Encode(addOns int) (data []byte) {
	for _, cluster := range slices.SortedFunc(maps.Keys(s), func(a, b clusterHash) int { return bytes.Compare(a[:], b[:]) }) {
		data = append(data, cluster[:]...)
		for shift := 0; shift < addOns; shift += 8 {
			data = append(data, byte(s[cluster]>>shift))
		}
	}
	return data
}
