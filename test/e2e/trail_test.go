package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// trail is every state that an add-on's pins have been in, so that a test can
// say "never", and a failure can show how it came about.
type trail struct {
	mu        sync.Mutex // guards the rest
	sightings []sighting
	// grown is closed, and replaced, at each sighting.
	grown chan struct{}
}

type sighting struct {
	*v1alpha1.AddOnPin
	at time.Time
}

func follow(t testing.TB, addOn string) *trail {
	t.Helper()
	tr := &trail{grown: make(chan struct{})}
	observe(t, hub(), &v1alpha1.AddOnPinList{}, func(p *v1alpha1.AddOnPin) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.sightings = append(tr.sightings, sighting{p, time.Now()})
		close(tr.grown)
		tr.grown = make(chan struct{})
	}, client.MatchingFields{"metadata.name": addOn})
	return tr
}

// observe calls see, from another goroutine, with each state of each object
// until the test ends.
func observe[T client.Object](t testing.TB, c client.WithWatch, list client.ObjectList, see func(T), options ...client.ListOption) {
	t.Helper()
	fromCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	watcher, err := c.Watch(context.Background(), list, append(options, fromCache)...)
	must(t, err)
	t.Cleanup(watcher.Stop)
	go func() {
		for event := range watcher.ResultChan() {
			if o, ok := event.Object.(T); ok {
				see(o)
			}
		}
	}()
}

// read returns the sightings, and a channel that is closed when there are more.
func (tr *trail) read() ([]sighting, <-chan struct{}) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clip(tr.sightings), tr.grown
}

func (tr *trail) String() string {
	var text strings.Builder
	sightings, _ := tr.read()
	for _, s := range sightings {
		fmt.Fprintln(&text, s.at.Format("15:04:05.000"), describe(s.AddOnPin))
	}
	return text.String()
}

func describe(p *v1alpha1.AddOnPin) string {
	s := p.Status
	text := fmt.Sprintf("%s generation %d/%d, %q -> %q: %s %s %s %q",
		p.Namespace, s.ObservedGeneration, p.Generation, s.CurrentVersion, p.Spec.DesiredVersion, s.Operation, s.State, s.Reason, s.Message)
	if r := s.Recovery; r != nil {
		text += fmt.Sprintf(", recovery %s %q", r.State, r.Message)
	}
	for _, c := range s.Conditions {
		if c.Status == metav1.ConditionTrue {
			text += " " + c.Type
		}
	}
	return text
}
