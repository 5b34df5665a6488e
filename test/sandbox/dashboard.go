package sandbox

import (
	"context"
	"fmt"

	"github.com/pinion-fleet/pinion/internal/dashboard"
	"github.com/pinion-fleet/pinion/internal/hubclient"
)

// serveDashboard serves what pinion dashboard would until the sandbox stops, and adds its address to DIR/env.
func (s *Sandbox) serveDashboard(ctx context.Context) error {
	hub, err := hubclient.New(s.Config(Hub), 0)
	if err != nil {
		return err
	}
	local, err := dashboard.Listen(ctx, hub, 0, nil)
	if err != nil {
		return fmt.Errorf("start the dashboard: %w", err)
	}
	served := make(chan error, 1)
	go func() { served <- local.Serve(ctx) }()
	s.onStop(func() error { return <-served })
	s.localDashboard = local.URL()
	return s.writeEnv()
}
