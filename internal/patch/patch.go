// Package patch changes the objects that a chart renders: first by patches, with kustomize's
// targets and semantics, and then by rewriting their images. Admission and the agent read a
// patch with the same code, so what one accepts the other can use.
//
// No error quotes an object, which may hold secrets.
package patch

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Set is all that one step changes in a chart's objects. Helm's revisions store its JSON.
type Set struct {
	Patches v1alpha1.Patches        `json:"patches,omitempty"`
	Images  []v1alpha1.ImageRewrite `json:"images,omitempty"`
}

// SetOf returns an order's patches and image rewrites.
func SetOf(order *v1alpha1.AddOnOrderSpec) Set {
	if order == nil || order.Helm == nil {
		return Set{}
	}
	return Set{Patches: order.Helm.Patches, Images: order.Helm.Images}
}

// Empty reports whether the set changes nothing.
func (s Set) Empty() bool { return len(s.Patches)+len(s.Images) == 0 }

// JSON returns the set's stored form.
func (s Set) JSON() []byte {
	data, _ := json.Marshal(s) // it has only strings
	return data
}

// Hash stands for the set in the agent's record. That of an empty set is empty.
func (s Set) Hash() string {
	if s.Empty() {
		return ""
	}
	sum := sha256.Sum256(s.JSON())
	return hex.EncodeToString(sum[:])
}

// Check returns what is wrong with a list of patches, whatever chart they are for.
func Check(patches v1alpha1.Patches, path *field.Path) (errs field.ErrorList) {
	for i, written := range patches {
		errs = append(errs, CheckOne(written, path.Index(i))...)
	}
	return errs
}

// CheckOne is Check for one patch. A fault of its text comes last.
func CheckOne(written v1alpha1.Patch, path *field.Path) field.ErrorList {
	_, errs := parse(written, path)
	return errs
}

// Content returns a patch as a JSON value, or nil if it cannot be read as one.
func Content(written v1alpha1.Patch) any {
	content, _ := decode(written.Patch)
	return content
}

func invalid(path *field.Path, format string, args ...any) field.ErrorList {
	return field.ErrorList{field.Invalid(path, field.OmitValueType{}, fmt.Sprintf(format, args...))}
}

// Outcome is what one patch has come to, over all the objects so far.
type Outcome struct {
	// Name gives the patch's place in the set and its target, as in "patch 2 (kind Deployment, name web)".
	Name string
	// Matched is true once it has selected an object.
	Matched bool
	// Err says why it could not be applied to the first such object, or be read at all. It is nil otherwise.
	Err error
}

// Patcher applies a set to the objects of one rendering, one at a time.
type Patcher struct {
	// patches has nil for one that cannot be read.
	patches  []*parsed
	outcomes []Outcome
	images   []v1alpha1.ImageRewrite
}

// NewPatcher returns a Patcher that has seen no object yet.
func NewPatcher(set Set) *Patcher {
	p := &Patcher{images: set.Images}
	for i, written := range set.Patches {
		read, errs := parse(written, nil)
		outcome := Outcome{Name: nameOf(i, read)}
		if len(errs) > 0 {
			outcome.Err = errs.ToAggregate()
		}
		p.patches, p.outcomes = append(p.patches, read), append(p.outcomes, outcome)
	}
	return p
}

func nameOf(index int, p *parsed) string {
	if p == nil {
		return fmt.Sprintf("patch %d", index+1)
	}
	return fmt.Sprintf("patch %d (%s)", index+1, p.target.description)
}

// Idle reports whether the Patcher has nothing to apply.
func (p *Patcher) Idle() bool { return len(p.patches)+len(p.images) == 0 }

// Outcomes returns one outcome for each patch, in their order.
func (p *Patcher) Outcomes() []Outcome { return p.outcomes }

// Apply returns an object as the set leaves it, or nil if a patch deletes it. It does not change o, and returns o itself
// if the set does not either. namespace is the one that the object would have on the cluster. A patch that cannot be
// applied is left out, and its outcome says so.
func (p *Patcher) Apply(o *unstructured.Unstructured, namespace string) *unstructured.Unstructured {
	result := o
	for i, patch := range p.patches {
		// As in kustomize, an object that an earlier patch has renamed answers to both names.
		if patch == nil || !patch.target.selects(result, []string{o.GetName(), result.GetName()}, []string{namespace, movedTo(o, result, namespace)}) {
			continue
		}
		outcome := &p.outcomes[i]
		outcome.Matched = true
		switch patched, err := patch.applyTo(result); {
		case err != nil && outcome.Err == nil:
			outcome.Err = fmt.Errorf("in %s %s, %w", o.GetKind(), o.GetName(), err)
		case err != nil:
		case patched == nil:
			return nil
		default:
			result = patched
		}
	}
	if len(p.images) > 0 {
		result = result.DeepCopy()
		rewriteImages(result.Object, p.images)
	}
	if reflect.DeepEqual(result.Object, o.Object) {
		return o
	}
	return result
}

// SameResult reports whether two sets leave some objects alike, each in the namespace that it names.
// A set with a patch that cannot be applied has no result.
func SameResult(a, b Set, objects []*unstructured.Unstructured) bool {
	one, other := NewPatcher(a), NewPatcher(b)
	for _, o := range objects {
		if !reflect.DeepEqual(one.Apply(o, o.GetNamespace()), other.Apply(o, o.GetNamespace())) {
			return false
		}
	}
	return !slices.ContainsFunc(slices.Concat(one.outcomes, other.outcomes), func(o Outcome) bool { return o.Err != nil })
}

// movedTo returns an object's namespace after some patches.
func movedTo(before, after *unstructured.Unstructured, namespace string) string {
	if after.GetNamespace() != before.GetNamespace() {
		return after.GetNamespace()
	}
	return namespace
}

var errMisfit = errors.New("its shape does not fit the object's, as when one has a list and the other a mapping, or an item lacks its name")

// applyTo returns a patched copy of an object, or nil if the patch deletes it.
func (p *parsed) applyTo(o *unstructured.Unstructured) (patched *unstructured.Unstructured, err error) {
	// Both libraries index into what they are given, and a person's patch must not end the agent.
	defer func() {
		if recover() != nil {
			patched, err = nil, errMisfit
		}
	}()
	if p.merge != nil {
		return mergeInto(o, p.merge)
	}
	return runOperations(o, p.operations)
}
