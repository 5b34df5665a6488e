package ocmconfig

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
)

// MaxPreviewBytes bounds an encoded [Preview], so that its order fits into etcd.
const MaxPreviewBytes = 512 << 10

// Preview is what the hub tells an agent of a step that OCM will make. It may hold secrets.
// Agents of other versions read its JSON.
type Preview struct {
	// Changed are the manifests that the klusterlet has yet to apply, and Unchanged those that it has.
	// An unchanged CRD is in neither: it is large, and no check needs it.
	Changed   []*unstructured.Unstructured `json:"changed,omitempty"`
	Unchanged []*unstructured.Unstructured `json:"unchanged,omitempty"`
	// Replaced are the works' manifests that the step changes or drops.
	Replaced []*unstructured.Unstructured `json:"replaced,omitempty"`
	// Strategies say how the klusterlet writes the objects that it does not simply update.
	Strategies []workv1.ManifestConfigOption `json:"strategies,omitempty"`
	// Secrets are the values of variables that look secret. In a manifest they may not look so any more.
	Secrets []string `json:"secrets,omitempty"`
}

// PreviewInput is what a preview is made from.
type PreviewInput struct {
	// Objects are the rendered ones.
	Objects []*unstructured.Unstructured
	// Works are the add-on's, whole.
	Works []workv1.ManifestWork
	// ManifestConfigs are those of the add-on's default template.
	ManifestConfigs []workv1.ManifestConfigOption
	// Variables are those of the AddOnDeploymentConfigs before and after the step.
	Variables []addonv1beta1.CustomizedVariable
	// ForDiff keeps the earlier form of each CRD. The checks compare with the live one instead.
	ForDiff bool
}

// Preview compares the rendered objects with the works.
func (in PreviewInput) Preview() Preview {
	var p Preview
	applied := true
	for i := range in.Works {
		applied = applied && IsApplied(&in.Works[i])
		for _, manifest := range in.Works[i].Spec.Workload.Manifests {
			if o := (&unstructured.Unstructured{}); o.UnmarshalJSON(manifest.Raw) == nil {
				p.Replaced = append(p.Replaced, o)
			}
		}
	}
	for _, o := range in.Objects {
		o = withClaimsRetained(o)
		at := slices.IndexFunc(p.Replaced, func(installed *unstructured.Unstructured) bool { return reflect.DeepEqual(installed.Object, o.Object) })
		if at < 0 || !applied {
			p.Changed = append(p.Changed, o)
			continue
		}
		p.Replaced = slices.Delete(p.Replaced, at, at+1)
		if !isCRD(o) {
			p.Unchanged = append(p.Unchanged, o)
		}
	}
	if !in.ForDiff {
		p.Replaced = slices.DeleteFunc(p.Replaced, isCRD)
	}
	for _, config := range in.ManifestConfigs {
		if config.UpdateStrategy != nil {
			p.Strategies = append(p.Strategies, workv1.ManifestConfigOption{ResourceIdentifier: config.ResourceIdentifier, UpdateStrategy: config.UpdateStrategy})
		}
	}
	p.Secrets = secretsIn(slices.Concat(p.Changed, p.Unchanged, p.Replaced), in.Variables)
	return p
}

// secretsIn returns the values of the variables that look secret, as some objects have them.
// It leaves out those that no object has, since OCM does not send them to the cluster either.
func secretsIn(objects []*unstructured.Unstructured, variables []addonv1beta1.CustomizedVariable) (secrets []string) {
	manifests, _ := json.Marshal(objects) // they were decoded from JSON
	for _, v := range variables {
		// OCM puts a value into JSON as it is, so an escape in it ends up as the character that it stands for.
		var text string
		if json.Unmarshal([]byte(`"`+v.Value+`"`), &text) != nil {
			text = v.Value
		}
		quoted, _ := json.Marshal(text) // any text can be encoded
		if len(values.Values{v.Name: text}.SecretLooking()) > 0 && bytes.Contains(manifests, quoted[1:len(quoted)-1]) {
			secrets = append(secrets, text)
		}
	}
	return secrets
}

func isCRD(o *unstructured.Unstructured) bool {
	return v1alpha1.ObjectReference{APIVersion: o.GetAPIVersion(), Kind: o.GetKind()}.IsCRD()
}

// withClaimsRetained returns an object as it is once [Protect] has seen its work.
func withClaimsRetained(o *unstructured.Unstructured) *unstructured.Unstructured {
	var work workv1.ManifestWork
	work.Spec.Workload.Manifests = make([]workv1.Manifest, 1)
	manifest := &work.Spec.Workload.Manifests[0]
	manifest.Raw, _ = o.MarshalJSON() // it was decoded from JSON
	if retained := (&unstructured.Unstructured{}); retainClaims(&work) && retained.UnmarshalJSON(manifest.Raw) == nil {
		return retained
	}
	return o
}

// StrategyOf returns how the klusterlet writes an object.
func (p Preview) StrategyOf(resource schema.GroupResource, o metav1.Object) workv1.UpdateStrategy {
	matches := func(pattern, name string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(name)
	}
	for _, config := range p.Strategies {
		id := config.ResourceIdentifier
		if id.Group == resource.Group && id.Resource == resource.Resource && matches(id.Namespace, o.GetNamespace()) && matches(id.Name, o.GetName()) {
			return *config.UpdateStrategy
		}
	}
	return workv1.UpdateStrategy{Type: workv1.UpdateStrategyTypeUpdate}
}

// Encode returns the preview as compressed JSON.
func (p Preview) Encode() ([]byte, error) {
	var data bytes.Buffer
	compressing := gzip.NewWriter(&data)
	if err := cmp.Or(json.NewEncoder(compressing).Encode(p), compressing.Close()); err != nil {
		return nil, fmt.Errorf("encode the manifests: %w", err)
	}
	return data.Bytes(), nil
}

// DecodePreview reads what [Preview.Encode] returns.
func DecodePreview(data []byte) (p Preview, err error) {
	decompressing, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(decompressing).Decode(&p)
	}
	if err != nil {
		return p, fmt.Errorf("decode the manifests: %w", err)
	}
	return p, nil
}
