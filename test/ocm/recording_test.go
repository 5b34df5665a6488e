//go:build linux

package ocm

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1alpha1 "open-cluster-management.io/api/addon/v1alpha1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/yaml"
)

var record = flag.Bool("record", false, "rewrite the recordings that the end-to-end tests replay")

const recordings = "../e2e/testdata/ocm"

// recording is a template, and the work that OCM alone makes of it.
type recording struct {
	Template *addonv1alpha1.AddOnTemplate `json:"template"`
	Work     *workv1.ManifestWork         `json:"work"`
}

// TestRecordingsAreWhatOCMWrites keeps the end-to-end tests true to OCM.
func TestRecordingsAreWhatOCMWrites(t *testing.T) {
	t.Parallel()
	s := newAddOn(t, "recorded").on(other).enable()
	for _, version := range []string{plain, withCRD, crashing} {
		configs, err := json.Marshal(s.configs(version))
		must(t, err)
		must(t, hub().Patch(t.Context(), &addonv1beta1.ManagedClusterAddOn{ObjectMeta: s.meta()}, merge(`{"spec": {"configs": %s}}`, configs)))
		work := await(t, hub(), s.cluster, s.workName(), func(work *workv1.ManifestWork) error {
			applied := meta.FindStatusCondition(work.Status.Conditions, workv1.WorkApplied)
			if !strings.Contains(work.Annotations[workv1.ManifestConfigSpecHashAnnotationKey], s.name+"-"+version) ||
				applied == nil || applied.ObservedGeneration != work.Generation || applied.Status != metav1.ConditionTrue {
				return fmt.Errorf("%s is not applied: %v", version, work.Status.Conditions)
			}
			return nil
		})
		text, err := yaml.Marshal(recording{s.template(version), repeatable(work)})
		must(t, err)
		got := "# Recorded from OCM by: go test ./test/ocm -run Recordings -record\n" + string(text)

		path := filepath.Join(recordings, version+".yaml")
		if *record {
			must(t, os.WriteFile(path, []byte(got), 0o644))
		}
		want, err := os.ReadFile(path)
		must(t, err)
		equal(t, path, got, string(want))
	}
}

// repeatable drops what differs between runs: identities, times, and what the
// klusterlet adds on its own schedule.
func repeatable(work *workv1.ManifestWork) *workv1.ManifestWork {
	work.ObjectMeta = metav1.ObjectMeta{Name: work.Name, Labels: work.Labels, Annotations: work.Annotations}
	only := func(conditions []metav1.Condition) []metav1.Condition {
		applied := *meta.FindStatusCondition(conditions, workv1.WorkApplied)
		applied.LastTransitionTime, applied.ObservedGeneration = metav1.NewTime(time.Unix(0, 0)), 0
		return []metav1.Condition{applied}
	}
	work.Status.Conditions = only(work.Status.Conditions)
	for i, manifest := range work.Status.ResourceStatus.Manifests {
		work.Status.ResourceStatus.Manifests[i] = workv1.ManifestCondition{ResourceMeta: manifest.ResourceMeta, Conditions: only(manifest.Conditions)}
	}
	return work
}
