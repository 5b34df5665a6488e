package v1alpha1

// AllWaves returns a rollout's waves, of which there is at least one.
func (t *RolloutTemplate) AllWaves() []Wave {
	if len(t.Waves) == 0 {
		return []Wave{{Name: "all"}}
	}
	return t.Waves
}
