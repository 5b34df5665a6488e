package storage

import (
	"context"
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// unreadable is a cluster with one claim, whose owner cannot be read.
type unreadable struct {
	client.Client
	err error
}

func (unreadable) RESTMapper() meta.RESTMapper { return meta.NewDefaultRESTMapper(nil) }

func (c unreadable) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return c.err
}

func (unreadable) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if claims, ok := list.(*metav1.PartialObjectMetadataList); ok {
		claims.Items = []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "data", OwnerReferences: []metav1.OwnerReference{{APIVersion: "db.example/v1", Kind: "Instance", Name: "db-1", UID: "instance"}},
		}}}
	}
	return nil
}

func TestAnOwnerThatCannotBeReadMayBelongToAnyResourceOfItsOperator(t *testing.T) {
	deleting := LiveSet{}
	for _, group := range []string{"db.example", "other.example"} {
		o := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: group, UID: types.UID(group)}}
		o.SetGroupVersionKind(schema.GroupVersionKind{Group: group, Version: "v1", Kind: "Cluster"})
		deleting[o.UID] = o
	}
	dependences := func(cause string) ([]Dependence, error) {
		return NewInventory(t.Context(), unreadable{err: errors.New(cause)}, nil).Dependences(deleting)
	}
	found, err := dependences("conversion webhook for db.example/v1, Kind=Instance failed")
	if err != nil || len(found) != 1 || found[0].Root().Name != "db.example" {
		t.Errorf("got %v and %v, want the claim to depend on the resource of its owner's group", found, err)
	}
	if _, err := dependences("connection refused"); err == nil {
		t.Error("any other error must stop the decision")
	}
}
