// Package observer judges a fleet by Pinion's promises.
//
// It is shown every write to the hub and to each spoke, in the order in which etcd
// took them, and so knows what ran on a cluster at the moment when the hub said
// something of it. Of Pinion it imports only the API's types.
package observer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// What the observer must be able to rely on.
const (
	// AddOnPrefix begins the name of each add-on to be judged. Its namespace holds
	// one Deployment, whose image is tagged with the version.
	AddOnPrefix = "app-"
	// NoteValue is the one value that pins set. It becomes the container's first variable.
	NoteValue = "note"
	// EditAnnotation changes with each edit that a person makes to a pin.
	EditAnnotation = "chaos.invalid/edit"
)

// Promise is one of the things that Pinion promises.
type Promise string

// The promises.
const (
	NothingMovesUnasked Promise = "nothing moves unasked"
	StatusIsTrue        Promise = "status is true"
	NoDataIsLost        Promise = "no data is lost"
	StartedWorkFinishes Promise = "started work finishes"
	WaitExplainsItself  Promise = "a wait explains itself"
	ClusterSpeaksAlone  Promise = "a cluster speaks only for itself"
)

// Violation is a broken promise.
type Violation struct {
	Promise Promise
	// Subject is CLUSTER/ADDON, a cluster or a rollout.
	Subject string
	Text    string
	// Trail is what last happened to the add-on, oldest first.
	Trail []string
}

func (v Violation) String() string {
	return strings.Join(append([]string{fmt.Sprintf("%q is broken for %s: %s", v.Promise, v.Subject, v.Text)}, v.Trail...), "\n    ")
}

// Sight is a kind of thing that the observer has judged, or seen happen.
type Sight string

// The sights. A storm that gives none of one has not tested what it is for.
const (
	Requests         Sight = "requests"
	RolloutEdits     Sight = "requests by rollouts"
	Moves            Sight = "changes to workloads"
	Successes        Sight = "reported successes"
	Recoveries       Sight = "reported recoveries"
	FailedRecoveries Sight = "failed recoveries"
	Waits            Sight = "reported waits"
	FrozenWaits      Sight = "waits for a freeze"
	DivergedWaits    Sight = "waits as Diverged"
	LostEdits        Sight = "pins restored to before an edit that was carried out"
	OutdatedRollouts Sight = "clusters barred to a rollout from a snapshot"
	DataObjects      Sight = "CRDs, claims, volumes and namespaces"
	SkewedHeartbeats Sight = "heartbeats with a wrong clock"
	Refusals         Sight = "refusals of an agent's credentials"
)

// Observer is safe for concurrent use.
type Observer struct {
	mu         sync.Mutex // guards the rest
	revision   int64
	sites      map[place]*site
	rollouts   map[string]*v1alpha1.AddOnRollout
	catalogs   map[string]*v1alpha1.AddOnCatalog
	freezes    map[string]*v1alpha1.MaintenanceSchedule // by cluster
	data       map[string]bool
	restores   restores
	violations []Violation
	sights     map[Sight]int
}

// New returns an observer of a fleet that has no add-ons yet.
func New() *Observer {
	return &Observer{
		sites: map[place]*site{}, rollouts: map[string]*v1alpha1.AddOnRollout{}, catalogs: map[string]*v1alpha1.AddOnCatalog{},
		freezes: map[string]*v1alpha1.MaintenanceSchedule{}, data: map[string]bool{}, sights: map[Sight]int{},
		restores: restores{remembered: map[string]uint64{}, setBack: map[string]bool{}, barred: map[rolloutOn]bool{}},
	}
}

// Violations returns those found so far.
func (o *Observer) Violations() []Violation {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.violations)
}

// Sights counts what has been seen so far.
func (o *Observer) Sights() map[Sight]int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.sights)
}

// Revision returns that of the last write seen.
func (o *Observer) Revision() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.revision
}

// See judges the next write.
func (o *Observer) See(w sandbox.Write) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.revision = w.Revision
	if w.Cluster == sandbox.Hub {
		o.seeOnHub(w)
	} else {
		o.seeOnSpoke(w)
	}
}

func (o *Observer) seeOnHub(w sandbox.Write) {
	resource, name, _ := strings.Cut(strings.TrimPrefix(w.Key, v1alpha1.GroupName+"/"), "/")
	if w.Restore {
		for _, s := range o.sites {
			s.hubRestored()
		}
	} else {
		o.barOutdatedRollouts()
	}
	switch resource {
	case "addonpins":
		if cluster, addOn, _ := strings.Cut(name, "/"); strings.HasPrefix(addOn, AddOnPrefix) {
			o.seePin(o.site(cluster, addOn), fromJSON[v1alpha1.AddOnPin](w), w.Restore)
		}
	case "addonrollouts":
		o.seeRollout(name, fromJSON[v1alpha1.AddOnRollout](w))
	case "addoncatalogs":
		o.catalogs[name] = fromJSON[v1alpha1.AddOnCatalog](w)
	case "maintenanceschedules":
		o.seeFreeze(strings.TrimPrefix(name, v1alpha1.FreezePrefix), fromJSON[v1alpha1.MaintenanceSchedule](w))
	case "leases":
		lease := builtIn[*coordinationv1.Lease](w)
		if cluster, name, _ := strings.Cut(name, "/"); w.Restore && name == v1alpha1.AgentName {
			o.restores.seeRestoredLease(cluster, lease)
		}
		if lease != nil && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time).Abs() > time.Hour {
			o.sights[SkewedHeartbeats]++
		}
	}
}

func (o *Observer) seeOnSpoke(w sandbox.Write) {
	resource, name, _ := strings.Cut(strings.TrimPrefix(w.Key, "apiextensions.k8s.io/"), "/")
	namespace, name, _ := strings.Cut(name, "/")
	switch judged := strings.HasPrefix(namespace, AddOnPrefix); {
	case resource == "customresourcedefinitions":
		crd := fromJSON[metav1.PartialObjectMetadata](w)
		o.seeData(w, crd == nil || crd.DeletionTimestamp != nil)
	case resource == "persistentvolumeclaims" || resource == "persistentvolumes" || resource == "namespaces":
		object := builtIn[metav1.Object](w)
		o.seeData(w, object == nil || object.GetDeletionTimestamp() != nil)
	case resource == "leases" && name == agentLock:
		o.restores.seeLock(w.Cluster, builtIn[*coordinationv1.Lease](w))
	case judged && resource == "deployments":
		o.seeDeployment(o.site(w.Cluster, namespace), builtIn[*appsv1.Deployment](w))
	case judged && resource == "pods":
		o.site(w.Cluster, namespace).seePod(name, builtIn[*corev1.Pod](w))
	case judged && resource == "secrets":
		if secret := builtIn[*corev1.Secret](w); secret != nil && secret.Labels["owner"] == "helm" {
			o.site(w.Cluster, namespace).seeHelmRevision(secret.Labels)
		}
	}
}

func (o *Observer) seeData(w sandbox.Write, deleted bool) {
	key := w.Cluster + "/" + w.Key
	if deleted {
		o.violate(NoDataIsLost, w.Cluster, "%s was deleted", w.Key)
	} else if !o.data[key] {
		o.data[key] = true
		o.sights[DataObjects]++
	}
}

func (o *Observer) site(cluster, addOn string) *site {
	at := place{cluster, addOn}
	if o.sites[at] == nil {
		o.sites[at] = &site{place: at, pods: map[string]*corev1.Pod{}, ran: map[v1alpha1.Version]bool{}}
	}
	return o.sites[at]
}

// violate records a violation, unless it has been already.
func (o *Observer) violate(promise Promise, subject, format string, args ...any) {
	v := Violation{Promise: promise, Subject: subject, Text: fmt.Sprintf(format, args...)}
	if slices.ContainsFunc(o.violations, func(old Violation) bool { return old.Subject == subject && old.Text == v.Text }) {
		return
	}
	if cluster, addOn, ok := strings.Cut(subject, "/"); ok {
		v.Trail = slices.Clone(o.site(cluster, addOn).trail)
	}
	o.violations = append(o.violations, v)
}

// fromJSON returns nil for a deletion. What cannot be read must not pass for that.
func fromJSON[T any](w sandbox.Write) *T {
	if w.Value == nil {
		return nil
	}
	object := new(T)
	if err := json.Unmarshal(w.Value, object); err != nil {
		panic(fmt.Errorf("read %s of %s: %w", w.Key, w.Cluster, err))
	}
	return object
}

// builtIn is fromJSON for Kubernetes' own kinds.
func builtIn[T metav1.Object](w sandbox.Write) (none T) {
	if w.Value == nil {
		return none
	}
	object, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), w.Value)
	if err != nil {
		panic(fmt.Errorf("read %s of %s: %w", w.Key, w.Cluster, err))
	}
	return object.(T)
}
