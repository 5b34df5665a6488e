package index

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Fresh keeps a controller from deciding on a cache that lacks the controller's
// own writes. The zero value is ready, and safe for concurrent use.
//
// controller-runtime's EnableReadYourWritesConsistency is no substitute. Tried at v0.25.3, it read from the stale
// cache at once in two cases: after a write that timed out, and after one whose resource version was lower than
// one that it had seen, as happens when etcd is restored. A rollout would then miss its own claim, and reuse the slot.
type Fresh[T any, P interface {
	*T
	client.Object
}] struct {
	mu sync.Mutex // guards written
	// written holds the resource versions that the cache has not been seen to reach.
	written map[client.ObjectKey]string
}

// unknownVersion is for a write that has had no answer. No object is known to have reached it.
const unknownVersion = "unknown"

// Writing takes note of a write that is about to be sent, and that may take effect even if it returns an error.
func (f *Fresh[T, P]) Writing(key client.ObjectKey) { f.expect(key, unknownVersion) }

// Wrote takes note of an object as the API server returned it.
func (f *Fresh[T, P]) Wrote(object P) {
	f.expect(client.ObjectKeyFromObject(object), object.GetResourceVersion())
}

func (f *Fresh[T, P]) expect(key client.ObjectKey, version string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.written == nil {
		f.written = map[client.ObjectKey]string{}
	}
	f.written[key] = version
}

// Find is like the function Find, but asks live while the cache is behind.
func (f *Fresh[T, P]) Find(ctx context.Context, cache, live client.Reader, key client.ObjectKey) (*T, error) {
	cached, err := Find[T, P](ctx, cache, key)
	if err != nil {
		return nil, err
	}
	return f.newest(ctx, live, key, cached)
}

// Named takes the cache's objects of one name, and returns them by namespace, as Find would.
func (f *Fresh[T, P]) Named(ctx context.Context, live client.Reader, name string, cached []T) (map[string]*T, error) {
	objects := make(map[string]*T, len(cached))
	for i := range cached {
		objects[P(&cached[i]).GetNamespace()] = &cached[i]
	}
	f.mu.Lock()
	keys := slices.Collect(maps.Keys(f.written))
	f.mu.Unlock()
	for _, key := range keys {
		if key.Name != name {
			continue
		}
		object, err := f.newest(ctx, live, key, objects[key.Namespace])
		if err != nil {
			return nil, err
		}
		if object == nil {
			delete(objects, key.Namespace)
		} else {
			objects[key.Namespace] = object
		}
	}
	return objects, nil
}

// newest returns the cache's object, which may be nil, unless that is behind the last write.
func (f *Fresh[T, P]) newest(ctx context.Context, live client.Reader, key client.ObjectKey, cached *T) (*T, error) {
	f.mu.Lock()
	written, pending := f.written[key]
	caughtUp := !pending || (cached != nil && reached(P(cached), written))
	if caughtUp {
		delete(f.written, key)
	}
	f.mu.Unlock()
	if caughtUp {
		return cached, nil
	}

	object, err := Find[T, P](ctx, live, key)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.written[key] != written:
		// There has been another write meanwhile.
	case object == nil && cached == nil:
		delete(f.written, key)
	case object != nil && !reached(P(object), written):
		// The write had no answer, or a restore has undone it. Either way, this is what the cache has to reach.
		f.written[key] = P(object).GetResourceVersion()
	}
	return object, nil
}

func reached(object client.Object, version string) bool {
	c, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), version)
	return err == nil && c >= 0
}
