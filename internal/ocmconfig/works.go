package ocmconfig

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/contents"
)

// AddOnOf returns the add-on that a work deploys to its own cluster. It is empty
// for any other work, such as a pre-delete hook or one that is hosted for
// another cluster.
func AddOnOf(work metav1.Object) string {
	addOn := work.GetLabels()[addonv1beta1.AddonLabelKey]
	if _, hosted := work.GetLabels()[addonv1beta1.AddonNamespaceLabelKey]; hosted || !strings.HasPrefix(work.GetName(), "addon-"+addOn+"-deploy") {
		return ""
	}
	return addOn
}

// header is the part of a manifest that names its object, and says whether it deletes claims.
type header struct {
	metav1.TypeMeta
	Metadata struct {
		Namespace string `json:"namespace,omitempty"`
		Name      string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Retention appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy `json:"persistentVolumeClaimRetentionPolicy,omitzero"`
	} `json:"spec,omitzero"`
	// Images are those that the whole manifest names. Only a trimmed one has the field.
	Images []string `json:"trimmedImages,omitempty"`
}

func headerOf(manifest workv1.Manifest) header {
	var h header
	_ = json.Unmarshal(manifest.Raw, &h) // the API server has checked that it is an object
	return h
}

// imagesOf returns the images of a manifest, trimmed or not, given its header.
func imagesOf(manifest workv1.Manifest, h header) []string {
	if h.Images != nil || h.Kind == "CustomResourceDefinition" {
		return h.Images
	}
	var object map[string]any
	_ = json.Unmarshal(manifest.Raw, &object) // the API server has checked that it is an object
	return slices.Compact(slices.Sorted(slices.Values(contents.ImagesIn(object))))
}

// Contents returns the images that an add-on's works name, or nil if it has no works.
func (s State) Contents() *v1alpha1.Contents {
	if len(s.Works) == 0 {
		return nil
	}
	var images []string
	for i := range s.Works {
		for _, manifest := range s.Works[i].Spec.Workload.Manifests {
			images = append(images, imagesOf(manifest, headerOf(manifest))...)
		}
	}
	return contents.New("", images)
}

// Trim cuts each of a work's manifests down to its header, so that a fleet's
// works fit in memory. Never write a trimmed work's manifests back.
func Trim(work *workv1.ManifestWork) {
	for i, manifest := range work.Spec.Workload.Manifests {
		h := headerOf(manifest)
		h.Images = imagesOf(manifest, h)
		if raw, err := json.Marshal(h); err == nil {
			work.Spec.Workload.Manifests[i].Raw = raw
		}
	}
	work.ManagedFields, work.Spec.ManifestConfigs = nil, nil
}

// objectsOf returns what a work names. The work agent knows which kinds have no
// namespace, and a template's manifests may give them one all the same.
func objectsOf(work *workv1.ManifestWork) []v1alpha1.ObjectReference {
	var objects []v1alpha1.ObjectReference
	for _, manifest := range work.Spec.Workload.Manifests {
		h := headerOf(manifest)
		o := v1alpha1.ObjectReference{APIVersion: h.APIVersion, Kind: h.Kind, Namespace: h.Metadata.Namespace, Name: h.Metadata.Name}
		unscoped := slices.ContainsFunc(work.Status.ResourceStatus.Manifests, func(m workv1.ManifestCondition) bool {
			return m.ResourceMeta.Kind == o.Kind && m.ResourceMeta.Name == o.Name && m.ResourceMeta.Namespace == ""
		})
		if unscoped || (o.Protected() && o.Kind != "PersistentVolumeClaim") {
			o.Namespace = ""
		}
		objects = append(objects, o)
	}
	return objects
}

// Applied returns the work agent's verdict on the work as it is now, or nil.
func Applied(work *workv1.ManifestWork) *metav1.Condition {
	condition := meta.FindStatusCondition(work.Status.Conditions, workv1.WorkApplied)
	if condition == nil || condition.ObservedGeneration != work.Generation {
		return nil
	}
	return condition
}

// IsApplied reports whether the work agent has applied all of the work as it is now.
func IsApplied(work *workv1.ManifestWork) bool {
	verdict := Applied(work)
	return verdict != nil && verdict.Status == metav1.ConditionTrue
}

// refused reports whether the work agent has failed to apply one of a work's objects.
func refused(work *workv1.ManifestWork, o v1alpha1.ObjectReference) bool {
	return slices.ContainsFunc(work.Status.ResourceStatus.Manifests, func(m workv1.ManifestCondition) bool {
		return m.ResourceMeta.Kind == o.Kind && m.ResourceMeta.Name == o.Name && meta.IsStatusConditionFalse(m.Conditions, workv1.ManifestApplied)
	})
}

// WhyNotApplied returns the first manifest's error, as a work's own verdict names no cause.
func WhyNotApplied(work *workv1.ManifestWork, verdict *metav1.Condition) string {
	for _, manifest := range work.Status.ResourceStatus.Manifests {
		if c := meta.FindStatusCondition(manifest.Conditions, workv1.ManifestApplied); c != nil && c.Status == metav1.ConditionFalse {
			return fmt.Sprintf("%s %s: %s", manifest.ResourceMeta.Kind, manifest.ResourceMeta.Name, c.Message)
		}
	}
	return verdict.Message
}

// hashesOf returns the configs that a work was rendered from, by OCM's key for each.
func hashesOf(work *workv1.ManifestWork) map[string]string {
	var hashes map[string]string
	_ = json.Unmarshal([]byte(work.Annotations[workv1.ManifestConfigSpecHashAnnotationKey]), &hashes) // without them it matches no release
	return hashes
}

// referencesOf returns the configs of one kind that a work was rendered from, in order of name.
func referencesOf(work *workv1.ManifestWork, resource v1alpha1.ConfigResource) []v1alpha1.ConfigReference {
	var refs []v1alpha1.ConfigReference
	for _, key := range slices.Sorted(maps.Keys(hashesOf(work))) {
		if rest, ok := strings.CutPrefix(key, kindKey(Reference(resource, "", ""))); ok {
			namespace, name, _ := strings.Cut(rest, "/")
			refs = append(refs, Reference(resource, namespace, name))
		}
	}
	return refs
}

// renderedFrom reports whether, for each kind of config that a release names,
// a work was rendered from exactly the release's.
func renderedFrom(work *workv1.ManifestWork, release *v1alpha1.AddOnRelease) bool {
	hashes := hashesOf(work)
	keys := make([]string, len(release.Spec.Configs))
	for i, ref := range release.Spec.Configs {
		keys[i] = kindKey(ref) + ref.Namespace + "/" + ref.Name
		if hashes[keys[i]] == "" {
			return false
		}
	}
	for key := range hashes {
		sameKind := slices.ContainsFunc(release.Spec.Configs, func(ref v1alpha1.ConfigReference) bool { return strings.HasPrefix(key, kindKey(ref)) })
		if sameKind && !slices.Contains(keys, key) {
			return false
		}
	}
	return len(keys) > 0
}

func kindKey(ref v1alpha1.ConfigReference) string {
	return string(ref.Resource) + "." + ref.Group + "/"
}
