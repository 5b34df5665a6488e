// Package metrics is where the hub's own Prometheus metrics are registered.
package metrics

import "sigs.k8s.io/controller-runtime/pkg/manager"

// Setup has no metric of Pinion's to register yet.
func Setup(manager.Manager) error { return nil }
