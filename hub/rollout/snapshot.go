package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// snapshot is everything that a decision about one rollout depends on.
type snapshot struct {
	rollout *v1alpha1.AddOnRollout
	// clusters are the whole fleet, by name.
	clusters []cluster
	decided  Decisions
	// problem is why the rollout cannot be read or its Placements used, if so.
	problem string
	// earlier and later are the other rollouts that have not finished, by when they were created.
	earlier, later sets.Set[types.UID]
	// recommended is what the catalogs say now.
	recommended []v1alpha1.AddOnRecommendation
	// undone is the rollout that an undo names, if that still exists.
	undone *v1alpha1.AddOnRollout
	// offers has the releases of each target, for an automatic rollout.
	offers map[string]policy.ReleaseSet
	// git is empty unless the rollout goes through Git.
	git gitops.Report
	outlook
}

// automatic reports whether no person asked for the rollout.
func (s snapshot) automatic() bool { return s.rollout.Labels[v1alpha1.AutomaticLabel] == "true" }

// outlook is what the hub's other rules say about a cluster's moves.
type outlook interface {
	// verdict returns the result of the checks so far.
	verdict(m *member) verdict
	// opening returns the first time from t on at which all the moves may start,
	// or the zero time if none is in sight.
	opening(m *member, t time.Time) time.Time
}

// verdict is the result of a cluster's checks.
type verdict struct {
	// refusal is nil unless one has failed.
	refusal *policy.Refusal
	// pending is true while the cluster has yet to answer.
	pending bool
	// forecast has an entry for each move.
	forecast []v1alpha1.Forecast
}

type cluster struct {
	name, kubernetes string
	labels           map[string]string
	silent           bool
	// unconfirmed is true from the hub's start or restore until it hears from the agent, or finds it silent.
	unconfirmed bool
	// lastHeard is when the agent last renewed its Lease.
	lastHeard time.Time
	// setBackAt is when the agent last found that the hub had been set back; zero if it never did.
	setBackAt time.Time
	// pins has an entry for each target.
	pins []claimedPin
}

// place gives a cluster its pin for a target.
func (c *cluster) place(target int, pin *v1alpha1.AddOnPin) {
	c.pins[target] = claimedPin{pin: pin, claim: pin.Claim()}
	// A hub that has just started knows of silence only from the pins.
	c.silent = c.silent || pin.Unreachable()
}

// claimedPin is a pin and its claim. Either may be nil.
type claimedPin struct {
	pin   *v1alpha1.AddOnPin
	claim *v1alpha1.Claim
}
