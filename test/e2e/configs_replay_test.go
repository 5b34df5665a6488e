package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	addonv1alpha1 "open-cluster-management.io/api/addon/v1alpha1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

// The recorded versions. test/ocm checks the recordings against OCM itself.
const (
	plainTemplate    = "1.0.0"
	crdTemplate      = "1.1.0"
	crashingTemplate = "1.2.0" // has the CRD too
)

// recording is a template, and the work that OCM made of it.
type recording struct {
	Template addonv1alpha1.AddOnTemplate `json:"template"`
	Work     workv1.ManifestWork         `json:"work"`
}

// replayed is a template add-on on one cluster, with recordings in place of
// OCM's add-on manager and klusterlet.
type replayed struct {
	pin
	// recordings are by the template's name.
	recordings map[string]recording

	// paused holds the replay still while it is locked. It guards the fields below.
	paused sync.Mutex
	// applied is the work as the cluster has it, or nil.
	applied *workv1.ManifestWork
}

// newReplayed offers each recorded version. OCM's default is the plain one.
func newReplayed(t *testing.T) *replayed {
	t.Helper()
	r := &replayed{pin: newAddOn(t).on(steady), recordings: map[string]recording{}}
	for _, version := range []string{plainTemplate, crdTemplate, crashingTemplate} {
		data, err := os.ReadFile(filepath.Join("testdata", "ocm", version+".yaml"))
		must(t, err)
		var recorded recording
		must(t, yaml.UnmarshalStrict([]byte(strings.NewReplacer("recorded", r.name, "registry.example/app:", image("")).Replace(string(data))), &recorded))
		r.recordings[recorded.Template.Name] = recorded
		must(t, hub().Create(t.Context(), recorded.Template.DeepCopy()))
	}
	must(t, hub().Create(t.Context(), &addonv1beta1.ClusterManagementAddOn{ObjectMeta: named("", r.name)}))

	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			r.paused.Lock()
			defer r.paused.Unlock()
			if err := r.replay(ctx); err != nil && ctx.Err() == nil {
				t.Log("The replay will try again:", err)
			}
		}, pollInterval)
	})
	t.Cleanup(running.Wait)
	return r
}

func (r *replayed) templateName(version string) string { return r.name + "-" + version }

// releaseOf returns a release of a template that has not been created.
func (r *replayed) releaseOf(version, template string) *v1alpha1.AddOnRelease {
	release := r.release(version)
	release.Spec.Helm, release.Spec.Configs = nil, []v1alpha1.ConfigReference{ocmconfig.Reference(v1alpha1.ConfigTemplate, "", template)}
	return release
}

func (r *replayed) offered() *replayed {
	r.t.Helper()
	for _, version := range []string{plainTemplate, crdTemplate, crashingTemplate} {
		must(r.t, hub().Create(r.t.Context(), r.releaseOf(version, r.templateName(version))))
	}
	return r
}

// enable creates the ManagedClusterAddOn as OCM does, with no configs.
func (r *replayed) enable() *addonv1beta1.ManagedClusterAddOn {
	r.t.Helper()
	addOn := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: named(r.cluster, r.name)}
	must(r.t, hub().Create(r.t.Context(), addOn))
	return addOn
}

func templatesOf(addOn *addonv1beta1.ManagedClusterAddOn) (names []string) {
	for _, config := range addOn.Spec.Configs {
		names = append(names, config.Name)
	}
	return names
}

// names checks the template that the ManagedClusterAddOn names.
func (r *replayed) names(version string) {
	r.t.Helper()
	equal(r.t, "the configs", templatesOf(get[addonv1beta1.ManagedClusterAddOn](r.t, hub(), r.cluster, r.name)), []string{r.templateName(version)})
}

// replay brings the work in line with the ManagedClusterAddOn, and the cluster with the work.
func (r *replayed) replay(ctx context.Context) error {
	var addOn addonv1beta1.ManagedClusterAddOn
	if err := hub().Get(ctx, client.ObjectKey{Namespace: r.cluster, Name: r.name}, &addOn); client.IgnoreNotFound(err) != nil {
		return err
	} else if err != nil {
		return r.remove(ctx)
	}
	recorded := r.recordings[append(templatesOf(&addOn), r.templateName(plainTemplate))[0]]
	want := recorded.Work.DeepCopy()
	work := &workv1.ManifestWork{ObjectMeta: named(r.cluster, want.Name)}
	if _, err := controllerutil.CreateOrUpdate(ctx, hub(), work, func() error {
		// Like OCM, it writes the whole spec, and so drops Pinion's deleteOption.
		if key := workv1.ManifestConfigSpecHashAnnotationKey; work.Annotations[key] != want.Annotations[key] {
			work.Labels, work.Annotations, work.Spec = want.Labels, want.Annotations, want.Spec
		}
		return nil
	}); err != nil || (r.applied != nil && r.applied.Generation == work.Generation) {
		return err
	}

	if err := r.applyToSpoke(ctx, work); err != nil {
		return err
	}
	work.Status = want.Status
	meta.FindStatusCondition(work.Status.Conditions, workv1.WorkApplied).ObservedGeneration = work.Generation
	if err := hub().Status().Update(ctx, work); err != nil {
		return err
	}
	r.applied = work
	return nil
}

func (r *replayed) remove(ctx context.Context) error {
	if r.applied == nil {
		return nil
	}
	if err := r.applyToSpoke(ctx, &workv1.ManifestWork{}); err != nil {
		return err
	}
	if err := hub().Delete(ctx, r.applied); client.IgnoreNotFound(err) != nil {
		return err
	}
	r.applied = nil
	return nil
}

// applyToSpoke applies a work, and deletes what it lacks unless the work before it had that orphaned.
func (r *replayed) applyToSpoke(ctx context.Context, work *workv1.ManifestWork) error {
	objects, err := manifestsOf(work)
	if err != nil {
		return err
	}
	for _, o := range objects {
		if err := spoke(r.cluster).Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("work-agent")); err != nil {
			return err
		}
	}
	if r.applied == nil {
		return nil
	}
	before, err := manifestsOf(r.applied)
	if err != nil {
		return err
	}
	for _, o := range before {
		stays := slices.ContainsFunc(objects, func(n *unstructured.Unstructured) bool {
			return n.GetKind() == o.GetKind() && n.GetName() == o.GetName()
		})
		if !stays && !orphaned(r.applied, o) {
			if err := spoke(r.cluster).Delete(ctx, o); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func orphaned(work *workv1.ManifestWork, o *unstructured.Unstructured) bool {
	option := work.Spec.DeleteOption
	return option != nil && option.SelectivelyOrphan != nil && slices.ContainsFunc(work.Status.ResourceStatus.Manifests, func(m workv1.ManifestCondition) bool {
		is := m.ResourceMeta
		return is.Kind == o.GetKind() && is.Name == o.GetName() &&
			slices.Contains(option.SelectivelyOrphan.OrphaningRules, workv1.OrphaningRule{Group: is.Group, Resource: is.Resource, Namespace: is.Namespace, Name: is.Name})
	})
}

func manifestsOf(work *workv1.ManifestWork) (objects []*unstructured.Unstructured, err error) {
	for _, manifest := range work.Spec.Workload.Manifests {
		o := &unstructured.Unstructured{}
		if err := o.UnmarshalJSON(manifest.Raw); err != nil {
			return nil, fmt.Errorf("read a recorded manifest: %w", err)
		}
		objects = append(objects, o)
	}
	return objects, nil
}
