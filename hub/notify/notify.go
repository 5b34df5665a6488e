// Package notify is where the hub's outgoing events are set up.
package notify

import "sigs.k8s.io/controller-runtime/pkg/manager"

// Setup has no sink to serve yet.
func Setup(_ manager.Manager, _ string) error { return nil }
