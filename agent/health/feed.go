package health

import (
	"context"
	"errors"
	"net"
	"net/url"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

// feedBackoff paces a feed's attempts. Unlike an informer's, it starts low enough to
// catch a CRD that is about to be served, and stays low enough to notice within
// seconds that the API server is back.
var feedBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 2 * time.Second}

// feedBackoffReset is how often the pace starts over.
const feedBackoffReset = time.Minute

// errLoading means that a feed's first read has not ended yet.
var errLoading = errors.New("not read yet")

// feed holds the live answer to one query. It is the store of a reflector.
type feed struct {
	decode func(item any) (entry, error)
	// changed gets a token after each change, unless it holds one.
	changed chan<- struct{}
	// names are those of the objects to keep; nil for all.
	names sets.Set[string]
	// key gives an object's place in entries, or "" if it is not to be kept.
	key func(metav1.Object) string

	mu      sync.Mutex // guards the fields below
	entries map[string]entry
	// departed has the last state of each named object that has gone. A Job can
	// finish and be cleaned up between two looks at the feed.
	departed map[string]entry
	// err is why entries cannot be trusted.
	err error
}

var _ cache.ReflectorStore = (*feed)(nil)

func newFeed(f cacheForm, names sets.Set[string], changed chan<- struct{}) *feed {
	key := func(o metav1.Object) string {
		if names != nil && !names.Has(o.GetName()) {
			return ""
		}
		return o.GetName()
	}
	if f == ownersOnly {
		key = dependentKey
	}
	return &feed{
		decode: func(item any) (entry, error) { return decode(item, f) },
		key:    key, changed: changed, names: names, entries: map[string]entry{}, departed: map[string]entry{}, err: errLoading,
	}
}

func dependentKey(o metav1.Object) string {
	if len(o.GetOwnerReferences()) == 0 {
		return ""
	}
	return string(o.GetUID())
}

// run keeps the feed current until ctx ends.
func (f *feed) run(ctx context.Context, s *source) {
	reflector := cache.NewReflectorWithOptions(s.listWatch(), nil, f, cache.ReflectorOptions{
		Name: "health", TypeDescription: s.query.kind.String(),
	})
	// Reflector.Run would log each failure; here it belongs in the report.
	_ = feedBackoff.DelayWithReset(clock.RealClock{}, feedBackoffReset).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if err := reflector.ListAndWatchWithContext(ctx); err != nil {
			f.update(func() { f.err = rootCause(err) })
		}
		return false, nil
	})
}

// get returns the named object and whether it exists. If it does not, the entry
// is its last state, or empty.
func (f *feed) get(name string) (e entry, exists bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	e, exists = f.entries[name]
	if !exists {
		e = f.departed[name]
	}
	return e, exists, f.err
}

// contents returns the objects in a feed of Ts, in no particular order.
func contents[T metav1.Object](f *feed) ([]T, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	objects := make([]T, 0, len(f.entries))
	for _, e := range f.entries {
		objects = append(objects, e.object.(T))
	}
	return objects, f.err
}

func (f *feed) update(change func()) {
	f.mu.Lock()
	change()
	f.mu.Unlock()
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// apply hands one event's object to change. An event that is lost leaves the
// feed untrusted until the next list.
func (f *feed) apply(item any, change func(entry)) error {
	e, err := f.decode(item)
	if err == nil && f.key(e.object) == "" && !f.drop(e.object) {
		return nil
	}
	f.update(func() {
		if err != nil {
			f.err = err
			return
		}
		if f.key(e.object) != "" {
			change(e)
		}
	})
	return err
}

// drop forgets a dependent that has lost its owners, and reports whether it was kept until now.
func (f *feed) drop(o metav1.Object) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, kept := f.entries[string(o.GetUID())]
	delete(f.entries, string(o.GetUID()))
	return kept
}

func (f *feed) Add(item any) error { return f.Update(item) }

func (f *feed) Update(item any) error {
	return f.apply(item, func(e entry) { f.entries[f.key(e.object)] = e })
}

func (f *feed) Delete(item any) error {
	return f.apply(item, func(e entry) {
		delete(f.entries, f.key(e.object))
		f.depart(e)
	})
}

func (f *feed) Replace(items []any, _ string) error {
	entries := make(map[string]entry, len(items))
	for _, item := range items {
		e, err := f.decode(item)
		if err != nil {
			return err
		}
		if key := f.key(e.object); key != "" {
			entries[key] = e
		}
	}
	f.update(func() {
		for name, e := range f.entries {
			if _, ok := entries[name]; !ok {
				f.depart(e)
			}
		}
		f.entries, f.err = entries, nil
	})
	return nil
}

func (f *feed) depart(e entry) {
	if f.names.Has(e.object.GetName()) {
		f.departed[e.object.GetName()] = e
	}
}

func (f *feed) Resync() error { return nil }

// rootCause drops what differs between two tries that fail for one reason:
// whether it was the list or the watch, the URL and the ports.
func rootCause(err error) error {
	if failure, ok := errors.AsType[readError](err); ok {
		err = failure.cause
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}
