package index

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Fresh keeps a controller from deciding on a cache that lacks the controller's
// own last write. The zero value is ready, and safe for concurrent use.
type Fresh[T any, P interface {
	*T
	client.Object
}] struct {
	mu sync.Mutex // guards written
	// written holds the resource versions that the cache has not been seen to reach.
	written map[client.ObjectKey]string
}

// Wrote takes note of an object as the API server returned it.
func (f *Fresh[T, P]) Wrote(object P) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.written == nil {
		f.written = map[client.ObjectKey]string{}
	}
	f.written[client.ObjectKeyFromObject(object)] = object.GetResourceVersion()
}

// Find is like the function Find, but asks live while the cache is behind.
func (f *Fresh[T, P]) Find(ctx context.Context, cache, live client.Reader, key client.ObjectKey) (*T, error) {
	object, err := Find[T, P](ctx, cache, key)
	f.mu.Lock()
	written, pending := f.written[key]
	f.mu.Unlock()
	if err != nil || !pending {
		return object, err
	}
	if object == nil || older(P(object), written) {
		// An object that is gone, or that a restore has set back, will never catch up.
		if object, err = Find[T, P](ctx, live, key); err != nil || (object != nil && !older(P(object), written)) {
			return object, err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.written, key)
	return object, nil
}

func older(object client.Object, than string) bool {
	c, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), than)
	return err != nil || c < 0
}
