package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/chaos/observer"
)

// bystander is installed before a storm. New releases of it appear, and nobody asks for one.
const bystander = observer.AddOnPrefix + "still"

// forgotten is edited only by the fault that restores the hub. The person's own edits seldom
// start before a restore, and the next edit of such a pin confirms it before it can wait as Diverged.
const forgotten = observer.AddOnPrefix + "forgotten"

var addOns = []string{observer.AddOnPrefix + "a", observer.AddOnPrefix + "b", observer.AddOnPrefix + "c"}

// stepTimeout is what a version whose pods crash costs.
const stepTimeout = 15 * time.Second

// edit changes a pin as a person does, and makes it if it is absent.
func (f *fleet) edit(ctx context.Context, cluster, addOn string, change func(*v1alpha1.AddOnPinSpec)) error {
	pin := &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: addOn}}
	if err := f.hub.Get(ctx, client.ObjectKeyFromObject(pin), pin); client.IgnoreNotFound(err) != nil {
		return err
	}
	before := pin.DeepCopy()
	if pin.UID == "" {
		f.note(&pin.Spec)
	}
	change(&pin.Spec)
	metav1.SetMetaDataAnnotation(&pin.ObjectMeta, observer.EditAnnotation, f.unique())
	if pin.UID == "" {
		return f.hub.Create(ctx, pin)
	}
	return f.hub.Patch(ctx, pin, client.MergeFrom(before))
}

func (f *fleet) unique() string { return strconv.FormatInt(f.edits.Add(1), 10) }

func (f *fleet) note(spec *v1alpha1.AddOnPinSpec) {
	spec.Values = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{%q: "n%s"}`, observer.NoteValue, f.unique())}
}

func (f *fleet) retry(spec *v1alpha1.AddOnPinSpec) { spec.Retry = f.unique() }

// reach pins a good version with time to spare, and waits for it.
func (f *fleet) reach(ctx context.Context, cluster, addOn string, m minor) error {
	status, err := f.try(ctx, cluster, addOn, m)
	if err == nil && status.State != v1alpha1.StateSucceeded {
		err = fmt.Errorf("%s %s on %s is %s: %s", addOn, m.version(), cluster, status.State, status.Message)
	}
	return err
}

// try pins a version with time to spare, and waits for the end of that and of any recovery.
func (f *fleet) try(ctx context.Context, cluster, addOn string, m minor) (status v1alpha1.AddOnPinStatus, err error) {
	token := f.unique()
	if err := insist(ctx, func() error {
		return errors.Join(f.publish(ctx, addOn, m), f.edit(ctx, cluster, addOn, func(spec *v1alpha1.AddOnPinSpec) {
			spec.DesiredVersion, spec.Retry, spec.Timeout = m.version(), token, &metav1.Duration{Duration: patience}
		}))
	}); err != nil {
		return status, err
	}
	if !await(ctx, func() bool {
		pin := f.observer.Pin(cluster, addOn)
		if pin == nil {
			return false
		}
		status = pin.Status
		return pin.Spec.Retry == token && pin.Current() && status.State.Final() && !status.Recovery.Running()
	}) {
		err = fmt.Errorf("%s %s on %s did not end: it is %s: %s", addOn, m.version(), cluster, status.State, status.Message)
	}
	return status, err
}

func (f *fleet) freeze(ctx context.Context, cluster string) error {
	now := time.Now()
	return f.hub.Create(ctx, &v1alpha1.MaintenanceSchedule{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.FreezePrefix + cluster},
		Spec: v1alpha1.MaintenanceScheduleSpec{
			Clusters: &v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Value: cluster}}},
			MaintenanceExclusions: []v1alpha1.Period{{
				Name: "freeze", StartTime: metav1.NewTime(now.Add(-time.Hour)),
				EndTime: new(metav1.NewTime(now.Add(time.Hour + time.Duration(f.edits.Add(1))*time.Second))),
			}},
		},
	})
}

func (f *fleet) unfreeze(ctx context.Context, cluster string) error {
	return client.IgnoreNotFound(f.hub.Delete(ctx, &v1alpha1.MaintenanceSchedule{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.FreezePrefix + cluster}}))
}

// person keeps a fleet changing. Whatever fails, as much does in a storm, is let go.
type person struct {
	*fleet
	random *rand.Rand
	// newest rises, so that agents keep needing the registry.
	newest minor
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (p *person) work(ctx context.Context) {
	for pause(ctx, time.Duration(100+p.random.IntN(600))*time.Millisecond) {
		// A write that has been sent is seen through, so that none lands after the storm.
		if p.act(context.WithoutCancel(ctx)) == nil {
			p.turns.Add(1)
		}
	}
}

func (p *person) act(ctx context.Context) error {
	cluster, addOn, m := pick(p.random, p.Clusters()), pick(p.random, addOns), p.newest-minor(p.random.IntN(int(flavours)))
	roll, interrupts := p.random.IntN(100), p.random.IntN(4) == 0
	pin := p.observer.Pin(cluster, addOn)
	switch {
	case roll < 5:
		p.newest++
		return p.publish(ctx, bystander, p.newest)
	case roll < 8:
		return p.freeze(ctx, cluster)
	case roll < 22:
		return p.unfreeze(ctx, cluster)
	case roll < 30:
		return p.rollOut(ctx, addOn, m)
	case pin == nil:
		return p.pin(ctx, cluster, addOn, m)
	case (pin.Status.State == v1alpha1.StateInProgress || pin.Status.Recovery.Running()) && !interrupts:
		return nil
	case roll < 32:
		// A restore would bring the pin back as one that is new to the cluster, and such a pin may upgrade.
		if !p.unrestorable.TryLock() {
			return nil
		}
		defer p.unrestorable.Unlock()
		return p.hub.Delete(ctx, pin)
	case roll < 40:
		return p.edit(ctx, cluster, addOn, p.retry)
	case roll < 50:
		return p.edit(ctx, cluster, addOn, p.note)
	default:
		return p.pin(ctx, cluster, addOn, m)
	}
}

func (p *person) pin(ctx context.Context, cluster, addOn string, m minor) error {
	if err := p.publish(ctx, addOn, m); err != nil {
		return err
	}
	return p.edit(ctx, cluster, addOn, func(spec *v1alpha1.AddOnPinSpec) {
		spec.DesiredVersion, spec.Timeout = m.version(), &metav1.Duration{Duration: stepTimeout}
	})
}

// rollOut starts a rollout or, if enough are under way, aborts the oldest.
func (p *person) rollOut(ctx context.Context, addOn string, m minor) error {
	spec := v1alpha1.AddOnRolloutSpec{
		Targets: []v1alpha1.RolloutTarget{{AddOn: addOn, Version: m.version()}}, AllowRollback: true,
		RolloutTemplate: v1alpha1.RolloutTemplate{
			Clusters: v1alpha1.ClusterSelector{All: true}, PartialOK: true,
			Waves:       []v1alpha1.Wave{{Name: "all", MaxConcurrency: new(intstr.FromInt(1 + p.random.IntN(3))), MaxFailures: new(intstr.FromInt(p.random.IntN(2)))}},
			Unreachable: pick(p.random, []v1alpha1.UnreachablePolicy{v1alpha1.UnreachableWait, v1alpha1.UnreachableSkip, v1alpha1.UnreachableCatchUp}),
		},
	}
	if running := p.observer.Rollouts(); len(running) >= len(addOns) {
		return p.abort(ctx, running[0])
	}
	if err := p.publish(ctx, addOn, m); err != nil {
		return err
	}
	return p.hub.Create(ctx, &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("rollout-%05d", p.edits.Add(1))}, Spec: spec})
}

func (f *fleet) abort(ctx context.Context, name string) error {
	rollout := &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return f.hub.Patch(ctx, rollout, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"aborted": true}}`)))
}
