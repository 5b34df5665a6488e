package e2e

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/lock"
)

func TestOneAgentActsAtATime(t *testing.T) {
	t.Parallel()
	namespace := newAddOn(t).name
	must(t, spoke(steady).Create(t.Context(), &corev1.Namespace{ObjectMeta: named("", namespace)}))
	timing := lock.Timing{Renew: 100 * time.Millisecond, Valid: 2 * time.Second, Lapse: 3 * time.Second}
	type agent struct {
		lock           *lock.Lock
		client         client.Client
		cutOff         atomic.Bool
		started, ended chan struct{}
		stop           context.CancelFunc
		err            error
	}
	start := func(identity string) *agent {
		a := &agent{started: make(chan struct{}), ended: make(chan struct{})}
		config := fleet.Config(steady)
		config.Proxy = func(*http.Request) (*url.URL, error) {
			if a.cutOff.Load() {
				return nil, errors.New("cut off")
			}
			return nil, nil
		}
		config.NextProtos = []string{"http/1.1"} // which asks for the proxy at each request
		var err error
		a.lock, err = lock.New(config, namespace, identity, timing)
		must(t, err)
		guarded := fleet.Config(steady)
		guarded.Wrap(a.lock.Guard)
		a.client = newClient(guarded)
		var ctx context.Context
		ctx, a.stop = context.WithCancel(t.Context())
		go func() {
			defer close(a.ended)
			a.err = a.lock.Hold(ctx, func(ctx context.Context) { close(a.started); <-ctx.Done() })
		}()
		return a
	}
	write := func(a *agent, name string) error {
		return a.client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named(namespace, name)})
	}

	first := start("first")
	<-first.started
	second := start("second")
	heartbeats(t, steady, 2)
	equal(t, "who holds the lock", []bool{first.lock.Held(), second.lock.Held()}, []bool{true, false})
	must(t, write(first, "by-first"))

	first.cutOff.Store(true)
	<-second.started
	equal(t, "the first holds the lock too", first.lock.Held(), false)
	first.cutOff.Store(false)
	<-first.ended
	if err := write(first, "too-late"); !errors.Is(first.err, lock.ErrLost) || err == nil {
		t.Errorf("the first agent ended with %v, and its write with %v", first.err, err)
	}
	must(t, write(second, "by-second"))
	second.stop()
	<-second.ended
	must(t, second.err)
}
