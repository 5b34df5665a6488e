package metrics

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/profile"
)

func (s *samples) addProfile(p *v1alpha1.AddOnProfile) {
	status := &p.Status
	s.add(profileInfoGauge, 1, p.Name, conditions.Get(status.Conditions, v1alpha1.ConditionReady).Reason)
	s.add(profileRevisionGauge, status.Revision, p.Name)
	for _, state := range profile.States {
		s.add(profileClustersGauge, int64(state.CountOf(status.Clusters)), p.Name, string(state))
	}
	var overlapping int64
	if meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionOverlapping) {
		overlapping = 1
	}
	s.add(profileOverlappingGauge, overlapping, p.Name)

	missing := map[wait]int64{}
	for _, note := range profile.MissingNotes(status) {
		missing[wait{reason: reasonLabel(note.Reason), until: blockerLabel(pinstate.MeaningOf(note.Reason).WaitsFor)}]++
	}
	for key, clusters := range missing {
		s.add(profileMissingGauge, clusters, p.Name, key.reason, key.until)
	}
}
