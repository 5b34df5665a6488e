package helm

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/storage"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	// testLabel marks what a release's tests have made. Their names would not find it again: charts make those up.
	testLabel = v1alpha1.GroupName + "/test-of"
	// afterTestTimeout bounds reading a test's log, and clearing up. Both may come after the step's deadline.
	afterTestTimeout = 15 * time.Second
)

const noTests = "the release has verify.helmTest, and the chart renders no Pod or Job as a test. Turn its tests on in the values, or turn verify.helmTest off"

// Test runs helm test. The stored hooks have the revision's patches and rewritten images already.
func (d *Delivery) Test(ctx context.Context, step delivery.Step) (string, error) {
	s, err := d.begin(ctx, step, step.Order.Version)
	if err != nil {
		return "", err
	}
	if s.last == nil {
		return "", errors.New("someone has uninstalled the Helm release")
	}
	if !hasTests(s.last.Hooks) {
		return "", delivery.Fail(v1alpha1.ReasonTestFailed, noTests)
	}
	s.operation, s.clientSide = runningTests, !appliedServerSide(s.last)
	if s.next, err = s.decodeStored(s.last.Manifest, s.last.Hooks...); err != nil {
		return "", s.classify(err)
	}
	step.Rendered(s.next) // an earlier process may have made the revision, and only that has seen the hooks' Secrets
	latest := s.history[len(s.history)-1:]
	leftovers, err := s.removeTests(latest)
	if err == nil {
		err = step.Await(ctx, leftovers, health.Deleted)
	}
	if err != nil {
		return "", err
	}

	_, deleteByPolicy, err := action.NewReleaseTesting(s.config).Run(step.At.ReleaseName)
	err = s.classify(err)

	// The result stands whatever becomes of the clearing up, which the next test or the uninstall takes up again.
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), afterTestTimeout)
	defer cancel()
	s.releaseJobs(func(kubeobj.Ref) bool { return true })
	s.stopCause = nil
	if failed := s.retry(func() error {
		_, err := s.removeTests(latest)
		return err
	}); failed != nil {
		log.FromContext(ctx).Error(failed, "The objects of the chart's tests stay for now")
	}
	if slices.ContainsFunc(s.next, func(o *unstructured.Unstructured) bool { return isTest(o) && !lastsOneTest(o) }) {
		_ = deleteByPolicy() // after a failed test it returns that failure again
	}
	return s.testLog, err
}

// hasTests reports whether some hook is a test that can fail.
func hasTests(hooks []*releasev1.Hook) bool {
	return slices.ContainsFunc(hooks, func(hook *releasev1.Hook) bool {
		return slices.Contains(hook.Events, releasev1.HookTest) && (hook.Kind == "Pod" || hook.Kind == "Job")
	})
}

// refuseUntestable keeps a chart from being applied only to fail for lack of tests. A repair runs none.
func (s *session) refuseUntestable(output *rendered) error {
	if order := s.step.Order; order.Verification().HelmTest && !order.Repair && !hasTests(output.hooks) {
		return delivery.Fail(v1alpha1.ReasonRenderFailed, "%s. Nothing was changed", noTests)
	}
	return nil
}

func eventsOf(o *unstructured.Unstructured) []string {
	return strings.Split(o.GetAnnotations()[releasev1.HookAnnotation], ",")
}

// isTestEvent also knows the older name, test-success.
func isTestEvent(event string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(event)), string(releasev1.HookTest))
}

func isTest(o *unstructured.Unstructured) bool { return slices.ContainsFunc(eventsOf(o), isTestEvent) }

// lastsOneTest reports whether an object has no use once the tests have ended. One that another hook makes too may have.
func lastsOneTest(o *unstructured.Unstructured) bool {
	return isTest(o) && (kubeobj.RefOf(o).RunsToCompletion() || !slices.ContainsFunc(eventsOf(o), func(event string) bool { return !isTestEvent(event) }))
}

// testLabels has a digest of the release's location, which may be too long for a label.
func (s *session) testLabels() labels.Set {
	sum := sha256.Sum256([]byte(s.step.At.String()))
	return labels.Set{testLabel: hex.EncodeToString(sum[:16])}
}

// markTests labels the objects that removeTests is to find.
func (s *session) markTests(objects []*unstructured.Unstructured) error {
	for _, o := range objects {
		if s.operation == runningTests && lastsOneTest(o) {
			o.SetLabels(labels.Merge(o.GetLabels(), s.testLabels()))
		}
	}
	return nil
}

// removeTests deletes what the agent's runs of some revisions' tests have made, whatever its hook-delete-policy, and returns it.
func (s *session) removeTests(revisions history) ([]kubeobj.Ref, error) {
	places := sets.New[kubeobj.Ref]()
	for _, e := range revisions {
		revision, err := s.delivery.readRevision(e)
		if err != nil {
			return nil, err
		}
		hooks, err := s.decodeStored("", revision.Hooks...)
		if err != nil {
			return nil, err
		}
		for _, o := range hooks {
			if lastsOneTest(o) {
				places.Insert(kubeobj.Ref{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace()})
			}
		}
	}
	var made []*unstructured.Unstructured
	for place := range places {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(place.GVK().GroupVersion().WithKind(place.Kind + "List"))
		err := s.delivery.client.List(s.ctx, &list, client.InNamespace(place.Namespace), client.MatchingLabels(s.testLabels()))
		if err != nil && !storage.Unconvertible(place, err) {
			return nil, fmt.Errorf("look for the objects of the chart's tests: %w", err)
		}
		for i := range list.Items {
			// A later revision may have taken the object into its templates.
			if o := &list.Items[i]; lastsOneTest(o) && ownerOf(o).ReleaseName == "" {
				made = append(made, o)
			}
		}
	}
	return s.remove(made)
}
