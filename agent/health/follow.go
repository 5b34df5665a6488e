package health

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Selection is what to follow: the named object or, without a name, all those
// of its kind and namespace that have the labels.
type Selection struct {
	Object
	Labels string
	// MetadataOnly fetches PartialObjectMetadata in place of Unstructured.
	MetadataOnly bool
}

// Digest keeps one T for each object of a Selection, and none of the objects.
type Digest[T any] struct {
	feed *feed
}

type digested[T any] struct {
	metav1.ObjectMeta
	value T
}

// Follow watches a selection until ctx ends. From another goroutine it calls
// digest with each state of each object, and changed after each event.
func Follow[T any](ctx context.Context, m *Monitor, what Selection, digest func(metav1.Object) T, changed func()) Digest[T] {
	q := query{kind: what.gvk(), namespace: what.Namespace, name: what.Name, selector: what.Labels, anyVersion: true}
	if what.MetadataOnly {
		q.form = metadataOnly
	}
	f := newFeed(q.form, changed)
	f.decode = func(item any) (entry, error) {
		object, ok := item.(metav1.Object)
		if !ok {
			return entry{}, fmt.Errorf("unexpected %T from the API server", item)
		}
		return entry{object: &digested[T]{ObjectMeta: metav1.ObjectMeta{Name: object.GetName()}, value: digest(object)}}, nil
	}
	go f.run(ctx, &source{monitor: m, query: q})
	return Digest[T]{feed: f}
}

// Read returns the digests by their objects' names. known is false before the
// first read has ended, and while the cluster cannot be read. A kind that is not
// served has no objects.
func (d Digest[T]) Read() (values map[string]T, known bool) {
	all, err := contents[*digested[T]](d.feed)
	if err != nil {
		return nil, errors.Is(err, errNotServed)
	}
	values = make(map[string]T, len(all))
	for _, one := range all {
		values[one.Name] = one.value
	}
	return values, true
}
