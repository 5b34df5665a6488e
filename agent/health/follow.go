package health

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// Selection is what to follow: the objects of a kind and namespace that have the
// labels and, if there are any, one of the names.
type Selection struct {
	Object kubeobj.Ref
	Labels string
	Names  sets.Set[string]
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
// digest with each state of each object. After each event it puts a token into changed, if there is room.
func Follow[T any](ctx context.Context, m *Monitor, what Selection, digest func(metav1.Object) T, changed chan<- struct{}) Digest[T] {
	q := query{kind: what.Object.GVK(), namespace: what.Object.Namespace, name: onlyName(what.Names), selector: what.Labels}
	if what.MetadataOnly {
		q.form = metadataOnly
	}
	f := newFeed(q.form, what.Names, changed)
	f.decode = func(item any) (entry, error) {
		object, ok := item.(metav1.Object)
		if !ok {
			return entry{}, fmt.Errorf("unexpected %T from the API server", item)
		}
		kept := &digested[T]{ObjectMeta: metav1.ObjectMeta{Name: object.GetName()}}
		if f.key(kept) != "" {
			kept.value = digest(object)
		}
		return entry{object: kept}, nil
	}
	go f.run(ctx, &source{monitor: m, query: q})
	return Digest[T]{feed: f}
}

// Read returns the digests by their objects' names. known is false before the
// first read has ended, and while the cluster cannot be read. For a kind that is
// not served they are nil.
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

// onlyName lets the API server do the selecting, where it can.
func onlyName(names sets.Set[string]) string {
	if names.Len() != 1 {
		return ""
	}
	return names.UnsortedList()[0]
}
