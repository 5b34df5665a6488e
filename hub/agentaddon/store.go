package agentaddon

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// configStore reads the agent's AddOnDeploymentConfigs, and keeps a copy of each
// content that an order names. A copy is an AddOnDeploymentConfig too, in the hub's
// namespace, so that reading it takes the same kind of right as reading the original.
// It is named after its content, and clusters that are configured alike share it.
type configStore struct {
	client    client.Client
	live      client.Reader
	namespace string
	// informer is the one that addon-framework follows.
	informer informers.GenericInformer
}

func (c *configStore) cached(namespace, name string) (configSpec, error) {
	var config addonv1beta1.AddOnDeploymentConfig
	object, err := c.informer.Lister().ByNamespace(namespace).Get(name)
	if found, ok := object.(*unstructured.Unstructured); ok {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &config)
	}
	return config.Spec, err
}

// read returns the configuration that an order names.
func (c *configStore) read(ctx context.Context, id v1alpha1.AgentConfigID) (configSpec, error) {
	if id == v1alpha1.NoAgentConfig {
		return configSpec{}, nil
	}
	if spec, err := c.cached(c.namespace, string(id)); err == nil {
		return spec, nil
	}
	// The order can reach its cache before a new copy reaches this one.
	var config addonv1beta1.AddOnDeploymentConfig
	if err := c.live.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: string(id)}, &config); err != nil {
		return configSpec{}, fmt.Errorf("read the hub's copy of the agent's configuration: %w", err)
	}
	return config.Spec, nil
}

// ensureCopy creates the copy of a configuration, unless it exists.
func (c *configStore) ensureCopy(ctx context.Context, id v1alpha1.AgentConfigID, spec configSpec) error {
	if _, err := c.informer.Lister().ByNamespace(c.namespace).Get(string(id)); err == nil || id == v1alpha1.NoAgentConfig {
		return nil
	}
	err := c.client.Create(ctx, &addonv1beta1.AddOnDeploymentConfig{ObjectMeta: createdMeta(c.namespace, string(id)), Spec: spec})
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("copy the agent's configuration: %w", err)
	}
	return nil
}

// deleteUnused deletes the copies that no order names. It spares a recent one, whose
// order may be about to be written.
func (c *configStore) deleteUnused(ctx context.Context, now time.Time) error {
	// A lister's List cannot fail.
	created, _ := c.informer.Lister().ByNamespace(c.namespace).List(labels.SelectorFromSet(labels.Set{v1alpha1.CreatedLabel: "true"}))
	unused := sets.New[v1alpha1.AgentConfigID]()
	for _, object := range created {
		if o, ok := object.(metav1.Object); ok && strings.HasPrefix(o.GetName(), v1alpha1.AgentConfigPrefix) && now.Sub(o.GetCreationTimestamp().Time) > resync {
			unused.Insert(v1alpha1.AgentConfigID(o.GetName()))
		}
	}
	if unused.Len() == 0 {
		return nil
	}
	var orders v1alpha1.AddOnOrderList
	if err := c.client.List(ctx, &orders, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list orders: %w", err)
	}
	for i := range orders.Items {
		unused.Delete(configIDs(orders.Items[i].Spec.Selection.AgentConfigs)...)
	}
	var errs []error
	for id := range unused {
		errs = append(errs, client.IgnoreNotFound(c.client.Delete(ctx, &addonv1beta1.AddOnDeploymentConfig{ObjectMeta: createdMeta(c.namespace, string(id))})))
	}
	return errors.Join(errs...)
}
