// Package lock lets one agent at a time act on a cluster, under a Lease there.
//
// Kubernetes starts a pod's replacement while an evicted one is still finishing,
// and one on a node that is cut off may come back. So holding the Lease once is
// not enough: every write of the agent's passes [Lock.Guard], which lets it
// through only while no other agent can have taken over.
//
// The Lease also carries one number from each agent to the next: see [Lock.Renewals].
// It carries the agent's answer to a veto too: see [Lock.SetReceipts].
package lock

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/veto"
)

// Name is the Lease's, in the agent's namespace.
const Name = v1alpha1.AgentLockName

// Timing paces a Lock.
type Timing struct {
	// Renew is the time between renewals.
	Renew time.Duration
	// Valid is how long after a renewal the holder may write.
	Valid time.Duration
	// Lapse is how long after it another may take over. It counts in whole seconds.
	Lapse time.Duration
}

// DefaultTiming is that of Kubernetes' own controllers, with fewer renewals.
var DefaultTiming = Timing{Renew: 3 * time.Second, Valid: 10 * time.Second, Lapse: 15 * time.Second}

// ErrLost means that another agent has taken over. What this one remembers is then out of date.
var ErrLost = errors.New("another agent has taken over this cluster")

// Lock is one agent's hold on its cluster. It is safe for concurrent use.
type Lock struct {
	lease  *resourcelock.LeaseLock
	timing Timing

	mu sync.Mutex // guards the rest
	// until is when the hold ends unless it is renewed; zero before it is first taken.
	until time.Time
	lost  bool
	// changed is closed, and replaced, when either of those changes.
	changed  chan struct{}
	renewals uint64
	receipts func() veto.Receipt
}

// New returns a Lock that is not held yet. An agent takes the Lease at once from
// an earlier one of the same identity, so two that may run together must differ.
func New(config *rest.Config, namespace, identity string, timing Timing) (*Lock, error) {
	config = rest.CopyConfig(config)
	config.Timeout = timing.Valid
	leases, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("set up the lock: %w", err)
	}
	l := &Lock{timing: timing, changed: make(chan struct{}), receipts: func() veto.Receipt { return veto.Receipt{} }}
	l.lease = &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: Name}, Client: countingLeases{leases.Leases(namespace), l},
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}
	return l, nil
}

// Hold waits for the Lease, runs work, and gives the Lease up once that has
// returned. work's context ends with ctx, or when the Lease is lost, which Hold
// then reports as ErrLost.
func (l *Lock) Hold(ctx context.Context, work func(context.Context)) error {
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: observedLock{l.lease, l}, LeaseDuration: l.timing.Lapse, RenewDeadline: l.timing.Valid, RetryPeriod: l.timing.Renew,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return fmt.Errorf("set up the lock: %w", err)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// Renewals outlast ctx, for as long as work takes to reach a safe point.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		// The elector gives up when the API server is away, and the agent must not.
		for renewing.Err() == nil {
			elector.Run(renewing)
		}
	})
	running.Go(func() { stop(l.waitFor(renewing, func() bool { return false })) })

	if err = l.await(ctx); err == nil {
		work(ctx)
	}
	stopRenewing()
	running.Wait()
	l.release(context.WithoutCancel(ctx))
	if errors.Is(context.Cause(ctx), ErrLost) {
		return ErrLost
	}
	return nil
}

// release spares the next agent the wait for the Lease to lapse.
func (l *Lock) release(ctx context.Context) {
	if !l.Held() {
		return
	}
	l.change(func() { l.lost = true })
	if err := l.lease.Update(ctx, resourcelock.LeaderElectionRecord{LeaseDurationSeconds: 1}); err != nil {
		log.FromContext(ctx).Error(err, "Could not give up the lock; it lapses by itself")
	}
}

// Held reports whether the agent may write now. If it may not, and has not lost
// the Lease, the cluster's API server is out of reach.
func (l *Lock) Held() bool {
	until, lost, _ := l.state()
	return !lost && time.Now().Before(until)
}

// Follow calls changed whenever Held's answer has, until ctx ends.
func (l *Lock) Follow(ctx context.Context, changed func()) {
	for held := true; ctx.Err() == nil; {
		until, _, next := l.state()
		if now := l.Held(); now != held {
			held = now
			changed()
		}
		var lapsed <-chan time.Time
		if held {
			lapsed = time.After(time.Until(until))
		}
		select {
		case <-ctx.Done():
		case <-next:
		case <-lapsed:
		}
	}
}

// Guard wraps a transport to the cluster. A write waits while the Lease is not
// held, and fails once it is lost.
func (l *Lock) Guard(next http.RoundTripper) http.RoundTripper { return guard{next, l} }

type guard struct {
	next http.RoundTripper
	lock *Lock
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := g.lock.await(request.Context()); err != nil {
			if request.Body != nil {
				_ = request.Body.Close() // as a transport must, even when it fails
			}
			return nil, err
		}
	}
	return g.next.RoundTrip(request)
}

// await returns nil once the Lease is held.
func (l *Lock) await(ctx context.Context) error { return l.waitFor(ctx, l.Held) }

// waitFor returns nil once done holds, ErrLost once the Lease is lost, or ctx's error.
func (l *Lock) waitFor(ctx context.Context, done func() bool) error {
	for {
		_, lost, next := l.state()
		if lost {
			return ErrLost
		}
		if done() {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-next:
		}
	}
}

func (l *Lock) state() (until time.Time, lost bool, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.until, l.lost, l.changed
}

func (l *Lock) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	close(l.changed)
	l.changed = make(chan struct{})
}

// observedLock tells a Lock what its elector reads and writes.
type observedLock struct {
	resourcelock.Interface
	lock *Lock
}

func (o observedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := o.Interface.Get(ctx)
	if until, _, _ := o.lock.state(); err == nil && !until.IsZero() && record.HolderIdentity != o.Identity() {
		o.lock.change(func() { o.lock.lost = true })
		return nil, nil, ErrLost
	}
	return record, raw, err
}

func (o observedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return o.renew(ctx, record, o.Interface.Create)
}

func (o observedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return o.renew(ctx, record, o.Interface.Update)
}

// renew counts the hold from before the write, as others may have seen it from then on.
func (o observedLock) renew(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	began := time.Now()
	err := write(ctx, record)
	if err == nil {
		o.lock.change(func() { o.lock.until = began.Add(o.lock.timing.Valid) })
	}
	return err
}
