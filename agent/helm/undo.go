package helm

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/drift"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// A snapshot holds the objects of a deployed revision that others had changed
// when an attempt began, as they were then. It is a Secret beside the
// revision's, which owns it, so it lasts as long as there is a way back.
const (
	snapshotType = corev1.SecretType(v1alpha1.GroupName + "/snapshot")
	snapshotKey  = "objects.json.gz"
)

func (s *session) snapshotSecret(revision int) *corev1.Secret {
	name := fmt.Sprintf("pinion-snapshot.%s.v%d", s.step.At.ReleaseName, revision)
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.step.At.Namespace, Name: name}, Type: snapshotType}
}

// takeSnapshot precedes an upgrade. After a failed one, the snapshot from before that still holds.
func (s *session) takeSnapshot() error {
	if s.last.Info.Status != common.StatusDeployed {
		return nil
	}
	charted, err := s.decodeStored(s.last.Manifest)
	if err != nil {
		return err
	}
	var changed []map[string]any
	for _, o := range charted {
		live, err := s.getIfReadable(o)
		if err != nil {
			return err
		}
		if live == nil {
			continue
		}
		var now *unstructured.Unstructured
		if kubeobj.RefOf(o).IsSecret() {
			now = secretAsChanged(o, live)
		} else if now, err = drift.WithOthersChanges(o, live); err != nil {
			return err
		}
		if now != nil {
			changed = append(changed, now.Object)
		}
	}
	return s.saveSnapshot(changed)
}

// secretAsChanged returns a Secret with its live values, or nil if those are the chart's.
func secretAsChanged(charted, live *unstructured.Unstructured) (changed *unstructured.Unstructured) {
	present := kubeobj.SecretData(live)
	for field, value := range kubeobj.SecretData(charted) {
		if now, there := present[field]; there && now != value {
			if changed == nil {
				changed = charted.DeepCopy()
			}
			kubeobj.SetSecretData(changed, field, now)
		}
	}
	return changed
}

// getIfReadable returns the live form of a chart's object, or nil if there is none to compare.
func (s *session) getIfReadable(o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	name := kubeobj.RefOf(o)
	if name.Name == "" || name.IsCRD() {
		return nil, nil
	}
	live, err := s.get(name)
	if err != nil && !kubeobj.IsAboutObject(err) {
		return nil, err
	}
	return live, nil // a broken webhook must not stop the step, which may be what repairs it
}

func (s *session) saveSnapshot(objects []map[string]any) error {
	secret := s.snapshotSecret(s.last.Version)
	if len(objects) == 0 {
		return client.IgnoreNotFound(s.delivery.client.Delete(s.ctx, secret))
	}
	owner, err := s.getMetadata(kubeobj.CoreRef(kubeobj.SecretKind, secret.Namespace, s.history[len(s.history)-1].secret))
	if err != nil || owner == nil {
		return err
	}
	secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: kubeobj.SecretKind, Name: owner.Name, UID: owner.UID}}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(writer).Encode(objects), writer.Close()); err != nil {
		return fmt.Errorf("encode what others have changed: %w", err)
	}
	secret.Data = map[string][]byte{snapshotKey: packed.Bytes()}
	if err = s.delivery.client.Update(s.ctx, secret); apierrors.IsNotFound(err) {
		err = s.delivery.client.Create(s.ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("save what others have changed in the Secret %s: %w", secret.Name, err)
	}
	return nil
}

func (s *session) loadSnapshot(revision int) (objectSet, error) {
	secret, set := s.snapshotSecret(revision), objectSet{}
	if err := s.delivery.client.Get(s.ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return set, client.IgnoreNotFound(err)
	}
	var (
		data    []byte
		objects []any
	)
	reader, err := gzip.NewReader(bytes.NewReader(secret.Data[snapshotKey]))
	if err == nil {
		data, err = io.ReadAll(reader)
	}
	if err != nil || json.Unmarshal(data, &objects) != nil {
		return nil, fmt.Errorf("the Secret %s/%s is damaged. Delete it to go back to the chart's own manifests", secret.Namespace, secret.Name)
	}
	for _, item := range objects {
		content, _ := item.(map[string]any)
		o := &unstructured.Unstructured{Object: content}
		set[kubeobj.IdentityOf(o)] = o
	}
	return set, nil
}

// laterRevisions is what was tried since the revision to go back to.
type laterRevisions struct {
	manifests []objectSet
	// ranCode is true if a hook's Job or Pod has run, which may have changed anything.
	ranCode bool
}

func (s *session) revisionsSince(good int) (laterRevisions, error) {
	var tried laterRevisions
	for _, e := range s.history {
		if e.number <= good {
			continue
		}
		revision, err := s.delivery.readRevision(e)
		if err != nil {
			return tried, err
		}
		if revision.Info.RollbackRevision == good {
			continue // this is the way back, interrupted
		}
		objects, err := s.decodeStored(revision.Manifest)
		if err != nil {
			return tried, err
		}
		tried.manifests = append(tried.manifests, byIdentity(objects))
		tried.ranCode = tried.ranCode || slices.ContainsFunc(revision.Hooks, func(h *releasev1.Hook) bool {
			return (h.Kind == "Job" || h.Kind == "Pod") && !h.LastRun.StartedAt.IsZero()
		})
	}
	return tried, nil
}

// of returns each attempt's form of an object.
func (a laterRevisions) of(o *unstructured.Unstructured) (forms []*unstructured.Unstructured) {
	for _, manifest := range a.manifests {
		if form := manifest[kubeobj.IdentityOf(o)]; form != nil {
			forms = append(forms, form)
		}
	}
	return forms
}

// planUndo works out how going back to a revision can take back the attempts
// since then and nothing else. Each object returns to how it was before them,
// with what others have changed meanwhile.
func (s *session) planUndo(good *releasev1.Release) error {
	before, err := s.loadSnapshot(good.Version)
	if err != nil {
		return err
	}
	tried, err := s.revisionsSince(good.Version)
	if err != nil {
		return err
	}
	s.keys, s.undoForms = keptKeys{namespace: s.step.At.Namespace}, objectSet{}
	for _, charted := range slices.DeleteFunc(slices.Clone(s.next), isHook) {
		name, id := kubeobj.RefOf(charted), kubeobj.IdentityOf(charted)
		live, err := s.getIfReadable(charted)
		if err != nil {
			return err
		}
		want := before[id]
		switch {
		case name.IsSecret():
			// These go into the revision, or a later repair would put a retired key back.
			for field, value := range undoSecret(charted, want, live, tried.of(charted)) {
				s.keys.set(name, field, value)
			}
			continue
		case live == nil:
		case tried.ranCode && !name.IsCore("ConfigMap"):
			// A hook's writes look like anyone's, and a workload that one has scaled down must return.
		default:
			base := charted
			if want != nil {
				base = want
			}
			since, err := drift.WithOthersChanges(base, live, tried.of(charted)...)
			if err != nil {
				return err
			}
			if since != nil {
				want = since
			}
		}
		if want != nil {
			s.undoForms[id] = want
		}
	}
	return nil
}

// undoSecret returns the fields of a Secret that must not return to the chart's
// values. before is nil if it had those before the attempts, and live if it is gone.
func undoSecret(charted, before, live *unstructured.Unstructured, tried []*unstructured.Unstructured) map[string]string {
	own, present := kubeobj.SecretData(charted), kubeobj.SecretData(live)
	fields := maps.Clone(own)
	maps.Copy(fields, kubeobj.SecretData(before))
	for field := range fields {
		now, there := present[field]
		if there && !slices.ContainsFunc(tried, func(o *unstructured.Unstructured) bool { return kubeobj.SecretData(o)[field] == now }) {
			fields[field] = now
		}
	}
	maps.DeleteFunc(fields, func(field, value string) bool { return own[field] == value })
	return fields
}

// forRollback returns the objects to write in place of an earlier revision's.
// Helm's rollback, unlike its upgrade, would take an object from another release.
func (s *session) forRollback(target []*unstructured.Unstructured) (objects []*unstructured.Unstructured, err error) {
	for _, o := range target {
		live, err := s.getMetadata(kubeobj.RefOf(o))
		if err != nil && !kubeobj.IsAboutObject(err) {
			return nil, err
		}
		if live != nil && s.ownedByOtherRelease(live) {
			continue
		}
		if want := s.undoForms[kubeobj.IdentityOf(o)]; want != nil && want.GetAPIVersion() == o.GetAPIVersion() {
			o = want.DeepCopy()
			markOwner(o, s.step.At)
		}
		objects = append(objects, o)
	}
	return objects, nil
}
