package agent

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/agent/redact"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
)

// memoOf returns what a report needs for recordFromReport to rebuild a record from it.
func memoOf(r record.Record, secrets *redact.Set) *v1alpha1.Memo {
	if r.Pin.UID == "" {
		return nil
	}
	kept := references(r.Kept, func(o kubeobj.Ref) bool { return secrets.Text(o.String()) == o.String() })
	return &v1alpha1.Memo{Pin: r.Pin, Revision: string(r.Revision), LastGood: string(r.LastGoodRevision()), Kept: kept}
}

// recordFromReport returns the record that an order's report stands for, short of the
// hashes of the last good values and patches. The report must have a memo.
func recordFromReport(order *v1alpha1.AddOnOrder, now time.Time) record.Record {
	status := order.Status.DeepCopy()
	r := record.Record{
		Pin: status.Memo.Pin, Site: order.Spec.Site(), Revision: delivery.Revision(status.Memo.Revision),
		Found: status.FoundVersion, Attempts: status.Attempts,
	}
	for _, o := range status.Memo.Kept {
		r.Kept = append(r.Kept, kubeobj.Ref(o))
	}
	r.Keep(r.Kept)
	for _, o := range status.Holders {
		r.Keep([]kubeobj.Ref{kubeobj.Ref(o)})
	}
	if status.Memo.LastGood != "" {
		r.LastGood = &record.Good{Revision: delivery.Revision(status.Memo.LastGood), Version: status.CurrentVersion}
	}
	// Only the ordered attempt can go on. The report may also show the one before it as unfinished, if it was a claim.
	for i := range r.Attempts {
		history := r.Attempts[i:]
		history[0].Troubled = false
		canResume := history.State() == attempt.Running || (history.State() == attempt.Recovering && r.LastGood != nil)
		if i == 0 && canResume && history.IsLatest(order.Spec.Attempt) {
			r.Step = &record.Step{Order: *order.Spec.DeepCopy(), Base: r.Revision}
			r.Step.Restart(budgetOf(&r), now)
		} else {
			history.Apply(attempt.Supersede(), now)
		}
	}
	return r
}

// rebuildLostRecord rebuilds a record that was lost, as with the agent's namespace, from
// what the agent last told the hub. Without it a request that has failed would
// count as new, and be tried again. If nothing is installed, the record stays empty and the request does count as new.
func (w *worker) rebuildLostRecord(ctx context.Context) error {
	order := w.order()
	if order == nil || order.Status.Memo == nil {
		return nil
	}
	r := recordFromReport(order, time.Now())
	installed, err := w.installedAt(ctx, r)
	if err != nil || installed == nil {
		return err
	}
	if good := r.LastGood; good != nil {
		goodValues, goodPatches := installed.Values, installed.Patches
		if good.Revision != installed.Revision && r.Site.Delivery == v1alpha1.DeliveryHelm {
			if goodValues, goodPatches, err = w.helm.SettingsOf(ctx, r.Site.Location, good.Revision); err != nil {
				return err
			}
		}
		good.ValuesHash, good.PatchesHash = hashOf(goodValues), goodPatches.Hash()
	}
	if r.Step != nil {
		// The hub's order lacks the values that identify the cluster.
		s := snapshot{order: &r.Step.Order, record: r, installed: installed}
		if err := w.inspectKlusterlet(ctx, &s); err != nil {
			return err
		}
		if refusal := klusterletRefused(s, time.Now()); refusal != nil {
			return errors.New(refusal.Message)
		}
	}
	r.Protect(installed.Objects)
	log.FromContext(ctx).Info("The record was lost, and is rebuilt from the last report")
	return w.state.commit(ctx, func(lost *record.Record) { *lost = r })
}
