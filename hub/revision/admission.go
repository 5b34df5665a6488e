package revision

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// Sources returns a profile's revisions as the cache has them. It remembers nothing, since every replica admits and only the leader collects.
func (s *Store) Sources(ctx context.Context, uid types.UID) ([]profile.Source, error) {
	stored, err := s.stored(ctx, s.client, uid)
	sources := make([]profile.Source, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		sources[i], err = sourceIn(&stored[i])
	}
	return sources, err
}

// CheckSecret says why a profile cannot use a Secret, or returns nil.
func (s *Store) CheckSecret(ctx context.Context, ref v1alpha1.ValuesReference) (*policy.Refusal, error) {
	_, refusal, err := s.read(ctx, s.client, ref)
	if refusal != nil {
		// It may have been applied a moment before the profile.
		_, refusal, err = s.read(ctx, s.live, ref)
	}
	return refusal, err
}
