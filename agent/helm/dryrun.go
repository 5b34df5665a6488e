package helm

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/apply"
	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// dryRun completes a plan's write with a dry run. It fails only if the cluster gave no answer.
func (s *session) dryRun(ctx context.Context, w *delivery.Write) error {
	write, err := s.writeOf(w.Object.DeepCopy())
	w.Unserved = meta.IsNoMatchError(err)
	if w.Unserved {
		return nil
	}
	if err == nil {
		err = s.dryRunWrite(ctx, write, w)
	}
	if err != nil && !kubeobj.IsAboutObject(err) {
		return fmt.Errorf("try %s: %w", kubeobj.RefOf(w.Object), err)
	}
	w.Refusal = err
	return nil
}

func (s *session) dryRunWrite(ctx context.Context, write apply.Write, w *delivery.Write) (err error) {
	name := kubeobj.RefOf(w.Object)
	if name.Name != "" {
		if w.Live, err = write.API.Get(ctx, name.Name, metav1.GetOptions{}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if w.Live != nil {
		if !w.Bundled {
			may, err := s.mayTakeOver(w.Object, w.Live)
			if s.ownedByOtherRelease(w.Live) {
				w.Owner = ownerOf(w.Live)
			}
			w.Foreign = err == nil && !may
			if !may {
				return err
			}
		}
		if name.IsCRD() {
			var addOn string
			w.Left, addOn, err = s.leavesCRD(w.Live, w.Bundled)
			w.Unclaimed = w.Left && addOn == ""
			if w.Left || err != nil {
				return err
			}
		}
		if isEarlierRun(name, w.Live) {
			return nil // the step deletes it first
		}
	}

	if !w.Bundled {
		markOwner(write.Target, s.step.At)
	}
	if err := keepSize(write.Target, w.Live); err != nil {
		return err
	}
	write.DryRun = true
	_, err = write.Do(ctx)
	if kubeobj.IsNamespaceMissing(err) {
		return cmp.Or(s.validateElsewhere(ctx, write), err)
	}
	return err
}

// validateElsewhere tries an object whose namespace does not exist yet in one
// that always does. Only faults of the object itself count, as that
// namespace's quotas and policies are beside the point.
func (s *session) validateElsewhere(ctx context.Context, write apply.Write) error {
	write.Target.SetNamespace(metav1.NamespaceDefault)
	write, err := s.writeOf(write.Target)
	if err != nil {
		return err
	}
	_, err = write.API.Create(ctx, write.Target, metav1.CreateOptions{
		DryRun: []string{metav1.DryRunAll}, FieldManager: delivery.HelmManager, FieldValidation: metav1.FieldValidationStrict,
	})
	if kubeobj.IsMalformed(err) {
		return err
	}
	return nil
}
