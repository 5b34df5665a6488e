package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/waves"
)

// editPins makes a decision's edits: several clusters' at a time, and each cluster's in order until one fails.
// It reports whether any was refused though its checks had passed. The next decision leaves that cluster out.
func (r *reconciler) editPins(ctx context.Context, s waves.Snapshot, edits []waves.Edit, checks *checkCache) (bool, error) {
	var (
		refused atomic.Bool
		mu      sync.Mutex // guards made
		made    []waves.Edit
	)
	byCluster := map[string][]waves.Edit{}
	for _, e := range edits {
		cluster := e.Pin().Namespace
		byCluster[cluster] = append(byCluster[cluster], e)
	}
	err := each(slices.Collect(maps.Keys(byCluster)), func(cluster string) error {
		if err := r.confirmAgent(ctx, s, cluster); err != nil {
			return err
		}
		refusal, err := r.editCluster(ctx, byCluster[cluster], func(e waves.Edit) {
			mu.Lock()
			defer mu.Unlock()
			made = append(made, e)
		})
		if refusal != nil {
			refused.Store(true)
			checks.refuseEdit(cluster, refusal, time.Now())
		}
		return err
	})
	return refused.Load(), errors.Join(err, r.noteEdits(ctx, s.Rollout, made))
}

// confirmAgent fails if the decision relied on a renewal by a cluster's agent that is out of date.
func (r *reconciler) confirmAgent(ctx context.Context, s waves.Snapshot, name string) error {
	i, _ := slices.BinarySearchFunc(s.Clusters, name, func(c waves.Cluster, name string) int { return cmp.Compare(c.Name, name) })
	if c := &s.Clusters[i]; !c.Silent && !c.Unconfirmed {
		return r.agents.Confirm(ctx, name, c.SetBackAt)
	}
	return nil
}

// editCluster makes one cluster's edits, or says why the rules or the API server refuse them.
// It asks the rules about all of them first, so that a cluster does not get half its turn.
func (r *reconciler) editCluster(ctx context.Context, edits []waves.Edit, made func(waves.Edit)) (*policy.Refusal, error) {
	for _, e := range edits {
		if e.Asks == nil {
			continue
		}
		proposal, err := index.Proposal(ctx, r.client, e.Asks, e.Together)
		if err != nil {
			return nil, err
		}
		if _, refusal := plan.Check(proposal); refusal != nil {
			return policy.Refuse(refusal.Reason, "%s: %s", e.Asks.Name, refusal.Message), nil
		}
	}
	for _, e := range edits {
		key := client.ObjectKeyFromObject(e.Pin())
		r.pins.Writing(key)
		switch err := r.save(ctx, e); {
		case apierrors.IsInvalid(err):
			return policy.Refuse(v1alpha1.ReasonChecksFailed, "%s: %v", key.Name, err), nil
		case err != nil:
			return nil, fmt.Errorf("edit the pin %s: %w", key, err)
		case e.After != nil:
			r.pins.Wrote(e.After)
		}
		if e.Uninstalls {
			r.pins.Writing(key)
			if err := r.client.Delete(ctx, e.After.DeepCopy(), client.Preconditions{UID: &e.After.UID}); err != nil {
				return nil, fmt.Errorf("delete the pin %s: %w", key, err)
			}
		}
		made(e)
	}
	return nil, nil
}

// save writes a pin under its optimistic lock, and leaves the API server's answer in e.After.
func (r *reconciler) save(ctx context.Context, e waves.Edit) error {
	switch {
	case e.Before == nil:
		return r.client.Create(ctx, e.After)
	case e.After == nil:
		return r.client.Delete(ctx, e.Before.DeepCopy(), client.Preconditions{ResourceVersion: &e.Before.ResourceVersion})
	}
	patch, err := request.PinPatch(e.Before, e.After)
	if err != nil {
		return err
	}
	return r.client.Patch(ctx, e.After, client.RawPatch(types.JSONPatchType, patch))
}

// noteEdits records in a rollout's status the pins that it has created or uninstalled, so that none gets a second turn.
func (r *reconciler) noteEdits(ctx context.Context, rollout *v1alpha1.AddOnRollout, made []waves.Edit) error {
	if len(made) == 0 {
		return nil
	}
	// This takes no lock: the record must be kept even if someone has paused the rollout meanwhile.
	patch := client.MergeFrom(rollout.DeepCopy())
	if !waves.NoteEdits(rollout, made) {
		return nil
	}
	if err := r.client.Status().Patch(ctx, rollout, patch); err != nil {
		return fmt.Errorf("record the pins that the rollout has created or uninstalled: %w", err)
	}
	r.rollouts.Wrote(rollout)
	return nil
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
