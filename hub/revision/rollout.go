package revision

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// OfRollout returns the revision that a rollout brings, or says why there is none. For a new rollout
// it reads the API server, so that an edit of the profile or of a Secret just before it is never missed.
func (s *Store) OfRollout(ctx context.Context, rollout *v1alpha1.AddOnRollout) (_ *profile.Revision, problem string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name, number, noted := rollout.Spec.Profile, rollout.ProfileRevision(), rollout.Status.Profile
	p, err := index.Find[v1alpha1.AddOnProfile](ctx, s.client, client.ObjectKey{Name: name})
	if noted == nil || p == nil || p.UID != noted.UID {
		p, err = index.Find[v1alpha1.AddOnProfile](ctx, s.live, client.ObjectKey{Name: name})
	}

	var (
		revision *profile.Revision
		refusal  *policy.Refusal
	)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("read the profile %s: %w", name, err)
	case rollout.Spec.Draft != nil:
		revision, refusal, err = s.draft(ctx, rollout, p)
	case p == nil && noted == nil:
		return nil, fmt.Sprintf("there is no AddOnProfile %s: create it, or abort", name), nil
	case p == nil || (noted != nil && noted.UID != p.UID):
		return nil, fmt.Sprintf("the AddOnProfile %s has been deleted: abort", name), nil
	case number == 0:
		var history History
		history, refusal, err = s.update(ctx, p)
		revision = history.Latest()
	default:
		revision, err = s.find(ctx, p.UID, number)
	}

	switch refusal = cmp.Or(refusal, revision.Problem()); {
	case err != nil:
		return nil, "", err
	case refusal != nil:
		return nil, fmt.Sprintf("the profile %s cannot be used: %s", name, refusal.Message), nil
	case revision == nil:
		return nil, fmt.Sprintf("the hub has no revision %d of the profile %s: abort, and roll out its present one", number, name), nil
	default:
		return revision, "", nil
	}
}

func (s *Store) find(ctx context.Context, uid types.UID, number int64) (*profile.Revision, error) {
	history, err := s.history(ctx, s.client, uid)
	if err == nil && history.Find(number) == nil {
		history, err = s.history(ctx, s.live, uid)
	}
	return history.Find(number), err
}

// draft returns a dry run's draft as the next revision of a profile, which may be nil.
func (s *Store) draft(ctx context.Context, rollout *v1alpha1.AddOnRollout, p *v1alpha1.AddOnProfile) (*profile.Revision, *policy.Refusal, error) {
	if known, found := s.compiled[rollout.UID]; found {
		return known.Revision, nil, nil
	}
	source := profile.Source{Profile: rollout.Spec.Profile, Number: 1, ProfileContent: *rollout.Spec.Draft.DeepCopy()}
	if p != nil {
		source.UID, source.Number = p.UID, p.Status.Revision+1
	}
	secrets, refusal, err := s.copies(ctx, &source, findOrCreate)
	if err != nil || refusal != nil {
		return nil, refusal, err
	}
	source.Secrets = secrets
	return s.compile(rollout.UID, "", source), nil, nil
}
