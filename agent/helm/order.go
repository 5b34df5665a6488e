package helm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// orderlyTries is how often an object may wait for a webhook before those after it go first.
const orderlyTries = 4

// writeAll writes objects in their order, and again those that the cluster could not take.
func (s *session) writeAll(pending []*unstructured.Unstructured) error {
	if _, err := s.earlierForms(); err != nil {
		return err
	}
	var (
		tries    int
		refusals error
		// overtaken are the objects that were passed over, and early those that were written before them.
		overtaken, early []*unstructured.Unstructured
	)
	err := s.retry(func() error {
		var (
			again []*unstructured.Unstructured
			cause error
		)
		defer func() { pending = append(again, pending...) }()
		for tries++; len(pending) > 0; {
			batch := firstKind(pending)
			pending = pending[len(batch):]
			for i, err := range s.writeBatch(batch) {
				if err != nil && (passing(err) || s.ctx.Err() != nil) {
					again, cause = append(again, batch[i]), cmp.Or(cause, err)
					continue
				}
				if refusals = cmp.Or(refusals, err); len(again) > 0 && again[0].GetKind() != batch[i].GetKind() {
					overtaken, early = append(overtaken, again...), append(early, batch[i])
				}
			}
			switch {
			case refusals != nil && !s.restoring: // the way back mends all that it can
				return refusals
			case cause != nil && (tries < orderlyTries || !strings.Contains(cause.Error(), failedWebhook)):
				// A pod must not start before its configuration is there. In the end, though,
				// it may be the pod that serves the webhook.
				return cause
			}
		}
		return cause
	})
	if err = cmp.Or(err, refusals); err != nil {
		return err
	}
	return s.restartReaders(early, overtaken)
}

// restartReaders restarts the workloads that were written before a ConfigMap or a
// Secret of theirs had changed, as kubectl rollout restart does.
func (s *session) restartReaders(early, overtaken []*unstructured.Unstructured) error {
	changed := sets.New[string]()
	for _, o := range overtaken {
		forms := s.earlier[kubeobj.IdentityOf(o)]
		if kind := o.GetKind(); (kind == "ConfigMap" || kind == kubeobj.SecretKind) && slices.ContainsFunc(forms, func(form *unstructured.Unstructured) bool {
			return !reflect.DeepEqual(form.Object["data"], o.Object["data"]) || !reflect.DeepEqual(form.Object["stringData"], o.Object["stringData"])
		}) {
			changed.Insert(strconv.Quote(o.GetName()))
		}
	}
	patch := client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": %q}}}}}`, time.Now().Format(time.RFC3339)))
	for _, o := range early {
		pod, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "template", "spec")
		text, _ := json.Marshal(pod) // it was decoded from JSON
		if o.GetAPIVersion() != "apps/v1" || !slices.ContainsFunc(changed.UnsortedList(), func(name string) bool { return bytes.Contains(text, []byte(name)) }) {
			continue
		}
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

// retry repeats a write while the cluster cannot take it, as when a chart's own
// webhook is not up yet. Before each try is a safe point to stop.
func (s *session) retry(write func() error) error {
	pause := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 10 * time.Second}
	for s.ctx.Err() == nil {
		err := write()
		if err == nil || !passing(err) || s.stopped != nil {
			return err
		}
		s.step.Retrying(err)
		select {
		case <-s.ctx.Done():
			return err
		case <-time.After(pause.Step()):
		}
	}
	return context.Cause(s.ctx)
}
