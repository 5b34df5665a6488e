package delivery

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/patch"
)

// HelmManager is the field manager under which charts are applied. It is the helm
// command's own, so that a release can pass between the two without leaving fields behind.
const HelmManager = "helm"

// Plan is what a step would do, and what the cluster says to that. Its objects
// have their namespaces filled in, and may hold secrets.
type Plan struct {
	At v1alpha1.Location
	// ByOCM is true if the klusterlet makes the writes. Such a plan has no location, patches or hooks.
	ByOCM bool
	// Unknown says why its manifests cannot be known, and Unusable why OCM cannot render them. The rest is then empty.
	Unknown, Unusable string
	// Upgrade is false until the add-on has once been installed whole.
	Upgrade bool
	// Intermediate is true if the step's version is only on the way to the one that the pin asks for.
	Intermediate bool
	// Patches says what each of the order's has come to. The objects below go without one that failed.
	Patches []patch.Outcome
	// Unchanged is true if the step would only note those in the installed revision. The rest is then empty.
	Unchanged bool
	// Writes are in the order in which they would be made.
	Writes []Write
	// Hooks are those that the step would run. They are not tried: they replace
	// their earlier selves, and may need what the step has done by then.
	Hooks []*unstructured.Unstructured
	// Installed are the objects of the latest revision, as it was rendered.
	Installed []*unstructured.Unstructured
	// Spared are those of them that the step drops from the release and does not delete.
	Spared []kubeobj.Ref
	// Kept is the protected data that the add-on would no longer use.
	Kept []Kept
	// Finalized are the custom resources that the step deletes, and whose operators have asked to clean up after them.
	Finalized []kubeobj.Ref
	// NothingToAdopt is true if the step must adopt, and would install a new copy.
	// Lookalikes then describes what there is elsewhere on the cluster.
	NothingToAdopt bool
	Lookalikes     []string
	// ReplacedKeys are the generated keys that the step cannot be sure to keep.
	ReplacedKeys []ReplacedKey
}

// ReplacedKey is a field of a Secret that opens a volume.
type ReplacedKey struct {
	Secret kubeobj.Ref
	Field  string
}

// Kept is an object that a step leaves on the cluster.
type Kept struct {
	kubeobj.Ref
	// Why is a clause that gives the reason. It is empty if the object's kind is never deleted.
	Why string
}

// Stays reports whether an installed object that the step drops remains on the cluster.
func (p *Plan) Stays(o kubeobj.Ref) bool { return slices.Contains(p.Spared, o) }

// Write is one object that a step would apply.
type Write struct {
	Object *unstructured.Unstructured
	// Live is the object as it is on the cluster; nil if it does not exist.
	Live *unstructured.Unstructured
	// Bundled marks a CRD that is applied first, and is no part of any revision.
	Bundled bool
	// Left marks a CRD that stays as it is, because it is newer or someone else's.
	Left bool
	// Unclaimed marks one of those that no add-on is known to have brought.
	Unclaimed bool
	// Unserved is true if the cluster does not serve the object's kind at its version.
	Unserved bool
	// Foreign is true if the object exists and the step may not take it over.
	// Owner is the other release that has it, if any. An object that has an Owner
	// and is not Foreign was only kept from that release, and the step takes it over.
	Foreign bool
	Owner   v1alpha1.Location
	// Refusal is the API server's answer to a dry run; nil if it had no objection.
	Refusal error
}

// Objects returns what the step would apply, without its hooks.
func (p *Plan) Objects() []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, 0, len(p.Writes))
	for _, w := range p.Writes {
		if !w.Left {
			objects = append(objects, w.Object)
		}
	}
	return objects
}
