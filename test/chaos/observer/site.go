package observer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const trailLength = 40

type place struct{ cluster, addOn string }

func (p place) String() string { return p.cluster + "/" + p.addOn }

// content is what a pin asks for, or what a pod runs.
type content struct {
	version v1alpha1.Version
	note    string
}

func (c content) String() string { return fmt.Sprintf("%s (%s)", c.version, c.note) }

func contentOf(pod corev1.PodSpec) content {
	container := pod.Containers[0]
	_, tag, _ := strings.Cut(container.Image, ":")
	c := content{version: v1alpha1.Version(strings.TrimSuffix(tag, "-broken"))}
	if len(container.Env) > 0 {
		c.note = container.Env[0].Value
	}
	return c
}

// request is one generation of a pin.
type request struct {
	content
	pin        types.UID
	generation int64
	// ran is true once its content has been fully rolled out since it was made.
	ran bool
	// frozen is true from when the hub says that a freeze holds it, until that freeze goes.
	frozen bool
	// outlived is true if the hub has been restored since it was made, and so may know less than was done.
	outlived bool
}

// site is one add-on on one cluster.
type site struct {
	place
	// pin and deployment are nil while there is none.
	pin        *v1alpha1.AddOnPin
	deployment *appsv1.Deployment
	pods       map[string]*corev1.Pod

	// requests are in the order in which they were made. Those before open are
	// spent: the cluster has carried out a later one.
	requests []*request
	open     int
	// ran has the versions that were ever fully rolled out.
	ran map[v1alpha1.Version]bool
	// fallbacks have run fully, from the last reported success on. A recovery may return to one.
	fallbacks []content
	// confirmed is true once what runs has been reported as a success, which no recovery follows.
	confirmed bool

	helmRevision int
	helmStatus   string
	// helmBegan is when that revision was first seen.
	helmBegan time.Time
	// outage is when the cluster's API server was last known to be away.
	outage time.Time

	trail []string
}

func (s *site) log(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if len(s.trail) > 0 && strings.HasSuffix(s.trail[len(s.trail)-1], line) {
		return
	}
	s.trail = append(s.trail[max(len(s.trail)-trailLength+1, 0):], time.Now().Format("15:04:05.000 ")+line)
}

// applied returns what the Deployment names, if there is one.
func (s *site) applied() content {
	if s.deployment == nil {
		return content{}
	}
	return contentOf(s.deployment.Spec.Template.Spec)
}

// rolledOut judges by the pods, and not by what their controller says of them.
func (s *site) rolledOut() bool {
	for _, pod := range s.pods {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		if !ready || contentOf(pod.Spec) != s.applied() {
			return false
		}
	}
	return s.deployment != nil && len(s.pods) == int(*s.deployment.Spec.Replicas)
}

func (s *site) noteWhatRuns() {
	if !s.rolledOut() {
		return
	}
	running := s.applied()
	s.log("spoke: %s is rolled out", running)
	s.ran[running.version] = true
	if !slices.Contains(s.fallbacks, running) {
		s.fallbacks = append(s.fallbacks, running)
	}
	for _, r := range s.requests {
		r.ran = r.ran || r.content == running
	}
}

func (s *site) seePod(name string, pod *corev1.Pod) {
	delete(s.pods, name)
	if pod != nil && pod.DeletionTimestamp == nil {
		if owners := pod.OwnerReferences; len(owners) > 0 && owners[0].Kind == "ReplicaSet" {
			s.pods[name] = pod
		}
	}
	s.noteWhatRuns()
}

func (s *site) seeHelmRevision(labels map[string]string) {
	number, _ := strconv.Atoi(labels["version"]) // Helm wrote it
	if number < s.helmRevision {
		return
	}
	if number > s.helmRevision {
		s.helmBegan = time.Now()
	}
	s.helmRevision, s.helmStatus = number, labels["status"]
	s.log("spoke: Helm revision %d is %s", number, s.helmStatus)
}

// seeDeployment finds the reason for each change that restarts pods.
func (o *Observer) seeDeployment(s *site, next *appsv1.Deployment) {
	before, from := s.deployment, s.applied()
	s.deployment = next
	defer s.noteWhatRuns()
	if next == nil {
		o.violate(NothingMovesUnasked, s.String(), "its Deployment was deleted")
		return
	}
	if before != nil && equality.Semantic.DeepEqual(before.Spec.Template, next.Spec.Template) {
		return
	}
	to := s.applied()
	s.log("spoke: moves to %s", to)
	o.sights[Moves]++
	asked := slices.IndexFunc(s.requests[s.open:], func(r *request) bool { return r.content == to && !r.frozen })
	switch {
	case to == from:
		o.violate(NothingMovesUnasked, s.String(), "%s was restarted", to)
	case !s.confirmed && slices.Contains(s.fallbacks, to):
		// It may be a recovery, which spends no request.
	case asked >= 0:
		s.open += asked
	default:
		o.violate(NothingMovesUnasked, s.String(), "it moved from %s to %s, which is no recovery, and for which no request is open and unfrozen", from, to)
	}
	s.confirmed = false
}

func (s *site) hubRestored() {
	for _, r := range s.requests {
		r.outlived, r.frozen = true, false
	}
}
