// Package revision keeps the revisions of profiles, as ControllerRevisions in the hub's own
// namespace, and immutable copies of the Secrets that they name.
//
// A revision is made only from what the API server itself has, so a stale cache never brings back earlier content.
package revision

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// profileLabel holds the UID of a revision's profile. No owner reference does, since
// the hub collects revisions itself, together with the copies that they name.
const profileLabel = v1alpha1.GroupName + "/profile-uid"

// Cache says which ControllerRevisions the hub caches.
func Cache(namespace string) cache.ByObject {
	return cache.ByObject{Namespaces: map[string]cache.Config{namespace: {}}}
}

// Store makes and finds revisions. It is safe for concurrent use.
type Store struct {
	client    client.Client
	live      client.Reader
	namespace string

	mu sync.Mutex // guards the rest, and is held while a revision or a copy is made or deleted
	// compiled has an entry for each ControllerRevision, profile and dry run's draft that has been asked for.
	compiled map[types.UID]compiled
	// unusedSince has the copies that nothing has named since a time.
	unusedSince map[string]time.Time
}

// compiled is a revision, and the state of the object that it was compiled from.
type compiled struct {
	*profile.Revision
	state string
}

// NewStore returns the store in a namespace. The client's cache must have [Cache] and [SecretCache].
func NewStore(c client.Client, live client.Reader, namespace string) *Store {
	return &Store{client: c, live: live, namespace: namespace, compiled: map[types.UID]compiled{}, unusedSince: map[string]time.Time{}}
}

// History is a profile's revisions, the latest last.
type History []*profile.Revision

// Latest returns nil if there are none.
func (h History) Latest() *profile.Revision {
	if len(h) == 0 {
		return nil
	}
	return h[len(h)-1]
}

// Find returns the revision of a number, or nil.
func (h History) Find(number int64) *profile.Revision {
	if i := slices.IndexFunc(h, func(r *profile.Revision) bool { return r.Number == number }); i >= 0 {
		return h[i]
	}
	return nil
}

// Update returns a profile's revisions, after adding one if its content or one of its Secrets has changed.
// If that content cannot be a revision, it says why. It fails with a conflict if the profile is out of date.
func (s *Store) Update(ctx context.Context, p *v1alpha1.AddOnProfile) (History, *policy.Refusal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	history, next, problem, err := s.compare(ctx, p, findOnly)
	if next == nil {
		return history, problem, err
	}
	fresh, err := index.Find[v1alpha1.AddOnProfile](ctx, s.live, client.ObjectKeyFromObject(p))
	if err != nil {
		return nil, nil, fmt.Errorf("read the profile %s: %w", p.Name, err)
	}
	if fresh == nil || fresh.UID != p.UID || fresh.Generation != p.Generation {
		return nil, nil, apierrors.NewConflict(v1alpha1.GroupVersion.WithResource("addonprofiles").GroupResource(), p.Name, errors.New("it has changed"))
	}
	return s.update(ctx, fresh)
}

// compare returns a profile's revisions, and the next one if its content is usable and is not that of the latest.
func (s *Store) compare(ctx context.Context, p *v1alpha1.AddOnProfile, how lookup) (_ History, next *profile.Source, _ *policy.Refusal, _ error) {
	history, err := s.history(ctx, s.reader(how), p.UID)
	if problem := s.ofSpec(p).Problem(); err != nil || problem != nil {
		return history, nil, problem, err
	}
	source := profile.SourceOf(p)
	var problem *policy.Refusal
	if source.Secrets, problem, err = s.copies(ctx, &source, how); err != nil || problem != nil || sameContent(history.Latest(), &source) {
		return history, nil, problem, err
	}
	if latest := history.Latest(); latest != nil {
		source.Number = max(source.Number, latest.Number)
	}
	source.Number++
	return history, &source, nil, nil
}

// update is Update for a profile that has just been read from the API server.
func (s *Store) update(ctx context.Context, p *v1alpha1.AddOnProfile) (History, *policy.Refusal, error) {
	history, next, problem, err := s.compare(ctx, p, findOrCreate)
	if next == nil {
		return history, problem, err
	}
	data, err := json.Marshal(next)
	if err != nil {
		return nil, nil, err
	}
	stored := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: fmt.Sprintf("%s-%d-%.5s", p.Name, next.Number, p.UID), Labels: map[string]string{profileLabel: string(p.UID)}},
		Revision:   next.Number, Data: runtime.RawExtension{Raw: data},
	}
	if err := s.client.Create(ctx, stored); err != nil {
		return nil, nil, fmt.Errorf("store revision %d of the profile %s: %w", next.Number, p.Name, err)
	}
	revision, err := s.decode(stored)
	return append(history, revision), nil, err
}

// sameContent reports whether a revision, which may be nil, has a source's content and Secrets.
func sameContent(revision *profile.Revision, source *profile.Source) bool {
	if revision == nil || !slices.Equal(revision.Secrets, source.Secrets) {
		return false
	}
	stored, errStored := json.Marshal(revision.ProfileContent)
	wanted, errWanted := json.Marshal(source.ProfileContent)
	return errStored == nil && errWanted == nil && bytes.Equal(stored, wanted)
}

func (s *Store) stored(ctx context.Context, reader client.Reader, uid types.UID) ([]appsv1.ControllerRevision, error) {
	var list appsv1.ControllerRevisionList
	if err := reader.List(ctx, &list, client.InNamespace(s.namespace), client.MatchingLabels{profileLabel: string(uid)}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list a profile's revisions: %w", err)
	}
	return list.Items, nil
}

func (s *Store) history(ctx context.Context, reader client.Reader, uid types.UID) (history History, _ error) {
	stored, err := s.stored(ctx, reader, uid)
	if err != nil {
		return nil, err
	}
	for i := range stored {
		revision, err := s.decode(&stored[i])
		if err != nil {
			return nil, err
		}
		history = append(history, revision)
	}
	slices.SortFunc(history, func(a, b *profile.Revision) int { return cmp.Compare(a.Number, b.Number) })
	return history, nil
}

func (s *Store) decode(stored *appsv1.ControllerRevision) (*profile.Revision, error) {
	if known, found := s.compiled[stored.UID]; found {
		return known.Revision, nil
	}
	source, err := sourceIn(stored)
	if err != nil {
		return nil, err
	}
	return s.compile(stored.UID, "", source), nil
}

func sourceIn(stored *appsv1.ControllerRevision) (source profile.Source, _ error) {
	if err := json.Unmarshal(stored.Data.Raw, &source); err != nil {
		return source, fmt.Errorf("read the ControllerRevision %s: %w", stored.Name, err)
	}
	return source, nil
}

func (s *Store) compile(uid types.UID, state string, source profile.Source) *profile.Revision {
	if known, found := s.compiled[uid]; !found || known.state != state {
		s.compiled[uid] = compiled{Revision: profile.Compile(source, field.NewPath("spec")), state: state}
	}
	return s.compiled[uid].Revision
}

// ofSpec compiles a profile as its spec and status have it.
func (s *Store) ofSpec(p *v1alpha1.AddOnProfile) *profile.Revision {
	return s.compile(p.UID, fmt.Sprint(p.Generation, " ", p.Status.Revision), profile.SourceOf(p))
}

// Of returns a profile at the revision that its spec and status give, which need not be stored.
func (s *Store) Of(p *v1alpha1.AddOnProfile) profile.Profile {
	s.mu.Lock()
	defer s.mu.Unlock()
	return profile.At(p, s.ofSpec(p))
}
