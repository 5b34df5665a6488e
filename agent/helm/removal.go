package helm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/storage"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/klusterlet"
	"github.com/pinion-fleet/pinion/internal/message"
)

// namedVolumes bounds the volumes that one reason names.
const namedVolumes = 3

// removal says which of the objects that leave a release are deleted, and which stay. Every deletion
// in this package follows one, and a plan reports one.
type removal struct {
	// deletable may be deleted, once the dependences on them are cut.
	deletable   storage.LiveSet
	dependences []storage.Dependence
	// spared exist and stay.
	spared []kubeobj.Ref
	// protected are those of them that stay because Pinion protects them, and the
	// data that the deletable objects leave behind.
	protected []protection
}

// protection is why an object stays.
type protection struct {
	kubeobj.Ref
	// why completes "it stays, because". It is empty if the kind says it all.
	why string
	// opens are the volumes of a Secret.
	opens []kubeobj.Ref
}

func (r *removal) protect(p protection) {
	if !slices.ContainsFunc(r.protected, func(other protection) bool { return other.Ref == p.Ref }) {
		r.protected = append(r.protected, p)
	}
}

func (r *removal) spare(live *metav1.PartialObjectMetadata) {
	if r.deletable[live.UID] != nil {
		delete(r.deletable, live.UID)
		r.spared = append(r.spared, kubeobj.RefOf(live))
	}
}

// planRemoval decides about objects as their manifest has them, and changes nothing.
func (s *session) planRemoval(leaving []*unstructured.Unstructured) (*removal, error) {
	in, r := s.inventory(), &removal{deletable: storage.LiveSet{}}
	charted := map[kubeobj.Ref]*unstructured.Unstructured{}
	for _, o := range leaving {
		name := kubeobj.RefOf(o)
		if name.Name == "" {
			continue
		}
		live, err := s.getMetadata(name)
		if s.operation != uninstalling && storage.Unconvertible(name, err) {
			// Helm passes such an object over too.
			r.spared = append(r.spared, name)
			continue
		}
		if err != nil {
			return nil, err
		}
		if live == nil {
			continue
		}
		r.deletable[live.UID], charted[name] = live, o
		switch {
		case s.ownedByOtherRelease(live):
			r.spare(live)
		case name.Protected():
			r.spare(live)
			r.protect(protection{Ref: name})
		case !isHook(o) && (s.keptByPolicy(o, live) || s.joinsHub(name)):
			r.spare(live)
		}
	}

	keys, err := in.spareOwners(r, charted)
	if err != nil {
		return nil, err
	}
	if err := in.spareKeys(r, keys); err != nil {
		return nil, err
	}
	r.dependences = slices.DeleteFunc(r.dependences, func(d storage.Dependence) bool { return r.deletable[d.Root().UID] == nil })
	if err := in.noteLeftBehind(r, charted); err != nil {
		return nil, err
	}
	slices.SortFunc(r.protected, func(a, b protection) int { return strings.Compare(a.String(), b.String()) })
	return r, nil
}

// joinsHub reports whether the cluster needs an object to reach its hub. Deleting a Klusterlet removes the namespaces of
// its agents and of all add-ons, and the klusterlet's values leave out the Secrets that it was installed with.
func (s *session) joinsHub(o kubeobj.Ref) bool {
	return s.step.AddOn == v1alpha1.KlusterletName && (o.IsSecret() || o.GVK().GroupKind() == klusterlet.Kind.GroupKind())
}

// keptByPolicy reports whether Helm would keep an object for its resource policy. Its upgrade reads the live object. Its
// uninstall reads the manifest, and leaves an object that has any policy at all.
func (s *session) keptByPolicy(charted, live metav1.Object) bool {
	keeps := func(o metav1.Object) bool {
		return strings.EqualFold(strings.TrimSpace(o.GetAnnotations()[kube.ResourcePolicyAnno]), kube.KeepPolicy)
	}
	_, hasPolicy := charted.GetAnnotations()[kube.ResourcePolicyAnno]
	return keeps(charted) || keeps(live) || (hasPolicy && s.operation == uninstalling)
}

// spareOwners finds the dependences, and spares whatever owns storage through a
// custom resource: its operator would own a detached claim again, or delete it
// itself. It returns the Secrets that those resources name, with their storage.
func (in *inventory) spareOwners(r *removal, charted map[kubeobj.Ref]*unstructured.Unstructured) (keys map[kubeobj.Ref][]kubeobj.Ref, err error) {
	if r.dependences, err = in.Dependences(r.deletable); err != nil {
		return nil, err
	}
	keys = map[kubeobj.Ref][]kubeobj.Ref{}
	for _, d := range r.dependences {
		if !d.ThroughOperator() {
			continue
		}
		var stored []kubeobj.Ref
		switch data := kubeobj.RefOf(d.Data); data.Kind {
		case kubeobj.ClaimKind, kubeobj.VolumeKind:
			stored = append(stored, data)
		case "Namespace":
			if stored, err = in.Claims(data.Name); err != nil {
				return nil, err
			}
		}
		if len(stored) == 0 {
			continue
		}
		root := kubeobj.RefOf(d.Root())
		r.spare(d.Root())
		r.protect(protection{Ref: root, why: "deleting it would delete " + stored[0].String()})
		for _, secret := range storage.ConsumerOf(charted[root]).Secrets {
			keys[secret] = append(keys[secret], stored...)
		}
	}
	return keys, nil
}

// spareKeys spares the Secrets that open a volume.
func (in *inventory) spareKeys(r *removal, known map[kubeobj.Ref][]kubeobj.Ref) error {
	for _, live := range slices.Collect(maps.Values(r.deletable)) {
		name := kubeobj.RefOf(live)
		if !name.IsSecret() {
			continue
		}
		opens, err := in.Opens(live)
		if err != nil {
			return err
		}
		if len(opens) == 0 {
			opens = known[name]
		}
		if len(opens) > 0 {
			r.spare(live)
			r.protect(keyTo(name, opens))
		}
	}
	return nil
}

func keyTo(secret kubeobj.Ref, opens []kubeobj.Ref) protection {
	return protection{Ref: secret, why: "it may hold the key to " + message.List(kubeobj.Strings(opens), namedVolumes), opens: opens}
}

// noteLeftBehind adds the data of the deletable objects to what is protected.
func (in *inventory) noteLeftBehind(r *removal, charted map[kubeobj.Ref]*unstructured.Unstructured) error {
	for _, d := range r.dependences {
		data := kubeobj.RefOf(d.Data)
		if data.Kind != kubeobj.SecretKind {
			r.protect(protection{Ref: data, why: fmt.Sprintf("it is detached from %s, which the step deletes", kubeobj.RefOf(d.Root()))})
			continue
		}
		opens, err := in.Opens(d.Data)
		if err != nil {
			return err
		}
		r.protect(keyTo(data, opens))
	}
	for _, live := range r.deletable {
		name := kubeobj.RefOf(live)
		c := storage.ConsumerOf(charted[name])
		if len(c.Templates) == 0 {
			continue
		}
		claims, err := in.Claims(name.Namespace)
		if err != nil {
			return err
		}
		for _, claim := range claims {
			if _, its := c.OrdinalOf(claim); its {
				r.protect(protection{Ref: claim, why: fmt.Sprintf("it holds the data of %s, which the step deletes", name)})
			}
		}
	}
	return nil
}

// prepareRemoval makes it safe to delete what it returns. Everything that it
// writes comes before any deletion, so that a crash forgets nothing.
func (s *session) prepareRemoval(leaving []*unstructured.Unstructured) (storage.LiveSet, error) {
	r, err := s.planRemoval(leaving)
	if err != nil {
		return nil, err
	}
	// A StatefulSet's controller would undo the detaching, or own more claims meanwhile.
	sets := maps.Clone(r.deletable)
	for _, d := range r.dependences {
		for _, owner := range d.Owners {
			sets[owner.UID] = owner
		}
	}
	changed := false
	for _, live := range sets {
		if name := kubeobj.RefOf(live); name.IsStatefulSet() {
			wasDeleting, err := s.retainClaims(name)
			if err != nil {
				return nil, err
			}
			changed = changed || wasDeleting
		}
	}
	// The controller may have let go of claims by now, and those are protected all the same.
	protected := r.protected
	if changed {
		if r, err = s.planRemoval(leaving); err != nil {
			return nil, err
		}
		for _, p := range protected {
			r.protect(p)
		}
	}

	// A hook is deleted only to be made again.
	if !slices.ContainsFunc(leaving, isHook) {
		if err := s.recordProtected(r.protected); err != nil {
			return nil, err
		}
	}
	for _, d := range r.dependences {
		if err := s.detach(d); err != nil {
			return nil, err
		}
	}
	for _, o := range leaving {
		name := kubeobj.RefOf(o)
		s.spared[name] = slices.Contains(r.spared, name)
	}
	return r.deletable, nil
}

// recordProtected notes what stays: in the agent's record for the status, and
// on the objects themselves for whoever needs them after that record has gone.
func (s *session) recordProtected(protected []protection) error {
	if len(protected) == 0 {
		return nil
	}
	names := make([]kubeobj.Ref, len(protected))
	for i, p := range protected {
		names[i] = p.Ref
		marks := map[string]string{keptAnnotation: s.step.At.String()}
		if len(p.opens) > 0 {
			marks[storage.OpensAnnotation] = storage.NamesOf(p.opens)
		}
		if err := s.annotate(p.Ref, marks); err != nil {
			return err
		}
	}
	return s.step.Keep(s.ctx, names, nil)
}

// remove deletes those of the objects that may be deleted, and returns them.
func (s *session) remove(leaving []*unstructured.Unstructured) (deleted []kubeobj.Ref, err error) {
	if len(leaving) == 0 {
		return nil, nil
	}
	if s.wroteCRDs {
		s.resetDiscovery()
		for _, o := range leaving {
			if _, err := s.moveToServed(o); err != nil {
				return nil, err
			}
		}
	}
	deletable, err := s.prepareRemoval(leaving)
	if err != nil {
		return nil, err
	}
	named := byName(deletable)
	for _, o := range aggregatedFirst(leaving) {
		name := kubeobj.RefOf(o)
		if live := named[name]; live != nil {
			err := s.delivery.client.Delete(s.ctx, live, client.Preconditions{UID: &live.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
			if client.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("delete %s: %w", name, err)
			}
			deleted = append(deleted, name)
		}
	}
	return deleted, nil
}

// aggregatedFirst puts objects in the order in which to delete them. When a part of an
// aggregated ClusterRole goes, Kubernetes applies the role's new rules. If the role went
// at the same time, that brings it back with no owner, and it blocks the next install.
func aggregatedFirst(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	var aggregated, rest []*unstructured.Unstructured
	for _, o := range objects {
		if o.GetKind() == "ClusterRole" && o.Object["aggregationRule"] != nil {
			aggregated = append(aggregated, o)
		} else {
			rest = append(rest, o)
		}
	}
	return append(aggregated, rest...)
}

// deleteAll deletes the release's objects that the given revisions name, except
// those of the spared one, and returns them. Helm compares two revisions only,
// and so forgets what a failed or superseded one created.
func (s *session) deleteAll(revisions history, spared int) ([]kubeobj.Ref, error) {
	var leaving []*unstructured.Unstructured
	seen := map[kubeobj.Ref]bool{}
	for _, e := range slices.Backward(revisions) {
		release, err := s.delivery.readRevision(e)
		if err != nil {
			return nil, err
		}
		if e.number != spared {
			release.Hooks = nil
		}
		objects, err := s.decodeStored(release.Manifest, release.Hooks...)
		if err != nil {
			return nil, err
		}
		// Manifests are in the order of installation.
		for _, o := range slices.Backward(objects) {
			if id := kubeobj.IdentityOf(o); !seen[id] && e.number != spared && o.GetName() != "" {
				live, err := s.getMetadata(kubeobj.RefOf(o))
				if err != nil {
					return nil, err
				}
				if live != nil && ownerOf(live) == s.step.At {
					leaving = append(leaving, o)
				}
			}
			seen[kubeobj.IdentityOf(o)] = true
		}
	}
	return s.remove(leaving)
}

func byName(set storage.LiveSet) map[kubeobj.Ref]*metav1.PartialObjectMetadata {
	named := make(map[kubeobj.Ref]*metav1.PartialObjectMetadata, len(set))
	for _, live := range set {
		named[kubeobj.RefOf(live)] = live
	}
	return named
}

// detach takes the data out of its owner's reach.
func (s *session) detach(d storage.Dependence) error {
	live, err := s.getMetadata(kubeobj.RefOf(d.Data))
	if err != nil || live == nil {
		return err
	}
	patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
	live.OwnerReferences = slices.DeleteFunc(live.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == d.Owners[0].UID })
	if err := s.delivery.client.Patch(s.ctx, live, patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("detach %s from its owner: %w", kubeobj.RefOf(d.Data), err)
	}
	return nil
}
