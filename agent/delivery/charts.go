package delivery

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/patch"
	"github.com/pinion-fleet/pinion/internal/values"
)

// Charts is the delivery of Helm charts, which can also tell what a step would
// do, and when someone else has made one.
type Charts interface {
	Delivery
	// Fetch pulls the chart that Apply needs, and changes nothing.
	Fetch(ctx context.Context, order *v1alpha1.AddOnOrderSpec) error
	// Plan changes nothing, and needs no Supervisor. A *Failure is the one with
	// which Apply would end before it changed anything.
	Plan(ctx context.Context, step Step) (*Plan, error)
	// Twins changes nothing either.
	Twins(ctx context.Context, step Step, disguised Disguised) (Twins, error)
	// Test runs the installed revision's tests, and removes their objects. A *Failure comes with
	// the last lines of the failed test's log, if it has one. Those may hold secrets.
	Test(ctx context.Context, step Step) (log string, err error)
	// SettingsOf returns a stored revision's values and patches, or none if it is gone.
	SettingsOf(ctx context.Context, at v1alpha1.Location, revision Revision) (values.Values, patch.Set, error)
	// Follow puts a token into changed whenever a release's revisions may have changed, until ctx ends.
	Follow(ctx context.Context, monitor *health.Monitor, at v1alpha1.Location, changed chan<- struct{}) Marks
}

// Marks returns a mark for each revision of a release, which changes when it does.
type Marks func() (byRevision map[string]string, known bool)

// Disguised are the values of a step and of what is installed, with other secrets in them.
type Disguised struct {
	// Installed is nil if its twin is not wanted.
	Next, Installed values.Values
	// InstalledDigest is that of the installed chart, if it is known.
	InstalledDigest v1alpha1.Digest
}

// Twins are a plan's objects and the installed ones, rendered with disguised
// secrets. A field that its twin has too depends on no secret, and on no chance.
type Twins struct {
	Next, Installed []*unstructured.Unstructured
	// NextError is what the templates of the plan said against those secrets, if anything.
	NextError string
}
