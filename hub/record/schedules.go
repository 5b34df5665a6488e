package record

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/internal/index"
)

// followSchedule adds a schedule's present generation to its record.
func (s Store) followSchedule(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	schedule, err := index.Find[v1alpha1.MaintenanceSchedule](ctx, s.Client, req.NamespacedName)
	if err != nil || schedule == nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, s.update(ctx, s.keyOf(schedule), func(kept v1alpha1.AuditRecordSpec) (v1alpha1.AuditRecordSpec, bool) {
		return audit.Of(schedule, kept, time.Now())
	})
}

// closeSchedules notes the end of each schedule that was deleted without admission seeing it, as while the hub was down.
func (s Store) closeSchedules(ctx context.Context) error {
	// The records are read first, so that a schedule that has one and is not listed has gone.
	records, err := s.list(ctx, client.InNamespace(s.Namespace))
	if err != nil {
		return err
	}
	var schedules v1alpha1.MaintenanceScheduleList
	if err := s.Live.List(ctx, &schedules); err != nil {
		return fmt.Errorf("list the schedules: %w", err)
	}
	existing := sets.New[string]()
	for i := range schedules.Items {
		existing.Insert(string(schedules.Items[i].UID))
	}
	var errs []error
	for i := range records {
		record := &records[i]
		if _, ended := endOf(record); ended || existing.Has(record.Name) || strings.HasPrefix(record.Name, prunedPrefix) {
			continue
		}
		errs = append(errs, s.update(ctx, client.ObjectKeyFromObject(record), func(kept v1alpha1.AuditRecordSpec) (v1alpha1.AuditRecordSpec, bool) {
			return audit.Deleted(kept, "", time.Now()), kept.Kind != "" && kept.Deletion == nil
		}))
	}
	return errors.Join(errs...)
}
