package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/request"
)

// edit writes each cluster's pins in order of priority, under their optimistic
// locks. A cluster whose edit is refused is left out for that reason.
func (r *reconciler) edit(ctx context.Context, s snapshot, edits []edit) error {
	rollout, byCluster := s.rollout, map[string][]edit{}
	for _, e := range edits {
		key := client.ObjectKeyFromObject(cmp.Or(e.after, e.before))
		byCluster[key.Namespace], r.written[key] = append(byCluster[key.Namespace], e), ""
	}
	var mu sync.Mutex // guards r.written and r.verdicts
	return each(slices.Collect(maps.Values(byCluster)), func(edits []edit) error {
		if err := r.confirmAgent(ctx, s, cmp.Or(edits[0].after, edits[0].before).Namespace); err != nil {
			return err
		}
		slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(r.priority(ctx, a), r.priority(ctx, b)) })
		for _, e := range edits {
			key := client.ObjectKeyFromObject(cmp.Or(e.after, e.before))
			refusal, err := r.write(ctx, rollout, e)
			if refusal != nil {
				err = errors.New(refusal.Message)
			}
			mu.Lock()
			if refusal != nil {
				r.verdicts[rollout.Name].byCluster[key.Namespace] = verdict{refusal: policy.Refuse(refusal.Reason, "%s: %s", key.Name, refusal.Message)}
			} else if err == nil && e.after != nil {
				r.written[key] = e.after.ResourceVersion
			}
			mu.Unlock()
			if err != nil {
				return fmt.Errorf("edit the pin %s: %w", key, err)
			}
		}
		mu.Lock()
		defer mu.Unlock()
		// This verdict is asked for only if the claims vanish, as they do with a deleted pin.
		final, last := r.verdicts[rollout.Name].byCluster, edits[0]
		switch cluster := cmp.Or(last.after, last.before).Namespace; {
		case last.after == nil || last.after.Claim() == nil || last.after.Claim().UID != rollout.UID:
			delete(final, cluster)
		case last.after.Claim().Stage == "":
			final[cluster] = verdict{refusal: policy.Refuse(v1alpha1.ReasonSuperseded, "someone else has deleted or taken over the pin")}
		case last.before.Claim() != nil && last.before.Claim().UID == rollout.UID && last.before.Claim().Stage == "":
			delete(final, cluster) // its turn was taken back
		}
		return nil
	})
}

// confirmAgent fails if the decision relied on a renewal by a cluster's agent that is out of date.
func (r *reconciler) confirmAgent(ctx context.Context, s snapshot, name string) error {
	i, _ := slices.BinarySearchFunc(s.clusters, name, func(c cluster, name string) int { return cmp.Compare(c.name, name) })
	if c := &s.clusters[i]; !c.silent && !c.unconfirmed {
		return r.agents.Confirm(ctx, name, c.setBackAt)
	}
	return nil
}

func (r *reconciler) priority(ctx context.Context, e edit) int32 {
	pin := cmp.Or(e.after, e.before)
	offer, _ := index.ReleaseSet(ctx, r.client, pin.Name) // without it, the order of the targets stands
	return plan.Priority(offer.Release(pin.Spec.DesiredVersion))
}

// write makes an edit, unless the rules forbid it by now, though its checks had passed.
// It does admission's part too, as the webhooks do not see the hub's edits.
func (r *reconciler) write(ctx context.Context, rollout *v1alpha1.AddOnRollout, e edit) (*policy.Refusal, error) {
	if e.asks != nil {
		proposal, err := index.Proposal(ctx, r.client, e.asks, nil)
		if err != nil {
			return nil, err
		}
		if refusal := plan.AdmitOwn(proposal.Stored, e.asks, proposal.ClusterAndCatalog); refusal != nil {
			return refusal, nil
		}
	}
	err := r.save(ctx, rollout, e)
	if apierrors.IsInvalid(err) {
		return policy.Refuse(v1alpha1.ReasonChecksFailed, "%v", err), nil
	}
	return nil, err
}

func (r *reconciler) save(ctx context.Context, rollout *v1alpha1.AddOnRollout, e edit) error {
	switch {
	case e.before == nil:
		return r.client.Create(ctx, e.after)
	case e.after == nil:
		return r.client.Delete(ctx, e.before.DeepCopy(), client.Preconditions{ResourceVersion: &e.before.ResourceVersion})
	}
	if !equality.Semantic.DeepEqual(e.before.Spec, e.after.Spec) {
		metav1.SetMetaDataAnnotation(&e.after.ObjectMeta, v1alpha1.RequestedByAnnotation, v1alpha1.RolloutRequester+rollout.Name)
	}
	kind, patchFor := types.MergePatchType, versionPatch
	if !sameSettings(e.before.Spec.Target(), e.after.Spec.Target()) {
		kind, patchFor = types.JSONPatchType, request.PinPatch
	}
	patch, err := patchFor(e.before, e.after)
	if err != nil {
		return err
	}
	return r.client.Patch(ctx, e.after, client.RawPatch(kind, patch))
}

// versionPatch returns a locked merge patch of a pin's version, retry token and annotations.
func versionPatch(before, after *v1alpha1.AddOnPin) ([]byte, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string            `json:"resourceVersion"`
			Annotations     map[string]string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			DesiredVersion v1alpha1.Version `json:"desiredVersion"`
			Retry          string           `json:"retry,omitempty"`
		} `json:"spec"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = before.ResourceVersion, map[string]string{}
	for key, value := range after.Annotations {
		if before.Annotations[key] != value {
			patch.Metadata.Annotations[key] = value
		}
	}
	patch.Spec.DesiredVersion, patch.Spec.Retry = after.Spec.DesiredVersion, after.Spec.Retry
	return json.Marshal(patch)
}

// each does something to every item, several at a time, and returns the first error.
func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(writers)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
