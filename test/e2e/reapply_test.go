package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// fluxApplier applies manifests with Flux's library, as its kustomize-controller does.
type fluxApplier struct {
	t       *testing.T
	manager *ssa.ResourceManager
}

const fluxManager = "kustomize-controller"

// fluxAs acts as a user, or as the admin for "".
func fluxAs(t *testing.T, user string) fluxApplier {
	config := rest.CopyConfig(fleet.Config(sandbox.Hub))
	config.Impersonate.UserName = user
	return fluxApplier{t, ssa.NewResourceManager(newClient(config), nil, ssa.Owner{Field: fluxManager, Group: "kustomize.toolkit.fluxcd.io"})}
}

func (f fluxApplier) objects(manifests string) []*unstructured.Unstructured {
	f.t.Helper()
	objects := objectsIn(f.t, manifests)
	f.manager.SetOwnerLabels(objects, "fleet", "flux-system")
	return objects
}

func (f fluxApplier) apply(manifests string) (*ssa.ChangeSet, error) {
	options := ssa.DefaultApplyOptions()
	options.Cleanup = ssa.ApplyCleanupOptions{
		Annotations: []string{corev1.LastAppliedConfigAnnotation},
		FieldManagers: []ssa.FieldManager{
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: fluxManager, OperationType: metav1.ManagedFieldsOperationUpdate},
		},
	}
	return f.manager.ApplyAllStaged(f.t.Context(), f.objects(manifests), options)
}

func (f fluxApplier) applies(manifests string) {
	f.t.Helper()
	_, err := f.apply(manifests)
	must(f.t, err)
}

// seesNoDrift checks that neither a diff nor an apply finds anything to do.
func (f fluxApplier) seesNoDrift(manifests string) {
	f.t.Helper()
	for _, o := range f.objects(manifests) {
		entry, live, merged, err := f.manager.Diff(f.t.Context(), o, ssa.DefaultDiffOptions())
		must(f.t, err)
		if entry.Action != ssa.UnchangedAction {
			f.t.Fatalf("%s:\nfrom %s\n  to %s", entry, asJSON(f.t, live), asJSON(f.t, merged))
		}
	}
	changes, err := f.apply(manifests)
	must(f.t, err)
	for _, entry := range changes.Entries {
		equal(f.t, "what Flux did to "+entry.Subject, entry.Action, ssa.UnchangedAction)
	}
}

func objectsIn(t *testing.T, manifests string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := ssautils.ReadObjects(strings.NewReader(manifests))
	must(t, err)
	if len(objects) == 0 {
		t.Fatal("there are no manifests")
	}
	return objects
}

// unmoved returns a check that the objects have kept their spec, their
// generation, the uninstall finalizer and Pinion's marks.
func unmoved(t *testing.T, manifests string) func() {
	t.Helper()
	read := func() (all []string) {
		t.Helper()
		for _, o := range objectsIn(t, manifests) {
			must(t, hub().Get(t.Context(), client.ObjectKeyFromObject(o), o))
			notes := o.GetAnnotations()
			all = append(all, asJSON(t, []any{
				o.GetName(), o.GetGeneration(), o.Object["spec"], slices.Contains(o.GetFinalizers(), v1alpha1.UninstallFinalizer),
				o.GetLabels()[v1alpha1.DiscoveredLabel], notes[v1alpha1.RequestedByAnnotation], notes[v1alpha1.ClaimAnnotation],
			}))
		}
		return all
	}
	before := read()
	return func() {
		t.Helper()
		equal(t, "the objects", read(), before)
	}
}

func manifestOf(kind, metadata, spec string, args ...any) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\nspec: {%s}\n", v1alpha1.GroupVersion, kind, metadata, fmt.Sprintf(spec, args...))
}

// reapplier is one way to keep objects as their files have them.
type reapplier struct {
	apply func(manifests string)
	// again applies files that have not changed, and checks that the tool saw no drift.
	again func(manifests string)
}

var reappliers = map[string]func(t *testing.T, user string) reapplier{
	"Flux": func(t *testing.T, user string) reapplier {
		flux := fluxAs(t, user)
		return reapplier{apply: flux.applies, again: flux.seesNoDrift}
	},
	"apply": func(t *testing.T, user string) reapplier {
		return reapplier{
			apply: func(manifests string) { apply(t, manifests, "--as="+user).ok() },
			again: func(manifests string) {
				run(t, manifests, "kubectl", "diff", "--as="+user, "-f", "-").ok()
				// It says "configured" of a list whose items have defaults, though nothing changes.
				apply(t, manifests, "--as="+user).ok()
			},
		}
	},
	"replace": func(t *testing.T, user string) reapplier {
		replace := func(manifests string) {
			// kubectl reads the resourceVersion first, and the hub may write a status in between.
			eventually(t, func() error {
				r := run(t, manifests, "kubectl", "replace", "--as="+user, "-f", "-")
				if strings.Contains(r.stderr, "has been modified") {
					return fmt.Errorf("%s: %s", r.line, r.stderr)
				}
				r.ok()
				return nil
			})
		}
		return reapplier{apply: replace, again: replace}
	},
}

func TestPinionsOwnWritesAreNotDrift(t *testing.T) {
	t.Parallel()
	for name, toolFor := range reappliers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReplayed(t)
			p, admin := newAddOn(t).on(steady), toolFor(t, "")
			p.push("1.0.0", p.archive("1.0.0"))
			p.publish("1.1.0")
			releases := manifestOf("AddOnRelease", "name: "+p.name, `addOn: %s, version: "1.0.0", helm: {chart: %q}`, p.name, p.source().Chart) +
				manifestOf("AddOnRelease", "name: "+r.name, `addOn: %s, version: "1.0.0", configs: [{resource: addontemplates, name: %s}]`, r.name, r.templateName(plainTemplate))
			pinAt := func(version string) string {
				return manifestOf("AddOnPin", "namespace: "+steady+", name: "+p.name,
					`desiredVersion: %q, deletionPolicy: Uninstall, waive: [WaitingForTurn], waiveFor: "*", values: {greeting: hi}, valuesFrom: [{name: %s}]`, version, p.name)
			}
			p.secret(spoke(steady), map[string]string{"values.yaml": "{}"})
			// Objects that began with kubectl give Flux's cleanup something to take over.
			apply(t, releases+pinAt("1.0.0")).ok()
			p.succeeds(v1alpha1.OperationInstall)
			digests := string(p.awaitRelease(p.name, v1alpha1.ReasonResolved).Spec.Helm.Digest + r.awaitRelease(r.name, v1alpha1.ReasonResolved).Spec.ConfigsDigest)
			equal(t, "the number of digests", strings.Count(digests, "sha256:"), 2)
			must(t, hub().Patch(t.Context(), &v1alpha1.AddOnRelease{ObjectMeta: named("", p.name)}, merge(`{"metadata": {"labels": {%q: "true"}}}`, v1alpha1.DiscoveredLabel)))
			still := unmoved(t, releases+pinAt("1.0.0"))
			admin.apply(releases + pinAt("1.0.0"))
			admin.again(releases + pinAt("1.0.0"))
			still()

			user := "applier-of-" + p.name
			must(t, hub().Create(t.Context(), &rbacv1.RoleBinding{
				ObjectMeta: named(steady, user),
				RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "pinion:tenant"},
				Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
			}))
			eventually(t, func() error {
				return fluxAs(t, user).manager.Client().Get(t.Context(), client.ObjectKeyFromObject(p.get()), &v1alpha1.AddOnPin{})
			})
			tenant := toolFor(t, user)
			tenant.apply(pinAt("1.1.0"))
			equal(t, "who asked", p.succeeds(v1alpha1.OperationUpgrade).History[0].RequestedBy, user)

			// These are a rollout's writes.
			p.edit(retry("from-a-rollout"), func(pin *v1alpha1.AddOnPin) { pin.SetClaim(&v1alpha1.Claim{Rollout: "r", To: "1.1.0"}) })
			p.await("at an end", ended)
			still, untouched := unmoved(t, releases+pinAt("1.1.0")), p.mark()
			tenant.again(pinAt("1.1.0"))
			admin.again(releases + pinAt("1.1.0"))
			still()
			untouched()

			// Flux takes over what kubectl wrote, and removes what the file lacks.
			kubectl(t, "patch", "addonpin", p.name, "-n", steady, "--type=merge", "-p", `{"spec": {"retry": "by-hand"}}`).ok()
			p.await("at an end", ended)
			still = unmoved(t, pinAt("1.1.0"))
			tenant.apply(pinAt("1.1.0"))
			tenant.again(pinAt("1.1.0"))
			still()
		})
	}
}
