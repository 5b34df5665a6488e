package export

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// The two halves of an export. Flux tries a whole kustomization as a dry run
// before it applies any of it, so pins and profiles cannot share one with their releases.
const (
	hubFolder      = "hub"
	clustersFolder = "clusters"
	// profilesFolder is among the clusters' folders, under a name that no cluster can have.
	profilesFolder = "_profiles"
)

const (
	kustomizationFile   = "kustomization.yaml"
	kustomizationHeader = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"
	// keepOrder is needed because kustomize would sort AddOnPin before AddOnRelease.
	keepOrder = "# Pins come last: they need their releases, and must find their schedules in force.\nsortOptions:\n  order: fifo\n"
)

// fileTree is the content of files, by their slash-separated paths.
type fileTree map[string][]byte

// tree lays the objects out. The same objects always give the same bytes.
func (v Inventory) tree() (fileTree, error) {
	files := fileTree{}
	var errs []error
	// add writes an object, and returns its path within the kustomization at base.
	add := func(base, folder string, o *unstructured.Unstructured) string {
		name := path.Join(folder, fileNameFor(o.GetName()))
		text, err := yamlfile.Render(withoutMachineFields(o))
		if err != nil {
			errs = append(errs, fmt.Errorf("writing %s %s: %w", o.GetKind(), o.GetName(), err))
		}
		files[path.Join(base, name)] = text
		return name
	}
	var schedules, mirrors, releases, catalogs []string
	for _, m := range v.mirrors {
		mirrors = append(mirrors, add(hubFolder, "mirrors", m.raw))
	}
	for _, s := range v.schedules {
		schedules = append(schedules, add(hubFolder, "schedules", s.raw))
	}
	for _, r := range v.releases {
		releases = append(releases, add(hubFolder, "releases", r.raw))
	}
	for _, c := range v.catalogs {
		catalogs = append(catalogs, add(hubFolder, "catalogs", c.raw))
	}
	pins := map[string][]string{}
	for _, p := range v.pins {
		cluster := p.object.Namespace
		pins[cluster] = append(pins[cluster], add(path.Join(clustersFolder, cluster), "", p.raw))
	}
	for cluster, names := range pins {
		files.kustomize(path.Join(clustersFolder, cluster), "", names)
	}
	var profiles []string
	for _, p := range v.profiles {
		profiles = append(profiles, add(clustersFolder, profilesFolder, p.raw))
	}
	// A profile that came first could create a pin that has a file.
	files.kustomize(clustersFolder, "", slices.Collect(maps.Keys(pins)), profiles)
	// A catalog that came first would discover the releases, without their digests and settings.
	files.kustomize(hubFolder, "", schedules, mirrors, releases, catalogs)
	files.kustomize("", keepOrder, []string{hubFolder}, []string{clustersFolder})
	return files, errors.Join(errs...)
}

// kustomize adds a folder's kustomization, which lists the groups in order.
func (t fileTree) kustomize(folder, options string, groups ...[]string) {
	var list strings.Builder
	for _, group := range groups {
		for _, name := range slices.Sorted(slices.Values(group)) {
			if !yamlfile.IsPlain(name) {
				name = `"` + name + `"` // An object's name needs no escapes.
			}
			list.WriteString("\n- " + name)
		}
	}
	if list.Len() == 0 {
		list.WriteString(" []")
	}
	t[path.Join(folder, kustomizationFile)] = []byte(kustomizationHeader + options + "resources:" + list.String() + "\n")
}

// fileNameFor marks the names that it changes with "_", which no object's name has.
func fileNameFor(name string) string {
	const longest = 200 // File systems allow 255 bytes, and a name may have 253.
	if len(name) > longest || name+".yaml" == kustomizationFile {
		sum := sha256.Sum256([]byte(name))
		return fmt.Sprintf("%.*s_%x.yaml", longest, name, sum[:8])
	}
	return name + ".yaml"
}

// trackingKeys are the labels and annotations with which programs keep track of an
// object. One that ends in a slash stands for all with that prefix.
var trackingKeys = []string{
	v1alpha1.GroupName + "/", corev1.LastAppliedConfigAnnotation,
	v1alpha1.VeleroRestoreLabel, "velero.io/backup-name",
	"kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace", "kustomize.toolkit.fluxcd.io/checksum",
	"helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace", "meta.helm.sh/",
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/installation-id", "argocd.argoproj.io/instance",
	"applyset.kubernetes.io/part-of", "config.k8s.io/owning-inventory", "objectset.rio.cattle.io/",
}

// withoutMachineFields returns the part of an object that a person would write.
func withoutMachineFields(o *unstructured.Unstructured) map[string]any {
	byArgo := slices.ContainsFunc(o.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(e.Manager, "argocd-") })
	withoutTracking := func(pairs map[string]string) map[string]string {
		maps.DeleteFunc(pairs, func(key, value string) bool {
			if key == v1alpha1.NotSecretAnnotation {
				return false // It has Pinion's prefix, but a person wrote it.
			}
			prefix, _, _ := strings.Cut(key, "/")
			return slices.Contains(trackingKeys, key) || slices.Contains(trackingKeys, prefix+"/") ||
				(key == "app.kubernetes.io/managed-by" && value == "Helm") || (key == "app.kubernetes.io/instance" && byArgo)
		})
		if len(pairs) == 0 {
			return nil
		}
		return pairs
	}
	spec := maps.Clone(nested(o, "spec"))
	if o.GetKind() == "AddOnPin" {
		// A token in Git would come back after each pinion retry, and so ask for another.
		delete(spec, "retry")
		maps.DeleteFunc(spec, func(key string, value any) bool {
			return (key == "timeout" && value == "10m") || (key == "deletionPolicy" && value == string(v1alpha1.DeletionKeep))
		})
	}
	clean := unstructured.Unstructured{Object: map[string]any{"apiVersion": o.GetAPIVersion(), "kind": o.GetKind(), "spec": spec}}
	clean.SetNamespace(o.GetNamespace())
	clean.SetName(o.GetName())
	clean.SetLabels(withoutTracking(o.GetLabels()))
	clean.SetAnnotations(withoutTracking(o.GetAnnotations()))
	return clean.Object
}

// nested returns the map at a path, or nil.
func nested(o *unstructured.Unstructured, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	fields, _ := value.(map[string]any)
	return fields
}
