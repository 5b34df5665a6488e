// Command images writes the images of Pinion's hub and agent as tarballs, and
// pushes them if it is given a registry.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/internal/image"
)

type options struct{ dir, architecture, registry string }

func main() {
	var o options
	pflag.StringVar(&o.dir, "dir", "dist", "folder for the tarballs")
	pflag.StringVar(&o.architecture, "arch", runtime.GOARCH, "architecture of the nodes, as in GOARCH")
	pflag.StringVar(&o.registry, "push", "", "HOST/PATH to push to, with the credentials of 'docker login'")
	pflag.Parse()

	group, ctx := errgroup.WithContext(context.Background())
	for _, program := range []string{"pinion-hub", "pinion-agent"} {
		group.Go(func() error { return o.produce(ctx, program) })
	}
	if err := group.Wait(); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func (o options) produce(ctx context.Context, program string) error {
	short := program + ":" + strings.ReplaceAll(buildinfo.Version, "+", "_")
	local, err := name.NewTag(short)
	if err != nil {
		return err
	}
	var target name.Tag
	if o.registry != "" {
		// Strict, or a mistyped host would mean Docker Hub.
		if target, err = name.NewTag(o.registry+"/"+short, name.StrictValidation); err != nil {
			return fmt.Errorf("cannot push to %q: give HOST/PATH, such as registry.example/pinion: %w", o.registry, err)
		}
	}
	built, err := image.Build(ctx, image.Program{
		Package: "github.com/pinion-fleet/pinion/cmd/" + program, Architecture: o.architecture, Version: buildinfo.Version,
	})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(o.dir, 0o755); err != nil {
		return err
	}
	file := filepath.Join(o.dir, program+".tar")
	if err := tarball.WriteToFile(file, local, built); err != nil {
		return fmt.Errorf("write %s: %w", file, err)
	}
	fmt.Printf("Wrote %s to %s\n", short, file)
	if o.registry == "" {
		return nil
	}
	if err := remote.Write(target, built, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("push %s: %w", target, err)
	}
	fmt.Printf("Pushed %s\n", target)
	return nil
}
