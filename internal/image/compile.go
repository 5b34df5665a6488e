package image

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pinion-fleet/pinion/internal/buildinfo"
)

// Platform is where a program runs, as values of GOOS and GOARCH.
type Platform struct{ OS, Architecture string }

func (p Platform) String() string { return p.OS + "/" + p.Architecture }

// Compile builds main packages into dir, in the module of the working directory,
// as static programs of the given version with no debugging information.
func Compile(ctx context.Context, platform Platform, version, dir string, packages ...string) error {
	// Only the linker's flags differ from those of `make build`, whose cache this shares.
	args := []string{"build", "-ldflags=-s -w " + buildinfo.LinkerFlag(version), "-o", dir + string(filepath.Separator)}
	cmd := exec.CommandContext(ctx, "go", append(args, packages...)...)
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s for %s: %w\n%s", strings.Join(packages, ", "), platform, err, output)
	}
	return nil
}
