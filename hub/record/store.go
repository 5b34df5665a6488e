// Package record keeps the AuditRecords, which hold what an object cannot keep itself, and
// deletes those and finished rollouts once they are past retention.
//
// store.go writes the records, schedules.go follows the schedules, expiry.go decides
// what is past retention, and retention.go deletes that.
package record

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/internal/index"
)

// prunedPrefix starts the names of the notes of what retention has deleted. No UID does.
const prunedPrefix = "pruned-"

// Store writes AuditRecords. Any replica may use it. It reads them from the API server, so they take no memory.
type Store struct {
	Client client.Client
	Live   client.Reader
	// Namespace is the hub's own.
	Namespace string
}

// Deleted keeps the record of an object that a user deletes. An object that waits for its finalizers keeps its first deleter.
func (s Store) Deleted(ctx context.Context, object metav1.Object, user string) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	now := time.Now()
	return s.update(ctx, s.keyOf(object), func(kept v1alpha1.AuditRecordSpec) (v1alpha1.AuditRecordSpec, bool) {
		record, has := audit.Of(object, kept, now)
		return audit.Deleted(record, user, now), has
	})
}

// Uninstalled keeps the record of a deleted pin, with the history that its uninstall has left.
func (s Store) Uninstalled(ctx context.Context, pin *v1alpha1.AddOnPin) error {
	return s.update(ctx, s.keyOf(pin), func(kept v1alpha1.AuditRecordSpec) (v1alpha1.AuditRecordSpec, bool) {
		record, has := audit.Of(pin, kept, time.Now())
		if record.Deletion != nil {
			return record, has
		}
		// Admission does not see a rollout's deletions. Each follows the rollout's claim at once, and adds one generation.
		var deleter string
		if claim, _ := pin.Claim(); claim != nil && claim.Generation+1 == pin.Generation && pin.DeletionTimestamp.Sub(claim.At.Time) < time.Minute {
			deleter = v1alpha1.RolloutRequester + claim.Rollout
		}
		return audit.Deleted(record, deleter, pin.DeletionTimestamp.Time), has
	})
}

// pruned notes in a namespace that retention deletes objects of a kind that ended up to a time.
func (s Store) pruned(ctx context.Context, namespace, kind string, upTo time.Time) error {
	cluster := namespace
	if namespace == s.Namespace {
		cluster = ""
	}
	key := client.ObjectKey{Namespace: namespace, Name: prunedPrefix + strings.ToLower(kind) + "s"}
	return s.update(ctx, key, func(kept v1alpha1.AuditRecordSpec) (v1alpha1.AuditRecordSpec, bool) {
		return audit.Pruned(kept, kind, cluster, upTo), true
	})
}

func (s Store) keyOf(object metav1.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(object.GetNamespace(), s.Namespace), Name: string(object.GetUID())}
}

// update writes what edit makes of a record, unless edit returns false or changes nothing.
func (s Store) update(ctx context.Context, key client.ObjectKey, edit func(kept v1alpha1.AuditRecordSpec) (v1alpha1.AuditRecordSpec, bool)) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	var err error
	// retry.OnError would return nil in place of the error of a context that has ended.
	_ = retry.OnError(retry.DefaultRetry, raced, func() error {
		err = s.tryUpdate(ctx, key, edit)
		return err
	})
	// The records of a cluster go with its namespace.
	if err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return fmt.Errorf("write the AuditRecord %s: %w", key, err)
	}
	return nil
}

func (s Store) tryUpdate(ctx context.Context, key client.ObjectKey, edit func(kept v1alpha1.AuditRecordSpec) (v1alpha1.AuditRecordSpec, bool)) error {
	stored, err := index.Find[v1alpha1.AuditRecord](ctx, s.Live, key)
	if err != nil {
		return err
	}
	var kept v1alpha1.AuditRecordSpec
	// Anyone may have written one that is marked as restored.
	if stored != nil && !v1alpha1.Restored(stored) {
		kept = stored.Spec
	}
	spec, wanted := edit(*kept.DeepCopy())
	if !wanted || equality.Semantic.DeepEqual(spec, kept) {
		return nil
	}
	record := &v1alpha1.AuditRecord{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Spec: spec}
	if spec.Deletion != nil {
		record.Labels = map[string]string{v1alpha1.DeletedAtLabel: strconv.FormatInt(spec.Deletion.At.Unix(), 10)}
	}
	if stored == nil {
		return s.Client.Create(ctx, record)
	}
	record.ResourceVersion = stored.ResourceVersion
	return s.Client.Update(ctx, record)
}

// list returns the metadata of some records.
func (s Store) list(ctx context.Context, options ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AuditRecordList"))
	if err := s.Live.List(ctx, &list, options...); err != nil {
		return nil, fmt.Errorf("list the AuditRecords: %w", err)
	}
	return list.Items, nil
}
