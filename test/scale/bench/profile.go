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

// profile takes CPU profiles of ten seconds each until done is closed, if they were asked for;
// pprof sums several. What it returns waits for the last, and saves the hub's heap.
func profile(ctx context.Context, fleet *scale.Fleet, s settings, done <-chan struct{}) (save func() error) {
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
	series := func(name string, read func(context.Context, string) ([]byte, error), path string) error {
		for i := 0; ; i++ {
			select {
			case <-done:
				return nil
			default:
			}
			if err := keep(fmt.Sprintf("%s-%03d.cpu", name, i), read, path+"/profile?seconds=10"); err != nil {
				return err
			}
		}
	}
	var running errgroup.Group
	running.Go(func() error { return series("hub", fromHub, "") })
	running.Go(func() error { return series("apiserver", fleet.ReadAPIServer, "/debug/pprof") })
	return func() error { return errors.Join(running.Wait(), keep("hub.heap", fromHub, "/heap")) }
}
