// Package schedule reports in each MaintenanceSchedule's status that the hub has seen
// it, and whether it can be read. Once a status says that a schedule is in force, no
// pin is decided without it.
package schedule

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/index"
)

type reconciler struct {
	schedules *index.Schedules
	client    client.Client
}

// Setup adds the schedule controller to the manager.
func Setup(mgr manager.Manager) (*index.Schedules, error) {
	r := reconciler{schedules: index.NewSchedules(mgr.GetCache()), client: mgr.GetClient()}
	return r.schedules, builder.ControllerManagedBy(mgr).Named("schedule").For(&v1alpha1.MaintenanceSchedule{}).Complete(requeue.OnRace(r))
}

// Reconcile writes a schedule's status. Pins are decided from the same cache,
// so from then on none is ordered without regard to it.
func (r reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	schedule, err := index.Find[v1alpha1.MaintenanceSchedule](ctx, r.client, req.NamespacedName)
	if err != nil || schedule == nil {
		r.schedules.Forget(req.Name)
		return reconcile.Result{}, err
	}
	before, now := schedule.DeepCopy(), time.Now()
	write := conditions.For(&schedule.Status.Observed, schedule.Generation, now)
	if faults := r.schedules.Compile(before, now).Faults; len(faults) > 0 {
		write.Summarize(conditions.Stalled, v1alpha1.ReasonInvalidSchedule, fmt.Sprintf("%v. Its clusters do not change until this is corrected", faults.ToAggregate()))
	} else {
		write.Summarize(conditions.Ready, v1alpha1.ReasonInForce, "")
	}
	if !equality.Semantic.DeepEqual(before.Status, schedule.Status) {
		if err := r.client.Status().Update(ctx, schedule); err != nil {
			return reconcile.Result{}, fmt.Errorf("write the schedule's status: %w", err)
		}
	}
	return reconcile.Result{RequeueAfter: index.ScheduleRefresh}, nil
}
