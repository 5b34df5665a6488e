package helm

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
)

// Uninstall removes the release, and what its unfinished revisions left behind.
// Helm would forget the release even if that failed, so its history goes last.
func (d *Delivery) Uninstall(ctx context.Context, step delivery.Step) error {
	s, err := d.begin(ctx, step, "")
	if err != nil || s.last == nil {
		return err
	}
	s.operation = uninstalling
	if err := s.reopenUninstall(); err != nil {
		return err
	}
	if _, err := s.removeTests(s.history); err != nil {
		return s.classify(err)
	}
	run := action.NewUninstall(s.config)
	run.DeletionPropagation, run.KeepHistory = "background", true
	if _, err := run.Run(step.At.ReleaseName); err != nil {
		return s.classify(err)
	}
	left, err := s.deleteAll(s.history, 0)
	if err != nil {
		return s.classify(err)
	}
	if err := step.Await(ctx, left, health.Deleted); err != nil {
		return err
	}
	return d.deleteRevisions(ctx, step.At, s.history)
}

// reopenUninstall lets Helm run an interrupted uninstall again, without the
// hooks that have done their work: what they need may be gone by now.
func (s *session) reopenUninstall() error {
	began := s.last.Info.Deleted
	if began.IsZero() {
		return nil
	}
	for _, hook := range s.last.Hooks {
		if hook.LastRun.Phase != releasev1.HookPhaseSucceeded || hook.LastRun.StartedAt.Before(began) {
			continue
		}
		done := releasev1.HookPostDelete
		if slices.Contains(hook.Events, releasev1.HookPreDelete) {
			done = releasev1.HookPreDelete
		}
		hook.Events = slices.DeleteFunc(hook.Events, func(e releasev1.HookEvent) bool { return e == done })
	}
	s.last.SetStatus(common.StatusFailed, "Uninstall interrupted")
	if err := s.delivery.storage(s.step.At.Namespace).Update(s.last); err != nil {
		return fmt.Errorf("resume the uninstall of the Helm release %s: %w", s.step.At, err)
	}
	return nil
}
