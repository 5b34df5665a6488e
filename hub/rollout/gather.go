package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/presence"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// gather reads the snapshot, all but its outlook.
func (r *reconciler) gather(ctx context.Context, rollout *v1alpha1.AddOnRollout) (s snapshot, err error) {
	s = snapshot{rollout: rollout, earlier: sets.New[types.UID](), later: sets.New[types.UID](), offers: map[string]policy.ReleaseSet{}}
	if errs := policy.CheckRollout(&rollout.Spec); len(errs) > 0 {
		s.problem = errs.ToAggregate().Error()
	}
	if rollout.Spec.Git != nil {
		s.git = r.gitSync.Report(rollout)
	}
	var (
		fleet    clusterv1.ManagedClusterList
		rollouts v1alpha1.AddOnRolloutList
	)
	for _, list := range []client.ObjectList{&fleet, &rollouts} {
		if err := r.client.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return s, fmt.Errorf("list clusters and rollouts: %w", err)
		}
	}
	for i := range rollouts.Items {
		switch other := &rollouts.Items[i]; {
		case other.UID == rollout.UID || other.Status.State == v1alpha1.RolloutFinished:
		case cmp.Or(other.CreationTimestamp.Compare(rollout.CreationTimestamp.Time), cmp.Compare(other.UID, rollout.UID)) < 0:
			s.earlier.Insert(other.UID)
		default:
			s.later.Insert(other.UID)
		}
	}
	if s.undone, err = r.undone(ctx, rollout); err != nil {
		return s, err
	}
	for i := range fleet.Items {
		if c := &fleet.Items[i]; c.DeletionTimestamp == nil {
			agent := r.agents.Of(c.Name)
			s.clusters = append(s.clusters, cluster{
				name: c.Name, labels: c.Labels, kubernetes: c.Status.Version.Kubernetes, pins: make([]claimedPin, len(rollout.Spec.Targets)),
				silent: agent.Verdict == presence.Silent, unconfirmed: agent.Verdict == presence.Undecided, lastHeard: agent.LastSeen, setBackAt: agent.SetBackAt,
			})
		}
	}
	slices.SortFunc(s.clusters, func(a, b cluster) int { return strings.Compare(a.name, b.name) })

	for t, target := range rollout.Spec.Targets {
		pins, err := r.pins(ctx, target.AddOn)
		if err != nil {
			return s, err
		}
		for i := range s.clusters {
			if pin := pins[s.clusters[i].name]; pin != nil {
				s.clusters[i].place(t, pin)
			}
		}
		if s.automatic() {
			if s.offers[target.AddOn], err = index.ReleaseSet(ctx, r.client, target.AddOn); err != nil {
				return s, err
			}
		}
		if target.Version != v1alpha1.Recommended {
			continue
		}
		var catalog v1alpha1.AddOnCatalog
		if err := r.client.Get(ctx, client.ObjectKey{Name: target.AddOn}, &catalog); client.IgnoreNotFound(err) != nil {
			return s, fmt.Errorf("read the catalog of %s: %w", target.AddOn, err)
		}
		s.recommended = append(s.recommended, recommendations(target, catalog.Spec)...)
	}
	decided, problem, err := ReadDecisions(ctx, r.live, &rollout.Spec)
	s.decided, s.problem = decided, cmp.Or(s.problem, problem)
	return s, err
}

// undone returns the rollout that an undo names, or nil if that is gone.
func (r *reconciler) undone(ctx context.Context, undo *v1alpha1.AddOnRollout) (*v1alpha1.AddOnRollout, error) {
	if undo.Spec.Undo == "" {
		return nil, nil
	}
	// The cache has the undo, and so all that was done to rollouts before it.
	named, err := index.Find[v1alpha1.AddOnRollout](ctx, r.client, client.ObjectKey{Name: undo.Spec.Undo})
	if err != nil || named == nil || named.UID == undo.UID || !undo.Undoes(named) {
		return nil, err
	}
	return named, nil
}

// pins returns an add-on's pins by cluster, with this controller's own writes
// even if the cache lacks them: a claim that went unseen would free a slot.
func (r *reconciler) pins(ctx context.Context, addOn string) (map[string]*v1alpha1.AddOnPin, error) {
	cached, err := index.Pins(ctx, r.client, addOn)
	if err != nil {
		return nil, err
	}
	pins := make(map[string]*v1alpha1.AddOnPin, len(cached))
	for i := range cached {
		pins[cached[i].Namespace] = &cached[i]
	}
	for key, written := range r.written {
		if key.Name != addOn {
			continue
		}
		if pin := pins[key.Namespace]; pin != nil {
			if c, err := resourceversion.CompareResourceVersion(pin.ResourceVersion, written); err == nil && c >= 0 {
				delete(r.written, key)
				continue
			}
		}
		live, err := index.Find[v1alpha1.AddOnPin](ctx, r.live, key)
		switch {
		case err != nil:
			return nil, err
		case live != nil:
			r.written[key] = live.ResourceVersion
		case pins[key.Namespace] == nil:
			delete(r.written, key)
		}
		pins[key.Namespace] = live
	}
	return pins, nil
}

// recommendations returns the lines of a catalog that a target asks for.
func recommendations(target v1alpha1.RolloutTarget, catalog v1alpha1.AddOnCatalogSpec) (lines []v1alpha1.AddOnRecommendation) {
	if target.Version == v1alpha1.Recommended {
		for _, line := range catalog.Recommended {
			lines = append(lines, v1alpha1.AddOnRecommendation{AddOn: target.AddOn, Recommendation: line})
		}
	}
	return lines
}
