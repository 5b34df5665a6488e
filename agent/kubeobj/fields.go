package kubeobj

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// FieldsOf returns the fields that an entry of managedFields owns. An entry that cannot be read owns none.
func FieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	owned := fieldpath.NewSet()
	if entry.FieldsV1 == nil || owned.FromJSON(entry.FieldsV1.GetRawReader()) != nil {
		return fieldpath.NewSet()
	}
	return owned
}

// Manages reports whether an entry of managedFields owns the field at a path, or anything in it.
func Manages(entry metav1.ManagedFieldsEntry, path ...string) bool {
	owned, isMember := FieldsOf(entry), false
	for _, name := range path {
		field := fieldpath.PathElement{FieldName: &name}
		owned, isMember = owned.WithPrefix(field), owned.Members.Has(field)
	}
	return isMember || !owned.Empty()
}
