package helm

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/storage"
)

// strictPasses is how often an object may wait for a webhook before those after it go first.
const strictPasses = 4

// writeQueue writes objects in their order, in as many passes as the cluster needs to take them.
type writeQueue struct {
	session *session
	pending []*unstructured.Unstructured
	passes  int
	// refusal is the first error that another pass would not cure.
	refusal error
	// stale are the workloads that were written before the new content of a ConfigMap or Secret that they read.
	stale []*unstructured.Unstructured
}

func (s *session) writeAll(objects []*unstructured.Unstructured) error {
	if _, err := s.earlierForms(); err != nil {
		return err
	}
	q := &writeQueue{session: s, pending: objects}
	if err := s.retry(q.pass); err != nil || q.refusal != nil {
		return cmp.Or(err, q.refusal)
	}
	return s.restart(q.stale)
}

// pass writes one kind after another, and leaves pending what met a transient error or was not reached.
func (q *writeQueue) pass() (transient error) {
	s := q.session
	q.passes++
	var postponed []*unstructured.Unstructured
	for len(q.pending) > 0 && q.mayGoOn(transient) {
		batch, overtaken := firstKind(q.pending), postponed
		q.pending = q.pending[len(batch):]
		for i, err := range s.writeBatch(batch) {
			switch {
			case err == nil && readsChanged(batch[i], overtaken, s.earlier):
				q.stale = append(q.stale, batch[i])
			case err == nil:
			case kubeobj.IsTransient(err) || s.ctx.Err() != nil:
				postponed, transient = append(postponed, batch[i]), cmp.Or(transient, err)
			default:
				q.refusal = cmp.Or(q.refusal, err)
			}
		}
	}
	q.pending = slices.Concat(postponed, q.pending)
	if q.givenUp() {
		return q.refusal
	}
	return transient
}

// givenUp reports whether a refusal ends the writing. A rollback goes on, to restore all that it can.
func (q *writeQueue) givenUp() bool { return q.refusal != nil && q.session.operation != rollingBack }

// mayGoOn reports whether the next kind may be written. A pod must not start before its configuration is
// there. If the configuration keeps waiting for a webhook, though, that pod may be the one that serves it.
func (q *writeQueue) mayGoOn(transient error) bool {
	return !q.givenUp() && (transient == nil || (q.passes >= strictPasses && kubeobj.IsWebhookDown(transient)))
}

// readsChanged reports whether a workload reads one of the given objects whose content differs from an earlier form.
func readsChanged(workload *unstructured.Unstructured, objects []*unstructured.Unstructured, earlier map[kubeobj.Ref][]*unstructured.Unstructured) bool {
	if workload.GetAPIVersion() != "apps/v1" {
		return false
	}
	return slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool {
		return storage.ConsumerOf(workload).Reads(kubeobj.RefOf(o)) && slices.ContainsFunc(earlier[kubeobj.IdentityOf(o)], func(form *unstructured.Unstructured) bool {
			return !sameContent(form, o)
		})
	})
}

// sameContent compares two forms of a ConfigMap or a Secret.
func sameContent(a, b *unstructured.Unstructured) bool {
	return !slices.ContainsFunc([]string{"data", "binaryData", "stringData"}, func(field string) bool {
		return !reflect.DeepEqual(a.Object[field], b.Object[field])
	})
}

// restart replaces the pods of workloads, as kubectl rollout restart does.
func (s *session) restart(workloads []*unstructured.Unstructured) error {
	patch := client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": %q}}}}}`, time.Now().Format(time.RFC3339)))
	for _, o := range workloads {
		if err := s.retry(func() error { return s.delivery.client.Patch(s.ctx, o.DeepCopy(), patch) }); err != nil {
			return fmt.Errorf("restart %s with its new configuration: %w", kubeobj.RefOf(o), err)
		}
	}
	return nil
}

// firstKind returns the leading objects that are of one kind.
func firstKind(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	if end := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() != objects[0].GetKind() }); end >= 0 {
		return objects[:end]
	}
	return objects
}

func (s *session) writeBatch(batch []*unstructured.Unstructured) []error {
	s.wroteCRDs = s.wroteCRDs || kubeobj.RefOf(batch[0]).IsCRD()
	errs := make([]error, len(batch))
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for i, o := range batch {
		group.Go(func() error {
			errs[i] = s.write(o)
			return nil
		})
	}
	_ = group.Wait() // errs has each outcome
	return errs
}

// retry repeats a write while the cluster cannot take it, as when a chart's own webhook
// is not up yet. If the step ends meanwhile, it returns the error of the last try.
func (s *session) retry(write func() error) (err error) {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	pauses := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 10 * time.Second}
	_ = pauses.DelayFunc().Until(s.ctx, true, true, func(context.Context) (bool, error) {
		err = write()
		done := err == nil || !kubeobj.IsTransient(err) || s.stopCause != nil
		if !done {
			s.step.Retrying(err)
		}
		return done, nil
	})
	return err
}
