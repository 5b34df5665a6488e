package discovery

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/requeue"
)

// Report is how a catalog's last listing went. Its reason is Listed if it went well.
type Report struct {
	Reason  v1alpha1.Reason
	Message string
}

// listing is the last look at a catalog's source, and when the next is due.
type listing struct {
	uid      types.UID
	settings *v1alpha1.Discovery
	report   Report
	failures int
	next     time.Time
}

// Reports hands the outcome of each listing to the writer of the catalog's
// status. It is safe for concurrent use.
type Reports struct {
	trigger requeue.Trigger

	mu       sync.Mutex // guards listings
	listings map[string]listing
}

// Of returns the report on a catalog's present settings, or nil if there is none yet.
func (r *Reports) Of(catalog *v1alpha1.AddOnCatalog) *Report {
	if last, ok := r.last(catalog); ok {
		return &last.report
	}
	return nil
}

// Changes queues, for one controller, each catalog that has a new report.
func (r *Reports) Changes() source.Source { return r.trigger.Source() }

func (r *Reports) last(catalog *v1alpha1.AddOnCatalog) (listing, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, ok := r.listings[catalog.Name]
	if !ok || last.uid != catalog.UID || !equality.Semantic.DeepEqual(last.settings, catalog.Spec.Discover) {
		return listing{uid: catalog.UID, settings: catalog.Spec.Discover}, false
	}
	return last, true
}

func (r *Reports) record(name string, l listing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listings[name] = l
	r.trigger.Fire(name)
}

func (r *Reports) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.listings, name)
}
