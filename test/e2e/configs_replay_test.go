package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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
// OCM's add-on manager.
type replayed struct {
	pin
	// recordings are by the template's name.
	recordings map[string]recording

	// paused holds the replay still while it is locked.
	paused sync.Mutex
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
	must(t, hub().Create(t.Context(), &addonv1beta1.ClusterManagementAddOn{
		ObjectMeta: named("", r.name),
		Spec:       addonv1beta1.ClusterManagementAddOnSpec{InstallStrategy: addonv1beta1.InstallStrategy{Type: addonv1beta1.AddonInstallStrategyManual}},
	}))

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

// add gives the work of a version more objects, as if its template had them.
func (r *replayed) add(version string, manifests ...string) {
	r.t.Helper()
	r.paused.Lock()
	defer r.paused.Unlock()
	recorded := r.recordings[r.templateName(version)]
	for _, manifest := range manifests {
		raw, err := yaml.YAMLToJSON([]byte(manifest))
		must(r.t, err)
		recorded.Work.Spec.Workload.Manifests = append(recorded.Work.Spec.Workload.Manifests, workv1.Manifest{RawExtension: runtime.RawExtension{Raw: raw}})
	}
	r.recordings[r.templateName(version)] = recorded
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
		if config.Resource == string(v1alpha1.ConfigTemplate) {
			names = append(names, config.Name)
		}
	}
	return names
}

// names checks the template that the ManagedClusterAddOn names.
func (r *replayed) names(version string) {
	r.t.Helper()
	equal(r.t, "the configs", templatesOf(get[addonv1beta1.ManagedClusterAddOn](r.t, hub(), r.cluster, r.name)), []string{r.templateName(version)})
}

// replay brings the work in line with the ManagedClusterAddOn.
func (r *replayed) replay(ctx context.Context) error {
	work := &workv1.ManifestWork{ObjectMeta: named(r.cluster, r.recordings[r.templateName(plainTemplate)].Work.Name)}
	var addOn addonv1beta1.ManagedClusterAddOn
	if err := hub().Get(ctx, client.ObjectKey{Namespace: r.cluster, Name: r.name}, &addOn); client.IgnoreNotFound(err) != nil {
		return err
	} else if err != nil {
		return client.IgnoreNotFound(hub().Delete(ctx, work))
	}
	recorded, exists := r.recordings[append(templatesOf(&addOn), r.templateName(plainTemplate))[0]]
	if !exists {
		return nil // OCM renders nothing from a template that is missing
	}
	want := recorded.Work.DeepCopy()
	_, err := controllerutil.CreateOrUpdate(ctx, hub(), work, func() error {
		// Like OCM, it writes the whole spec, and so drops Pinion's deleteOption.
		if key := workv1.ManifestConfigSpecHashAnnotationKey; work.Annotations[key] != want.Annotations[key] {
			work.Labels, work.Annotations, work.Spec = want.Labels, want.Annotations, want.Spec
		}
		return nil
	})
	return err
}

// reportsAsRecorded checks the sandbox's klusterlet against OCM's, in all that Pinion reads of a work's status.
func (r *replayed) reportsAsRecorded(version string) {
	r.t.Helper()
	read := func(status workv1.ManifestWorkStatus) map[workv1.ManifestResourceMeta]metav1.ConditionStatus {
		applied := map[workv1.ManifestResourceMeta]metav1.ConditionStatus{{}: condition(status.Conditions, workv1.WorkApplied).Status}
		for _, manifest := range status.ResourceStatus.Manifests {
			applied[manifest.ResourceMeta] = condition(manifest.Conditions, workv1.ManifestApplied).Status
		}
		return applied
	}
	recorded := r.recordings[r.templateName(version)].Work
	equal(r.t, "the work's status", read(get[workv1.ManifestWork](r.t, hub(), r.cluster, recorded.Name).Status), read(recorded.Status))
}
