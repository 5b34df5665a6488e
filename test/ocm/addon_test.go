//go:build linux

package ocm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	addonv1alpha1 "open-cluster-management.io/api/addon/v1alpha1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/test/internal/ocmbed"
)

// The versions of every template add-on.
const (
	plain    = "1.0.0"
	withCRD  = "1.1.0"
	crashing = "1.2.0" // has the CRD too
)

const (
	edge  = ocmbed.JoinedByClusteradm
	other = ocmbed.JoinedByHelm
)

const workloadTemplate = `
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: AddOnTemplate
metadata: {name: NAME-VERSION}
spec:
  addonName: NAME
  agentSpec:
    workload:
      manifests:
      - {apiVersion: v1, kind: Namespace, metadata: {name: NAME}}
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {namespace: NAME, name: NAME}
        spec:
          selector: {matchLabels: {app: NAME}}
          template:
            metadata: {labels: {app: NAME}}
            spec: {containers: [{name: main, image: "registry.example/app:TAG"}]}
`

const crdTemplate = `      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: notes.NAME.example}
        spec:
          group: NAME.example
          scope: Namespaced
          names: {kind: Note, plural: notes}
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

// addOn belongs to one test. Its name is also that of its namespace and Deployment.
type addOn struct {
	t    *testing.T
	name string
}

// newAddOn gives OCM a template add-on whose default is the plain version.
func newAddOn(t *testing.T, name string) addOn {
	t.Helper()
	needOCM(t)
	a := addOn{t, name}
	for _, version := range []string{plain, withCRD, crashing} {
		must(t, hub().Create(t.Context(), a.template(version)))
	}
	must(t, hub().Create(t.Context(), &addonv1beta1.ClusterManagementAddOn{
		ObjectMeta: named("", name),
		Spec: addonv1beta1.ClusterManagementAddOnSpec{
			DefaultConfigs:  a.configs(plain),
			InstallStrategy: addonv1beta1.InstallStrategy{Type: addonv1beta1.AddonInstallStrategyManual},
		},
	}))
	return a
}

func (a addOn) template(version string) *addonv1alpha1.AddOnTemplate {
	a.t.Helper()
	text := workloadTemplate
	if version != plain {
		text += crdTemplate
	}
	var template addonv1alpha1.AddOnTemplate
	must(a.t, yaml.Unmarshal([]byte(strings.NewReplacer("NAME", a.name, "VERSION", version, "TAG", tagOf(version)).Replace(text)), &template))
	return &template
}

// tagOf gives the crashing version a tag with which the sandbox's pods crash.
func tagOf(version string) string {
	if version == crashing {
		return version + "-broken"
	}
	return version
}

func (a addOn) configs(version string) []addonv1beta1.AddOnConfig {
	return []addonv1beta1.AddOnConfig{{
		ConfigGroupResource: addonv1beta1.ConfigGroupResource{Group: addonv1beta1.GroupName, Resource: string(v1alpha1.ConfigTemplate)},
		ConfigReferent:      addonv1beta1.ConfigReferent{Name: a.name + "-" + version},
	}}
}

func (a addOn) release(version string) *v1alpha1.AddOnRelease {
	name := a.name + "-" + version
	return &v1alpha1.AddOnRelease{ObjectMeta: named("", name), Spec: v1alpha1.AddOnReleaseSpec{
		AddOn: a.name, Version: v1alpha1.Version(version),
		Configs: []v1alpha1.ConfigReference{ocmconfig.Reference(v1alpha1.ConfigTemplate, "", name)},
	}}
}

// offered creates a release of each version.
func (a addOn) offered() addOn {
	a.t.Helper()
	for _, version := range []string{plain, withCRD, crashing} {
		must(a.t, hub().Create(a.t.Context(), a.release(version)))
	}
	return a
}

func (a addOn) setDefault(version string) {
	a.t.Helper()
	configs, err := json.Marshal(a.configs(version))
	must(a.t, err)
	must(a.t, hub().Patch(a.t.Context(), &addonv1beta1.ClusterManagementAddOn{ObjectMeta: named("", a.name)}, merge(`{"spec": {"defaultConfigs": %s}}`, configs)))
}

// site is an add-on on one cluster.
type site struct {
	addOn
	cluster string
}

func (a addOn) on(cluster string) site { return site{a, cluster} }

func (s site) spoke() client.WithWatch { return fleet.Clients[s.cluster] }

func (s site) meta() metav1.ObjectMeta { return named(s.cluster, s.name) }

// enable has OCM install its default, as it would without Pinion.
func (s site) enable() site {
	s.t.Helper()
	must(s.t, hub().Create(s.t.Context(), &addonv1beta1.ManagedClusterAddOn{ObjectMeta: s.meta()}))
	return s
}

// pin creates or edits the pin.
func (s site) pin(version string) site { s.t.Helper(); return s.pinWithin(version, "10m") }

func (s site) pinWithin(version, timeout string) site {
	s.t.Helper()
	pin := &v1alpha1.AddOnPin{ObjectMeta: s.meta()}
	must(s.t, yaml.Unmarshal(fmt.Appendf(nil, "{desiredVersion: %s, timeout: %s}", version, timeout), &pin.Spec))
	err := hub().Patch(s.t.Context(), pin.DeepCopy(), merge(`{"spec": {"desiredVersion": %q, "timeout": %q}}`, version, timeout))
	if err != nil && client.IgnoreNotFound(err) == nil {
		err = hub().Create(s.t.Context(), pin)
	}
	must(s.t, err)
	return s
}

type status = v1alpha1.AddOnPinStatus

// status waits for a status that describes the pin as it is now, and that holds.
func (s site) status(holds func(status) bool) status {
	s.t.Helper()
	return await(s.t, hub(), s.cluster, s.name, func(pin *v1alpha1.AddOnPin) error {
		if pin.Current() && holds(pin.Status) {
			return nil
		}
		return fmt.Errorf("the pin on %s is %s %s %q, with the recovery %+v", s.cluster, pin.Status.State, pin.Status.Reason, pin.Status.Message, pin.Status.Recovery)
	}).Status
}

func ended(s status) bool { return s.State.Final() && !s.Recovery.Running() }

// succeeds waits for the request to succeed, and checks that this is true.
func (s site) succeeds(version string) status {
	s.t.Helper()
	got := s.status(ended)
	if got.State != v1alpha1.StateSucceeded || got.CurrentVersion != v1alpha1.Version(version) {
		s.t.Fatalf("the request ended as %s %s %q at %s, want a success at %s", got.State, got.Reason, got.Message, got.CurrentVersion, version)
	}
	must(s.t, s.notRunning(version))
	return got
}

// recovers waits for the request to fail and be rolled back, and checks that this is true.
func (s site) recovers(version string) status {
	s.t.Helper()
	got := s.status(ended)
	if got.State != v1alpha1.StateFailed || got.Recovery == nil || got.Recovery.State != v1alpha1.StateSucceeded || got.CurrentVersion != v1alpha1.Version(version) {
		s.t.Fatalf("the request ended as %s %q at %s with the recovery %+v, want a failure and a rollback to %s", got.State, got.Message, got.CurrentVersion, got.Recovery, version)
	}
	must(s.t, s.notRunning(version))
	return got
}

func (s site) pods() []corev1.Pod {
	s.t.Helper()
	var list corev1.PodList
	must(s.t, s.spoke().List(s.t.Context(), &list, client.InNamespace(s.name)))
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func imageTag(pod corev1.PodSpec) string {
	_, tag, _ := strings.Cut(pod.Containers[0].Image, ":")
	return tag
}

// notRunning returns nil if there is one pod, of the version and ready.
func (s site) notRunning(version string) error {
	s.t.Helper()
	var pods []string
	for _, pod := range s.pods() {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
		pods = append(pods, fmt.Sprint(imageTag(pod.Spec), " ready=", ready))
	}
	return differs("the pods on "+s.cluster, pods, []string{version + " ready=true"})
}

func (s site) awaitRunning(version string) site {
	s.t.Helper()
	eventually(s.t, func() error { return s.notRunning(version) })
	return s
}

// mark returns a check that the workload has been neither edited nor restarted since.
func (s site) mark() (untouched func()) {
	s.t.Helper()
	footprint := func() []string {
		s.t.Helper()
		deployment := await[appsv1.Deployment](s.t, s.spoke(), s.name, s.name, nil)
		prints := []string{fmt.Sprint(deployment.UID, " ", deployment.Generation)}
		for _, pod := range s.pods() {
			prints = append(prints, string(pod.UID))
		}
		return prints
	}
	before := footprint()
	return func() { s.t.Helper(); equal(s.t, "the workload on "+s.cluster, footprint(), before) }
}

func (s site) workName() string { return "addon-" + s.name + "-deploy-0" }

// changes returns a function that gives every state of an object from now until
// its call. It needs the object to exist then.
func changes[T any, P object[T]](t *testing.T, list client.ObjectList, namespace, name string) func() []P {
	t.Helper()
	which := []client.ListOption{client.InNamespace(namespace), client.MatchingFields{"metadata.name": name}}
	w, err := hub().Watch(t.Context(), list, which...)
	must(t, err)
	states := make(chan P, 1000)
	go func() {
		defer close(states)
		for event := range w.ResultChan() {
			if o, ok := event.Object.(P); ok && event.Type != watch.Bookmark {
				states <- o
			}
		}
	}()
	t.Cleanup(w.Stop)
	return func() (seen []P) {
		t.Helper()
		present := await[T, P](t, hub(), namespace, name, nil).GetResourceVersion()
		for o := range states {
			if seen = append(seen, o); o.GetResourceVersion() == present {
				return seen
			}
		}
		t.Fatalf("the watch on %s ended early", name)
		return nil
	}
}

// delivered returns a function that gives the versions which the work has held from now on.
func (s site) delivered() func() []string {
	s.t.Helper()
	works := changes[workv1.ManifestWork](s.t, &workv1.ManifestWorkList{}, s.cluster, s.workName())
	return func() (versions []string) {
		s.t.Helper()
		for _, work := range works() {
			for _, manifest := range work.Spec.Workload.Manifests {
				var deployment appsv1.Deployment
				if json.Unmarshal(manifest.Raw, &deployment) == nil && deployment.Kind == "Deployment" {
					versions = append(versions, imageTag(deployment.Spec.Template.Spec))
				}
			}
		}
		return slices.Compact(versions)
	}
}
