package dist

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sync/errgroup"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/internal/image"
	"github.com/pinion-fleet/pinion/internal/version"
)

// commands is the import path of the folder of Pinion's programs.
const commands = "github.com/pinion-fleet/pinion/cmd/"

var imagePrograms = []string{"pinion-hub", "pinion-agent"}

// Images are those of the hub and the agent, tagged as the chart expects.
type Images struct {
	// Dir gets a tarball of each, named after its program, with Suffix.
	Dir, Suffix string
	// Architecture is that of the nodes, as in GOARCH.
	Architecture string
	// Registry, if set, is the HOST/PATH to push them to.
	Registry string
	// Progress is told of each image, from several goroutines.
	Progress io.Writer
}

// Write builds the images, writes them and pushes them.
func (i Images) Write(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, program := range imagePrograms {
		group.Go(func() error { return i.write(ctx, program) })
	}
	return group.Wait()
}

func (i Images) fileName(program string) string { return program + i.Suffix + ".tar" }

func (i Images) write(ctx context.Context, program string) error {
	short := program + ":" + version.Tag(v1alpha1.Version(buildinfo.Version))
	local, err := name.NewTag(short)
	if err != nil {
		return err
	}
	var target name.Tag
	if i.Registry != "" {
		// Strict, or a mistyped host would mean Docker Hub.
		if target, err = name.NewTag(i.Registry+"/"+short, name.StrictValidation); err != nil {
			return fmt.Errorf("cannot push to %q: give HOST/PATH, such as registry.example/pinion: %w", i.Registry, err)
		}
	}
	built, err := image.Build(ctx, image.Program{Package: commands + program, Architecture: i.Architecture, Version: buildinfo.Version})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(i.Dir, 0o755); err != nil {
		return err
	}
	file := filepath.Join(i.Dir, i.fileName(program))
	if err := tarball.WriteToFile(file, local, built); err != nil {
		return fmt.Errorf("write %s: %w", file, err)
	}
	fmt.Fprintf(i.Progress, "Wrote %s to %s\n", short, file)
	if i.Registry == "" {
		return nil
	}
	if err := remote.Write(target, built, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("push %s: %w", target, err)
	}
	fmt.Fprintf(i.Progress, "Pushed %s\n", target)
	return nil
}
