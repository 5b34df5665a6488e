package autoupgrade

import (
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Refusals hands the API server's refusal of an automatic rollout to the writer
// of the catalog's status. The zero value is ready, and safe for concurrent use.
type Refusals struct {
	trigger requeue.Trigger

	mu      sync.Mutex // guards byAddOn
	byAddOn map[string]policy.Refusal
}

// Of returns why an add-on's next rollout could not be created, or nil.
func (r *Refusals) Of(addOn string) *policy.Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	if refusal, ok := r.byAddOn[addOn]; ok {
		return &refusal
	}
	return nil
}

// Changes queues, for one controller, each catalog whose refusal comes, changes or goes.
func (r *Refusals) Changes() source.Source { return r.trigger.Source() }

// record replaces an add-on's refusal, and with nil forgets it.
func (r *Refusals) record(addOn string, refusal *policy.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, had := r.byAddOn[addOn]
	switch {
	case refusal == nil && had:
		delete(r.byAddOn, addOn)
	case refusal == nil || *refusal == last:
		return
	case r.byAddOn == nil:
		r.byAddOn = map[string]policy.Refusal{addOn: *refusal}
	default:
		r.byAddOn[addOn] = *refusal
	}
	r.trigger.Fire(addOn)
}

// refusalOf explains a failure to create a rollout. It returns nil for one that may pass by itself.
func refusalOf(name string, err error) *policy.Refusal {
	switch {
	case apierrors.IsAlreadyExists(err):
		return policy.Refuse(v1alpha1.ReasonInvalidRollout, "the name %s is taken by another rollout: delete that one", name)
	case apierrors.IsInvalid(err), apierrors.IsForbidden(err), apierrors.IsBadRequest(err):
		return policy.Refuse(v1alpha1.ReasonInvalidRollout,
			"the rollout %s was refused: %v. Correct autoUpgrade.rollout, or the policy that refused it", name, err)
	default:
		return nil
	}
}
