package compat

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/revision"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// opensRevisions reads a ControllerRevision, and then the ManagedCluster to render it for.
func (s server) opensRevisions(t *testing.T, path string) {
	examples := objectsIn(t, read(t, path))
	var (
		stored  appsv1.ControllerRevision
		cluster clusterv1.ManagedCluster
		owner   struct{ UID types.UID }
	)
	must(t, json.Unmarshal(jsonOf(t, examples[0]), &stored))
	must(t, json.Unmarshal(jsonOf(t, examples[1]), &cluster))
	must(t, json.Unmarshal(stored.Data.Raw, &owner))
	s.store(t, examples[0])

	sources, err := revision.NewStore(s.Client, s.Client, stored.Namespace).Sources(t.Context(), owner.UID)
	if err != nil || len(sources) != 1 {
		t.Fatalf("This breaks stored data: the hub finds %d revisions in place of %s (error: %v)", len(sources), stored.Name, err)
	}
	requireWhole(t, stored.Name, stored.Data.Raw, jsonOf(t, sources[0]))

	opened, objects := profile.Compile(sources[0], field.NewPath("spec")), filepath.Join(filepath.Dir(path), "objects")
	fleet := profile.Fleet{Profiles: []profile.Profile{profile.At(exampleOf[*v1alpha1.AddOnProfile](t, objects, "addonprofiles.yaml", "", opened.Profile), opened)}}
	for _, addOn := range opened.Names() {
		pin := exampleOf[*v1alpha1.AddOnPin](t, objects, "addonpins.yaml", cluster.Name, addOn)
		given, refusal := opened.Render(addOn, &cluster)
		if refusal != nil {
			t.Fatalf("This breaks stored data: %s no longer renders: %s", stored.Name, refusal.Message)
		}
		requireWhole(t, addOn, jsonOf(t, pin.Spec.Profile), jsonOf(t, given))
		if given.Digest != pin.Spec.Offer.Digest {
			t.Errorf("This would put every cluster behind its profile: %s has the digest %s, and its pin was offered %s", addOn, given.Digest, pin.Spec.Offer.Digest)
		}
		if fleet.Removed(opened.Profile, addOn, &cluster, nil) == nil {
			t.Errorf("This would bring back deleted pins: the profile's seenPins no longer has %s on %s", addOn, cluster.Name)
		}
	}
}

// exampleOf returns one of the objects in a file.
func exampleOf[T client.Object](t *testing.T, folder, file, namespace, name string) T {
	t.Helper()
	objects := objectsIn(t, read(t, folder, file))
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetNamespace() == namespace && o.GetName() == name })
	if i < 0 {
		t.Fatalf("%s has no %s in the namespace %q", file, name, namespace)
	}
	return typed(t, objects[i]).(T)
}
