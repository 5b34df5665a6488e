package v1alpha1

// AllWaves returns a rollout's waves, of which there is at least one.
func (t *RolloutTemplate) AllWaves() []Wave {
	if len(t.Waves) == 0 {
		return []Wave{{Name: "all"}}
	}
	return t.Waves
}

// SlowStart reports whether a wave has one slot, and one more for each cluster
// that has passed in the rollout. An undo goes back to what ran, and has no need to.
func (s *AddOnRolloutSpec) SlowStart(wave *Wave) bool {
	return wave.MaxConcurrency == nil && s.Undo == ""
}

// Undoes reports whether a rollout takes back another, and not one that merely had the same name.
func (r *AddOnRollout) Undoes(other *AddOnRollout) bool {
	if r.Spec.Undo == "" || r.Spec.Undo != other.Name {
		return false
	}
	if r.Status.UndoneUID == string(other.UID) {
		return true
	}
	// A restored rollout has lost the UID that its claims have.
	return (r.Status.UndoneUID == "" || Restored(other)) && !other.CreationTimestamp.After(r.CreationTimestamp.Time)
}

// Selectors returns the template's own, and those of its waves.
func (t *RolloutTemplate) Selectors() []*ClusterSelector {
	selectors := []*ClusterSelector{&t.Clusters}
	for _, wave := range t.Waves {
		selectors = append(selectors, wave.Clusters)
	}
	return selectors
}
