package helm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sort"
	"strings"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/patch"
	"github.com/pinion-fleet/pinion/internal/version"
)

// patchesAnnotation holds a revision's patches and image rewrites, in the metadata of its stored chart.
// There they follow a rollback and end with an upgrade by hand, as their effect does. A label of
// the revision would outlast such an upgrade.
const patchesAnnotation = v1alpha1.GroupName + "/patches"

// patchesIn returns what was changed in a stored revision's objects.
func patchesIn(revision *releasev1.Release) (set patch.Set) {
	_ = json.Unmarshal([]byte(revision.Chart.Metadata.Annotations[patchesAnnotation]), &set) // most revisions have none
	return set
}

// notePatches writes a set into a chart that has been rendered, so that no template sees it.
func notePatches(chart *chartv2.Chart, set patch.Set) {
	delete(chart.Metadata.Annotations, patchesAnnotation)
	if !set.Empty() {
		chart.Metadata.Annotations = labels.Merge(chart.Metadata.Annotations, labels.Set{patchesAnnotation: string(set.JSON())})
	}
}

// patchObjects returns objects as a patcher leaves them. Those that it does not change are the same pointers.
func (s *session) patchObjects(objects []*unstructured.Unstructured, patcher *patch.Patcher) (patched []*unstructured.Unstructured, err error) {
	for _, o := range objects {
		namespace, err := s.namespaceOf(o)
		if err != nil {
			return nil, err
		}
		if o = patcher.Apply(o, namespace); o != nil {
			patched = append(patched, o)
		}
	}
	return patched, nil
}

// patchFiles patches what a chart's templates have rendered, before Helm's sorting tells hooks from the rest.
func (s *session) patchFiles(files map[string]string, patcher *patch.Patcher) error {
	if patcher.Idle() {
		return nil
	}
	if err := keepManifests(files); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		documents := releaseutil.SplitManifests(files[name])
		keys := slices.Collect(maps.Keys(documents))
		sort.Sort(releaseutil.BySplitManifestsOrder(keys))
		var file strings.Builder
		for _, key := range keys {
			text, err := s.patchDocument(documents[key], patcher)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			file.WriteString(text)
		}
		files[name] = file.String()
	}
	return nil
}

// patchDocument returns the documents that take the place of one, each after a separator. One that nothing changes stays as it is written.
func (s *session) patchDocument(document string, patcher *patch.Patcher) (string, error) {
	var objects []*unstructured.Unstructured
	// A manifest has a line break after each document, and a last value can include it.
	for o, err := range kubeobj.ObjectsIn(document + "\n") {
		if err != nil {
			return "", err
		}
		objects = append(objects, o)
	}
	patched, err := s.patchObjects(objects, patcher)
	if err != nil || slices.Equal(patched, objects) {
		return "---\n" + document, err
	}
	var text strings.Builder
	for _, o := range patched {
		data, err := yaml.Marshal(o.Object)
		if err != nil {
			return "", fmt.Errorf("encode %s: %w", kubeobj.RefOf(o), err)
		}
		// The comment also keeps that line break out of the last value.
		fmt.Fprintf(&text, "---\n%s# Patched by Pinion\n", data)
	}
	return text.String(), nil
}

// refuseFailedPatches keeps a chart from being applied without one of its patches.
func refuseFailedPatches(outcomes []patch.Outcome) error {
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			return delivery.Fail(v1alpha1.ReasonRenderFailed, "%s cannot be applied: %v. Nothing was changed: mend the patch", outcome.Name, outcome.Err)
		}
	}
	return nil
}

// hasInstalledResult reports whether a step changes only patches and image rewrites, to ones that have the same
// result as the installed ones. Both are applied to one rendering, so a chart's random values make no difference.
func (s *session) hasInstalledResult(output *rendered) (bool, error) {
	if !s.step.OnlyPatchesDiffer || s.operation != upgrading {
		return false, nil
	}
	objects, err := s.unpatchedObjects(output)
	if err != nil {
		return false, renderFailed(err)
	}
	return patch.SameResult(patchesIn(s.last), patch.SetOf(s.step.Order), objects), nil
}

// unpatchedObjects returns all that a patch could change: the objects of a rendering, with its hooks and
// crds folders, and those that only the installed revision has, as when a chart renders them for an install alone.
func (s *session) unpatchedObjects(output *rendered) ([]*unstructured.Unstructured, error) {
	manifest, hooks, err := manifestOf(output.unpatched)
	if err != nil {
		return nil, err
	}
	objects, errObjects := s.decode(manifest, hooks...)
	bundled, errBundled := s.bundledIn(output.chart)
	stored, errStored := s.decodeStored(s.last.Manifest)
	known := byIdentity(objects)
	stored = slices.DeleteFunc(stored, func(o *unstructured.Unstructured) bool { return known[kubeobj.IdentityOf(o)] != nil })
	return slices.Concat(objects, bundled, stored), cmp.Or(errObjects, errBundled, errStored)
}

// notePatchesInLast gives the installed revision the step's patches, in place of others with the same result.
// It stays the same revision, so a later rollback to it, a new pin and a rebuilt record all find the step's.
func (s *session) notePatchesInLast() error {
	// Helm's storage has no optimistic lock, and the rendering took time.
	h, err := s.delivery.history(s.ctx, s.step.At)
	if err != nil {
		return err
	}
	if !slices.Equal(h, s.history) {
		return nil // the runner finds that someone else has changed the release
	}
	notePatches(s.last.Chart, patch.SetOf(s.step.Order))
	if err := s.delivery.storage(s.step.At.Namespace).Update(s.last); err != nil {
		return s.classify(fmt.Errorf("note the patches in the Helm release %s: %w", s.step.At, err))
	}
	return nil
}

// withOtherOperation counts a patch as matched if it has an object in an install where this is an upgrade,
// or the other way round. One pin serves for both, and charts render some hooks for only one of them.
func (s *session) withOtherOperation(outcomes []patch.Outcome, archive []byte) ([]patch.Outcome, error) {
	if !slices.ContainsFunc(outcomes, func(o patch.Outcome) bool { return !o.Matched }) {
		return outcomes, nil
	}
	chart, err := loadChart(archive, s.version)
	if err != nil {
		return nil, err
	}
	other := s.release(2, true)
	if s.operation == upgrading {
		other = s.release(1, false)
	}
	patcher := patch.NewPatcher(patch.SetOf(s.step.Order))
	if _, err := s.unpack(chart, s.step.Values, patcher); err != nil {
		return nil, err
	}
	// Charts refuse an upgrade that finds nothing installed, so their own checks are passed over.
	files, _, err := s.renderFiles(chart, s.step.Values, rendering{release: other, lenient: true})
	if err == nil {
		err = s.patchFiles(files, patcher)
	}
	if err != nil && kubeobj.IsTransient(err) {
		return nil, err
	}
	for i, outcome := range patcher.Outcomes() {
		outcomes[i].Matched = outcomes[i].Matched || outcome.Matched
	}
	return outcomes, nil
}

// restoreBundled gives the objects in crds folders the patches of the revision to go back to, where a later
// revision of the same version had others. No revision holds those objects, so Helm's rollback leaves them.
func (s *session) restoreBundled(target *releasev1.Release) error {
	wanted := patchesIn(target)
	var others []patch.Set
	for _, e := range s.history {
		if e.number <= target.Version {
			continue
		}
		later, err := s.delivery.readRevision(e)
		if err != nil {
			return err
		}
		if set := patchesIn(later); set.Hash() != wanted.Hash() && version.Same(chartVersion(later), s.version) {
			others = append(others, set)
		}
	}
	if len(others) == 0 {
		return nil
	}
	// Helm stores a chart without its subcharts, so the archive is the better source. A rollback never pulls it.
	chart := target.Chart
	if whole, err := loadChart(s.delivery.charts.cached(s.step.Order), s.version); err == nil {
		chart = whole
	}
	unpatched, err := s.unpack(chart, target.Config, patch.NewPatcher(patch.Set{}))
	if err != nil {
		return err
	}
	var changed []*unstructured.Unstructured
	for _, o := range unpatched {
		under := func(set patch.Set) *unstructured.Unstructured {
			return patch.NewPatcher(set).Apply(o, o.GetNamespace())
		}
		if want := under(wanted); want != nil && slices.ContainsFunc(others, func(set patch.Set) bool { return !reflect.DeepEqual(under(set), want) }) {
			changed = append(changed, want)
		}
	}
	return s.writeBundled(changed)
}
