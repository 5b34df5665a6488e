package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/deploy"
)

// Release is another build of Pinion than the one in BinDir.
type Release struct {
	// Version is the one that it was built as. An agent that is pinned to it runs its program.
	Version string
	// Dir is the absolute folder of its programs, and of what its `make manifests` writes.
	Dir string
}

func (r *Release) manifests() ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, name := range []string{"base.yaml", "hub.yaml"} {
		path := filepath.Join(r.Dir, name)
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		objects, err := deploy.Decode(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// UpgradeHub applies this source's CRDs, roles and webhooks, replaces pinion-hub with
// the one in BinDir, and returns when that is ready. Each agent moves with its pin.
func (s *Sandbox) UpgradeHub(ctx context.Context) error {
	hub, err := s.program(Hub)
	if err != nil {
		return err
	}
	crds, err := s.applyChart(ctx, nil, nil)
	if err != nil {
		return fmt.Errorf("upgrade the chart: %w", err)
	}
	if err := hub.latest().await(ctx, func(context.Context) error { return s.hub.serves(crds) }); err != nil {
		return err
	}
	hub.mu.Lock()
	hub.child.Terminate(grace)
	s.useCurrentHub(hub)
	hub.mu.Unlock()
	return s.StartProcess(ctx, Hub)
}

// Executable returns the path of the program that was last started for Hub or a spoke.
func (s *Sandbox) Executable(name string) (string, error) {
	p, err := s.program(name)
	if err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.path, nil
}

// agentPath returns the program for an agent's pod that has these arguments.
func (s *Sandbox) agentPath(args []string) string {
	if earlier := s.opts.Earlier; earlier != nil && slices.Contains(args, "--release="+earlier.Version) {
		return filepath.Join(earlier.Dir, agentProgram)
	}
	return filepath.Join(s.opts.BinDir, agentProgram)
}
