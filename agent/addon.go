package agent

import (
	"context"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/configs"
	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/agent/redact"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// addOn is the spoke as the work on one add-on sees it.
type addOn struct {
	*spoke
	name   string
	orders *orders
	// secrets holds the add-on's secrets, as far as this process has met them.
	secrets *redact.Set
	// lastSeen is what the last look at the installation found, without secrets. It is nil before the first.
	lastSeen atomic.Pointer[sighting]
}

// sighting is the result of a look at an installation. Its contents are nil if nothing is installed.
type sighting struct{ contents *v1alpha1.Contents }

func newAddOn(s *spoke, orders *orders, name string) *addOn {
	a := &addOn{spoke: s, name: name, orders: orders, secrets: &redact.Set{}}
	a.secrets.AllowNames(name)
	return a
}

// order returns the add-on's order as last seen, which the caller must not change, or nil.
func (a *addOn) order() *v1alpha1.AddOnOrder { return a.orders.get(a.name) }

// followOrder is order, with a channel that is closed when the order may have changed.
func (a *addOn) followOrder() (*v1alpha1.AddOnOrder, <-chan struct{}) { return a.orders.follow(a.name) }

// withRedactedLog returns a context whose log leaves out the add-on's secrets.
func (a *addOn) withRedactedLog(ctx context.Context) context.Context {
	return log.IntoContext(ctx, a.secrets.Logger(log.FromContext(ctx)))
}

// deliveryFor returns the delivery that serves a site.
func (a *addOn) deliveryFor(site v1alpha1.Site) delivery.Delivery {
	if site.Delivery == v1alpha1.DeliveryConfigs {
		return configs.Delivery{Order: a.followOrder}
	}
	return a.helm
}

// installedAt looks at a record's site. It returns nil if nothing is installed, or the record has no site.
func (a *addOn) installedAt(ctx context.Context, r record.Record) (*delivery.Installed, error) {
	if r.Site.Delivery == v1alpha1.DeliveryNone {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	installed, err := a.deliveryFor(r.Site).Inspect(ctx, r.Site.Location)
	if installed != nil {
		a.learnInstalled(r, installed)
	}
	if err == nil && installed != nil && r.Site.Delivery == v1alpha1.DeliveryConfigs {
		err = a.learnDelivered(ctx, installed.Objects)
	}
	if err == nil {
		// This wakes nobody, so it goes with the next report and costs no write of its own.
		a.lastSeen.Store(&sighting{withoutSecretImages(installed, a.secrets)})
	}
	return installed, err
}

// withContents returns a view with the contents that were last seen.
func (a *addOn) withContents(v view) view {
	v.seen = a.lastSeen.Load()
	return v
}
