//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/pinion-fleet/pinion/test/scale"
)

// profile starts CPU profiles of about the rollout's length, if they were asked
// for. What it returns saves them, with the hub's heap.
func profile(ctx context.Context, fleet *scale.Fleet, s settings) (save func() error) {
	if s.profiles == "" {
		return func() error { return nil }
	}
	fromHub := func(ctx context.Context, path string) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, fleet.ProfileURL()+path, nil)
		if err != nil {
			return nil, err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			err = fmt.Errorf("the hub answered %s", response.Status)
		}
		return data, errors.Join(err, response.Body.Close())
	}
	keep := func(name string, read func(context.Context, string) ([]byte, error), path string) error {
		data, err := read(ctx, path)
		if err != nil {
			return fmt.Errorf("take the profile %s: %w", name, err)
		}
		return errors.Join(os.MkdirAll(s.profiles, 0o755), os.WriteFile(filepath.Join(s.profiles, name), data, 0o644))
	}
	var running errgroup.Group
	cpu := fmt.Sprint("/profile?seconds=", min(max(s.clusters/80, 1), 50))
	running.Go(func() error { return keep("hub.cpu", fromHub, cpu) })
	running.Go(func() error { return keep("apiserver.cpu", fleet.ReadAPIServer, "/debug/pprof"+cpu) })
	return func() error { return errors.Join(running.Wait(), keep("hub.heap", fromHub, "/heap")) }
}
