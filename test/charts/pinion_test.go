package charts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// pinion works one pair's pin, with no setting but the pair's values and a timeout.
type pinion struct {
	sandbox *sandbox.Sandbox
	hub     client.Client
	cluster *cluster
	pair    pair
}

func (p pinion) object() *v1alpha1.AddOnPin {
	return &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: p.cluster.name, Name: p.pair.name}}
}

func (p pinion) get(ctx context.Context) (*v1alpha1.AddOnPin, error) {
	pin := p.object()
	return pin, p.hub.Get(ctx, client.ObjectKeyFromObject(pin), pin)
}

func (p pinion) edit(ctx context.Context, field, value string) error {
	return p.hub.Patch(ctx, p.object(), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{%q:%q}}`, field, value)))
}

func (p pinion) publish(ctx context.Context, a archive) error {
	chart, _, err := p.pair.load(a)
	if err != nil {
		return err
	}
	args := []string{"publish", a.path, "--addon", p.pair.name, "--to", p.sandbox.Registry()}
	if schemaNeedsNetwork(chart) {
		args = append(args, "--skip-schema-validation")
	}
	if output, err := p.sandbox.Command(ctx, "pinion", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("pinion publish: %w: %s", err, output)
	}
	return nil
}

// request pins a version, and returns the status once nothing more will happen unaided.
func (p pinion) request(ctx context.Context, a archive) (status v1alpha1.AddOnPinStatus, err error) {
	if err = p.edit(ctx, "desiredVersion", a.version.String()); apierrors.IsNotFound(err) {
		err = p.create(ctx, a)
	}
	if err != nil {
		return status, err
	}
	err = eventually(ctx, 2*stepTimeout+time.Minute, func() error { // the step, and its recovery
		pin, err := p.get(ctx)
		if err != nil {
			return err
		}
		status = pin.Status
		if !pin.Current() || status.Recovery.Running() ||
			(status.State != v1alpha1.StateSucceeded && !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled)) {
			return unexpected(status)
		}
		return nil
	})
	return status, err
}

func (p pinion) create(ctx context.Context, a archive) error {
	pin := p.object()
	pin.Spec = v1alpha1.AddOnPinSpec{DesiredVersion: v1alpha1.Version(a.version.String()), Timeout: &metav1.Duration{Duration: stepTimeout}}
	if len(p.pair.values) > 0 {
		values, err := yaml.YAMLToJSON(p.pair.values)
		if err != nil {
			return err
		}
		pin.Spec.Values = &runtime.RawExtension{Raw: values}
	}
	return p.hub.Create(ctx, pin)
}

// reach pins a version, which must succeed.
func (p pinion) reach(ctx context.Context, a archive) error {
	status, err := p.request(ctx, a)
	if err == nil && status.State != v1alpha1.StateSucceeded {
		return unexpected(status)
	}
	return err
}

func unexpected(status v1alpha1.AddOnPinStatus) error {
	err := fmt.Errorf("the pin is %s, as %s: %s", status.State, status.Reason, status.Message)
	if status.Recovery != nil {
		err = fmt.Errorf("%w\nits recovery is %s: %s", err, status.Recovery.State, status.Recovery.Message)
	}
	if status.Findings != nil {
		for _, f := range slices.DeleteFunc(status.Findings.Items, func(f v1alpha1.Finding) bool { return f.Severity != v1alpha1.SeverityBlocking }) {
			err = fmt.Errorf("%w\n%s for %s: %s", err, f.Name, f.Object, f.Message)
		}
	}
	return err
}

// checkAtRest returns an error if the pin has drifted or is not available.
func (p pinion) checkAtRest(ctx context.Context) error {
	pin, err := p.get(ctx)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	for _, c := range pin.Status.Conditions {
		if (c.Type == v1alpha1.ConditionDrifted && c.Status == metav1.ConditionTrue) || (c.Type == v1alpha1.ConditionAvailable && c.Status == metav1.ConditionFalse) {
			return fmt.Errorf("the pin has %s=%s: %s", c.Type, c.Status, c.Message)
		}
	}
	return nil
}

// remove deletes the pin, if there is one, and waits until it is gone.
func (p pinion) remove(ctx context.Context, policy v1alpha1.DeletionPolicy) error {
	if err := p.edit(ctx, "deletionPolicy", string(policy)); err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := p.hub.Delete(ctx, p.object()); client.IgnoreNotFound(err) != nil {
		return err
	}
	var failure error
	err := eventually(ctx, stepTimeout+time.Minute, func() error {
		pin, err := p.get(ctx)
		switch {
		case err != nil:
			return client.IgnoreNotFound(err)
		case policy == v1alpha1.DeletionUninstall && pin.Status.Operation == v1alpha1.OperationUninstall && pin.Status.State == v1alpha1.StateFailed:
			failure = unexpected(pin.Status)
			return nil
		default:
			return unexpected(pin.Status)
		}
	})
	return errors.Join(err, failure)
}
