package notify

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxFailedClusters bounds the clusters that a rollout's event names.
const maxFailedClusters = 10

// maxPaths bounds the paths of values that a target names as set, and as unset, and maxPathBytes each of them.
const (
	maxPaths     = 10
	maxPathBytes = 128
)

// event is something that has finished. Exactly one of Attempt and Rollout is
// set. A sink's cursor may hold it as JSON, so this is a stored format.
type event struct {
	ID   string             `json:"id"`
	Type v1alpha1.EventType `json:"type"`
	// At is when the hub recorded it, on the hub's clock.
	At      time.Time    `json:"at"`
	Attempt *attemptData `json:"attempt,omitempty"`
	Rollout *rolloutData `json:"rollout,omitempty"`
}

// result is what every event's data says.
type result struct {
	Outcome     v1alpha1.EventOutcome `json:"outcome"`
	Reason      v1alpha1.Reason       `json:"reason,omitempty"`
	Message     string                `json:"message,omitempty"`
	RequestedBy string                `json:"requestedBy,omitempty"`
	Override    string                `json:"override,omitempty"`
	StartedAt   *metav1.Time          `json:"startedAt,omitempty"`
	CompletedAt *metav1.Time          `json:"completedAt,omitempty"`
}

// attemptData is the data of an attempt's event, and of a recovery's.
type attemptData struct {
	// Cluster is the one that was changed. If that is a workload cluster, ManagementCluster is the one with the pin.
	Cluster           clusterData                 `json:"cluster"`
	ManagementCluster *clusterData                `json:"managementCluster,omitempty"`
	AddOn             string                      `json:"addOn"`
	Release           string                      `json:"release,omitempty"`
	HelmRelease       string                      `json:"helmRelease,omitempty"`
	Attempt           v1alpha1.AttemptID          `json:"attempt"`
	Operation         v1alpha1.Operation          `json:"operation"`
	FromVersion       v1alpha1.Version            `json:"fromVersion,omitempty"`
	ToVersion         v1alpha1.Version            `json:"toVersion,omitempty"`
	RecoveringTo      v1alpha1.Version            `json:"recoveringTo,omitempty"`
	Profile           *v1alpha1.RevisionReference `json:"profile,omitempty"`
	Changed           []string                    `json:"changed,omitempty"`
	result
}

// managedCluster returns the part of the data that describes the pin's ManagedCluster.
func (a *attemptData) managedCluster() *clusterData { return cmp.Or(a.ManagementCluster, &a.Cluster) }

type clusterData struct {
	// Namespace is that of a workload cluster's Cluster object.
	Namespace      string         `json:"namespace,omitempty"`
	Name           string         `json:"name"`
	ID             string         `json:"id,omitempty"`
	Infrastructure infrastructure `json:"infrastructure"`
}

type infrastructure struct {
	Platform          string `json:"platform,omitempty"`
	Product           string `json:"product,omitempty"`
	Region            string `json:"region,omitempty"`
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
}

// rolloutData is the data of a rollout's event.
type rolloutData struct {
	Rollout      string                      `json:"rollout"`
	Undo         string                      `json:"undo,omitempty"`
	Profile      *v1alpha1.RevisionReference `json:"profile,omitempty"`
	Targets      []targetData                `json:"targets"`
	FromVersions []v1alpha1.FromVersion      `json:"fromVersions,omitempty"`
	Clusters     v1alpha1.RolloutCounts      `json:"clusters"`
	Failed       []v1alpha1.ClusterNote      `json:"failed,omitempty"`
	result
}

// targetData has no version if the rollout names none to go to.
type targetData struct {
	AddOn     string           `json:"addOn"`
	Release   string           `json:"release,omitempty"`
	ToVersion v1alpha1.Version `json:"toVersion,omitempty"`
	// Set and Unset are paths. No value is sent.
	Set       []string `json:"set,omitempty"`
	Unset     []string `json:"unset,omitempty"`
	Uninstall bool     `json:"uninstall,omitempty"`
}

func (e event) result() result {
	if e.Rollout != nil {
		return e.Rollout.result
	}
	return e.Attempt.result
}

func (e event) matches(filter v1alpha1.EventFilter) bool {
	if !allows(filter.Types, e.Type) || !allows(filter.Outcomes, e.result().Outcome) {
		return false
	}
	if e.Rollout != nil {
		// A rollout of a profile may have no targets.
		return len(filter.AddOns) == 0 || slices.ContainsFunc(e.Rollout.Targets, func(t targetData) bool { return v1alpha1.Includes(filter.AddOns, t.AddOn) })
	}
	return len(filter.AddOns) == 0 || v1alpha1.Includes(filter.AddOns, e.Attempt.AddOn)
}

func allows[T comparable](list []T, item T) bool {
	return len(list) == 0 || slices.Contains(list, item)
}

// eventsOf returns the events that a pin or a rollout records as later than after.
// They share memory with the object.
func eventsOf(object client.Object, after time.Time) []event {
	// What is older than its object came from a backup. Without a mark that says
	// so, allow for a hub whose clock is behind the API server's.
	created := object.GetCreationTimestamp().Time
	if !v1alpha1.Restored(object) {
		created = created.Add(-cursorLag)
	}
	after = calendar.Later(after, justBefore(created))
	switch object := object.(type) {
	case *v1alpha1.AddOnPin:
		return pinEvents(object, after)
	case *v1alpha1.AddOnRollout:
		return rolloutEvents(object, after)
	default:
		return nil
	}
}

func pinEvents(pin *v1alpha1.AddOnPin, after time.Time) (events []event) {
	add := func(kind v1alpha1.EventType, at *metav1.MicroTime, workload *v1alpha1.WorkloadIdentity, data attemptData) {
		data.Cluster.Name, data.AddOn = pin.Namespace, pin.Name
		if workload != nil {
			data.Cluster, data.ManagementCluster = describeWorkloadCluster(workload), new(data.Cluster)
		}
		if kind == v1alpha1.EventRecovery {
			data.Cluster.Infrastructure.KubernetesVersion = "" // the history has it from before the recovery
		}
		// The pin may be gone by the time that describe adds what the release says.
		data.HelmRelease = pin.Spec.Location.ReleaseName
		id := plan.Hash(string(pin.UID), string(kind), string(data.Attempt), string(data.Outcome))
		events = append(events, event{ID: id, Type: kind, At: at.UTC(), Attempt: &data})
	}
	for _, entry := range slices.Backward(pin.Status.History) {
		recovery := entry.Recovery
		if entry.RecordedAt != nil && entry.RecordedAt.After(after) && deservesEvent(pin, entry) {
			data := attemptData{
				Attempt: entry.Attempt, Operation: entry.Operation, FromVersion: entry.FromVersion, ToVersion: entry.ToVersion, Profile: entry.Profile, Changed: entry.Changed,
				result: result{
					Outcome: v1alpha1.EventOutcome(entry.State), Reason: entry.Reason, Message: entry.Message,
					RequestedBy: entry.RequestedBy, Override: entry.Override, StartedAt: entry.StartedAt, CompletedAt: entry.CompletedAt,
				},
			}
			if recovery != nil {
				data.RecoveringTo = recovery.ToVersion
			}
			add(v1alpha1.EventAttempt, entry.RecordedAt, entry.WorkloadCluster, data)
		}
		if recovery != nil && recovery.RecordedAt != nil && recovery.RecordedAt.After(after) {
			add(v1alpha1.EventRecovery, recovery.RecordedAt, entry.WorkloadCluster, attemptData{
				Attempt: entry.Attempt, Operation: v1alpha1.OperationRollback, FromVersion: entry.ToVersion, ToVersion: recovery.ToVersion, Profile: entry.Profile,
				result: result{
					Outcome: v1alpha1.EventOutcome(recovery.State), Message: recovery.Message,
					StartedAt: recovery.StartedAt, CompletedAt: recovery.CompletedAt,
				},
			})
		}
	}
	return events
}

// deservesEvent is false for a request that never started, and for a pin that was
// restored or made again and found its add-on as it had left it.
func deservesEvent(pin *v1alpha1.AddOnPin, entry v1alpha1.HistoryEntry) bool {
	switch {
	case entry.State == v1alpha1.StateSuperseded:
		return entry.StartedAt != nil
	case entry.Reason == v1alpha1.ReasonUpToDate:
		return entry.Operation != v1alpha1.OperationInstall && !v1alpha1.Restored(pin)
	case entry.Reason == v1alpha1.ReasonAdopted:
		return !v1alpha1.Restored(pin)
	default:
		return true
	}
}

var rolloutOutcomes = map[v1alpha1.Outcome]v1alpha1.EventOutcome{
	v1alpha1.OutcomeSuccess: v1alpha1.EventSucceeded,
	v1alpha1.OutcomePartial: v1alpha1.EventPartial,
	v1alpha1.OutcomeFailure: v1alpha1.EventFailed,
	v1alpha1.OutcomeAborted: v1alpha1.EventAborted,
}

func rolloutEvents(rollout *v1alpha1.AddOnRollout, after time.Time) []event {
	status := &rollout.Status
	if status.FinishedAt == nil || rollout.Spec.DryRun || status.Reason == v1alpha1.ReasonRestored {
		return nil
	}
	// The end is known to the second, and comes after the rollout's last attempts.
	at := justBefore(status.FinishedAt.Add(time.Second)).UTC()
	if !at.After(after) {
		return nil
	}
	data := &rolloutData{
		Rollout: rollout.Name, Undo: rollout.Spec.Undo, Targets: []targetData{}, FromVersions: status.FromVersions, Clusters: status.Clusters,
		Failed: status.Failed[:min(len(status.Failed), maxFailedClusters)],
		result: result{
			Outcome: rolloutOutcomes[status.Outcome], Reason: status.Reason, Message: status.Message,
			RequestedBy: status.RequestedBy, StartedAt: status.TriggeredAt, CompletedAt: status.FinishedAt,
		},
	}
	if override := rollout.Spec.Override; override != nil {
		data.Override = override.Reason
	}
	if rollout.Spec.Profile != "" {
		data.Profile = &v1alpha1.RevisionReference{Name: rollout.Spec.Profile, Revision: rollout.ProfileRevision()}
	}
	for _, target := range rollout.Targets() {
		one := targetData{AddOn: target.AddOn, Set: firstPaths(values.Paths(target.Values)), Unset: firstPaths(target.Unset), Uninstall: target.Uninstall}
		versions := destinations(rollout, target)
		if len(versions) == 0 {
			data.Targets = append(data.Targets, one)
		}
		for _, to := range versions {
			one.ToVersion = to
			data.Targets = append(data.Targets, one)
		}
	}
	return []event{{ID: plan.Hash(string(rollout.UID)), Type: v1alpha1.EventRollout, At: at, Rollout: data}}
}

func firstPaths[P ~string](paths []P) (first []string) {
	for _, path := range paths[:min(len(paths), maxPaths)] {
		first = append(first, message.Truncate(string(path), maxPathBytes))
	}
	return first
}

// destinations returns the versions that a target stands for, once each. An undo
// has none: its targets are what it withdraws, and each pin goes back to its own.
func destinations(rollout *v1alpha1.AddOnRollout, target v1alpha1.RolloutTarget) (versions []v1alpha1.Version) {
	switch {
	case rollout.Spec.Undo != "" || target.Version == "":
		return nil
	case target.Version != v1alpha1.Recommended:
		return []v1alpha1.Version{target.Version}
	}
	for _, line := range rollout.Status.Recommended {
		if to := version.Canonical(line.Version); line.AddOn == target.AddOn && !slices.Contains(versions, to) {
			versions = append(versions, to)
		}
	}
	return versions
}

// missing returns the events of a that b lacks.
func missing(a, b []event) (events []event) {
	for _, e := range a {
		if !slices.ContainsFunc(b, func(other event) bool { return other.ID == e.ID }) {
			events = append(events, e)
		}
	}
	return events
}
