package delivery

import (
	"context"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Charts is the delivery of Helm charts, which can also tell what a step would
// do, and when someone else has made one.
type Charts interface {
	Delivery
	// Plan changes nothing, and needs no Supervisor. A *Failure is the one with
	// which Apply would end before it changed anything.
	Plan(ctx context.Context, step Step) (*Plan, error)
	// Follow calls changed whenever a release's revisions may have, until ctx ends.
	Follow(ctx context.Context, monitor *health.Monitor, at v1alpha1.Location, changed func()) Marks
}

// Marks returns a mark for each revision of a release, which changes when it does.
type Marks func() (byRevision map[string]string, known bool)
