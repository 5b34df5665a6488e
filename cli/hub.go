package cli

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/request"
)

// hub is a client of the hub's API server. It needs no discovery.
type hub struct {
	address string
	// config has no time limit, and is for any API group.
	config *rest.Config
	clock  clock.PassiveClock
	// requests has a time limit; watches has none.
	requests, watches rest.Interface
	parameters        runtime.ParameterCodec
	metadata          metadata.Interface
	// knownReleases is nil until readableReleases has listed them.
	knownReleases *[]v1alpha1.AddOnRelease
}

// clientOf returns a typed client of one of Pinion's resources.
func clientOf[T, L any, PT object[T], PL interface {
	*L
	runtime.Object
}](h *hub, over rest.Interface, resource, namespace string) *gentype.ClientWithList[PT, PL] {
	return gentype.NewClientWithList(resource, over, h.parameters, namespace, func() PT { return new(T) }, func() PL { return new(L) })
}

type pinClient = *gentype.ClientWithList[*v1alpha1.AddOnPin, *v1alpha1.AddOnPinList]

// pins gives access to a cluster's pins, or to all of them for "".
func (h *hub) pins(cluster string) pinClient { return h.pinsOver(h.requests, cluster) }

func (h *hub) pinsOver(client rest.Interface, cluster string) pinClient {
	return clientOf[v1alpha1.AddOnPin, v1alpha1.AddOnPinList](h, client, "addonpins", cluster)
}

func (h *hub) releases() *gentype.ClientWithList[*v1alpha1.AddOnRelease, *v1alpha1.AddOnReleaseList] {
	return clientOf[v1alpha1.AddOnRelease, v1alpha1.AddOnReleaseList](h, h.requests, "addonreleases", "")
}

func (h *hub) orders(cluster string) *gentype.ClientWithList[*v1alpha1.AddOnOrder, *v1alpha1.AddOnOrderList] {
	return clientOf[v1alpha1.AddOnOrder, v1alpha1.AddOnOrderList](h, h.requests, "addonorders", cluster)
}

func (h *hub) schedules() *gentype.ClientWithList[*v1alpha1.MaintenanceSchedule, *v1alpha1.MaintenanceScheduleList] {
	return clientOf[v1alpha1.MaintenanceSchedule, v1alpha1.MaintenanceScheduleList](h, h.requests, "maintenanceschedules", "")
}

func (h *hub) rollouts() *gentype.ClientWithList[*v1alpha1.AddOnRollout, *v1alpha1.AddOnRolloutList] {
	return clientOf[v1alpha1.AddOnRollout, v1alpha1.AddOnRolloutList](h, h.requests, "addonrollouts", "")
}

func (h *hub) catalogs() *gentype.ClientWithList[*v1alpha1.AddOnCatalog, *v1alpha1.AddOnCatalogList] {
	return clientOf[v1alpha1.AddOnCatalog, v1alpha1.AddOnCatalogList](h, h.requests, "addoncatalogs", "")
}

// decode reads an object or a list of a kind that is not Pinion's.
func (h *hub) decode(ctx context.Context, get *rest.Request, into runtime.Object) error {
	result := get.Do(ctx)
	if err := result.Error(); err != nil {
		return h.explain(err)
	}
	data, _ := result.Raw() // Its error is the one above.
	return json.Unmarshal(data, into)
}

// whileRaced repeats a locked write while someone else's comes between its read and its write.
func whileRaced(write func() error) (err error) {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	// Only the last error counts: retry.OnError would drop one that an interrupt caused.
	_ = retry.OnError(request.Backoff, raced, func() error {
		err = write()
		return err
	})
	return err
}
