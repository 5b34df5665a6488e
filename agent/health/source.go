package health

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/cache"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// requestTimeout bounds a read, so that a silent API server shows in a report.
const requestTimeout = 30 * time.Second

// errNotServed means that the cluster does not have a kind.
var errNotServed = errors.New("the cluster does not serve this kind")

// query selects objects of one kind and namespace, by name or by labels.
type query struct {
	kind      schema.GroupVersionKind
	namespace string
	name      string
	// selector is for when name is empty. Without either, all are selected.
	selector string
	form     cacheForm
	// listed is true if the feed keeps only the objects that its Watch was given.
	listed bool
}

// readError is a failed request. It does not unwrap, because a reflector
// retries some errors in silence, which would leave a stale report standing.
type readError struct{ cause error }

func (e readError) Error() string { return e.cause.Error() }

// source lists and watches one query for a reflector.
type source struct {
	monitor *Monitor
	query   query
	// moved is where the kind was last found, if that is not where the Monitor knows it.
	moved atomic.Pointer[meta.RESTMapping]
}

func (s *source) listWatch() cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc:  s.list,
		WatchFuncWithContext: s.watch,
	}, s)
}

// IsWatchListSemanticsUnSupported keeps the reflector from streaming its first
// read, which hides connection errors and can wait a second for a bookmark.
func (*source) IsWatchListSemanticsUnSupported() bool { return true }

func (s *source) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := s.listOnce(ctx, options)
	if !errors.Is(rootCause(err), errNotServed) {
		return list, err
	}
	// An object outlives the version of its API that it was written in.
	mapping, findErr := kubeobj.ServedMapping(restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(s.monitor.discovery)), s.query.kind)
	if mapping == nil {
		return nil, cmp.Or(asReadError(findErr), err)
	}
	s.moved.Store(mapping)
	return s.listOnce(ctx, options)
}

func (s *source) listOnce(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	resource, namespace, err := s.resource()
	if err != nil {
		return nil, asReadError(err)
	}
	// A reflector would settle for whatever the API server has cached.
	options.ResourceVersion = ""
	var list runtime.Object
	if s.query.form.metadata() {
		list, err = s.monitor.metadata.Resource(resource).Namespace(namespace).List(ctx, s.withSelectors(options))
	} else {
		list, err = s.monitor.dynamic.Resource(resource).Namespace(namespace).List(ctx, s.withSelectors(options))
	}
	return list, asReadError(err)
}

func (s *source) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	resource, namespace, err := s.resource()
	if err != nil {
		return nil, asReadError(err)
	}
	var w watch.Interface
	if s.query.form.metadata() {
		w, err = s.monitor.metadata.Resource(resource).Namespace(namespace).Watch(ctx, s.withSelectors(options))
	} else {
		w, err = s.monitor.dynamic.Resource(resource).Namespace(namespace).Watch(ctx, s.withSelectors(options))
	}
	return w, asReadError(err)
}

func (s *source) withSelectors(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector = s.query.selector
	if s.query.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, s.query.name).String()
	}
	return options
}

// resource finds the query's resource, and the namespace to ask in.
func (s *source) resource() (schema.GroupVersionResource, string, error) {
	kind := s.query.kind
	var err error
	mapping := s.moved.Load()
	if mapping == nil {
		mapping, err = s.monitor.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	}
	switch {
	case err != nil:
		return schema.GroupVersionResource{}, "", err
	case mapping.Scope.Name() == meta.RESTScopeNameRoot:
		// Charts often give a namespace to objects that have none.
		return mapping.Resource, "", nil
	case s.query.namespace == "" && s.query.form != ownersOnly:
		return schema.GroupVersionResource{}, "", errors.New("the kind is namespaced, but no namespace is given")
	}
	return mapping.Resource, s.query.namespace, nil
}

func asReadError(err error) error {
	switch {
	case err == nil:
		return nil
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return readError{errNotServed}
	default:
		return readError{err}
	}
}
