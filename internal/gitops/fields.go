package gitops

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// ExclusiveFields returns an object's managed fields with its owner as the only manager of the
// fields that it applies, or nil if that is so already.
//
// Server-side apply removes a field only if no other manager has it. So a value that a
// command set, and that was then exported, would outlive its deletion in Git. What the
// owner does not apply stays with its manager, and so the change removes nothing by itself.
func ExclusiveFields(o metav1.Object) []metav1.ManagedFieldsEntry {
	all := o.GetManagedFields()
	mayShare := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && !isTool(entry) && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:spec"`))
	}
	owner := slices.IndexFunc(all, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && ownsVersion(entry)
	})
	if owner < 0 || !slices.ContainsFunc(all, mayShare) {
		return nil
	}
	// A field's parents count too. If another manager kept spec.hold while the tool had spec.hold.reason,
	// deleting the hold in Git would leave an empty one, which is invalid.
	applied := fieldpath.NewSet()
	for path := range fieldsOf(all[owner]).All() {
		for n := range path {
			applied.Insert(path[:n+1])
		}
	}
	var entries []metav1.ManagedFieldsEntry
	changed := false
	for _, entry := range all {
		if mayShare(entry) {
			had := fieldsOf(entry)
			if kept := had.Difference(applied); !kept.Equals(had) {
				text, _ := kept.ToJSON() // It has just been read from JSON.
				entry.FieldsV1, changed = metav1.NewFieldsV1(string(text)), true
			}
		}
		entries = append(entries, entry)
	}
	if !changed {
		return nil
	}
	return entries
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	_ = fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) // The API server stores no entry that it cannot read.
	return fields
}
