package assets

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"

	// The import puts the module in the build information of whatever links this package.
	_ "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/test/sandbox/internal/process"
)

const ocmModule = "open-cluster-management.io/api"

// ocmCRDs are the CRDs that a hub gets, by their place in the module.
var ocmCRDs = []string{
	"cluster/v1/0000_00_clusters.open-cluster-management.io_managedclusters.crd.yaml",
	"addon/v1beta1/0000_00_addon.open-cluster-management.io_clustermanagementaddons.crd.yaml",
	"addon/v1beta1/0000_01_addon.open-cluster-management.io_managedclusteraddons.crd.yaml",
	"addon/v1beta1/0000_02_addon.open-cluster-management.io_addondeploymentconfigs.crd.yaml",
	"addon/v1alpha1/0000_03_addon.open-cluster-management.io_addontemplates.crd.yaml",
	"cluster/v1beta1/0000_02_clusters.open-cluster-management.io_placements.crd.yaml",
	"cluster/v1beta1/0000_03_clusters.open-cluster-management.io_placementdecisions.crd.yaml",
	"work/v1/0000_00_work.open-cluster-management.io_manifestworks.crd.yaml",
}

// FetchOCMCRDs returns the YAML of the OCM CRDs that Pinion uses, from the
// version of OCM's API module that this program was built with. The module
// embeds none of them, so outside a package the first call needs Go on the PATH.
func FetchOCMCRDs(ctx context.Context, progress io.Writer) ([][]byte, error) {
	version, err := ocmVersion(ctx)
	if err != nil {
		return nil, fmt.Errorf("get OCM's CRDs: %w", err)
	}
	if dir, ok := findBundle(version); ok {
		return readBundle(dir)
	}
	cache, err := cacheDir()
	if err != nil {
		return nil, err
	}
	// Each file is an entry of its own, so a cache stays valid when the list grows.
	var crds [][]byte
	for _, file := range ocmCRDs {
		entry := filepath.Join(cache, "ocm-"+version, filepath.Base(file))
		err := ensure(ctx, entry, progress, func(out, scratch string) error {
			dir, err := downloadModule(ctx, scratch, ocmModule+"@"+version)
			if err != nil {
				return err
			}
			return copyFile(filepath.Join(out, "crd.yaml"), filepath.Join(dir, file), 0o644)
		})
		if err != nil {
			return nil, fmt.Errorf("get OCM's CRDs: %w", err)
		}
		crd, err := os.ReadFile(filepath.Join(entry, "crd.yaml"))
		if err != nil {
			return nil, fmt.Errorf("%w: delete %s to have it fetched again", err, entry)
		}
		crds = append(crds, crd)
	}
	return crds, nil
}

func ocmVersion(ctx context.Context) (string, error) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == ocmModule {
				return dep.Version, nil
			}
		}
	}
	// A test binary may list no dependencies, but it runs inside its module.
	version, err := goOutput(ctx, goCommand("", "list", "-m", "-f", "{{.Version}}", ocmModule))
	return string(bytes.TrimSpace(version)), err
}

// downloadModule returns the folder of a module in Go's module cache.
func downloadModule(ctx context.Context, scratch, module string) (string, error) {
	// An empty module keeps Go from editing one that encloses the cache folder.
	if err := os.WriteFile(filepath.Join(scratch, "go.mod"), []byte("module scratch\n"), 0o644); err != nil {
		return "", err
	}
	output, err := goOutput(ctx, goCommand(scratch, "mod", "download", "-json", module))
	var result struct{ Dir, Error string }
	decodeErr := json.Unmarshal(output, &result)
	switch {
	case result.Error != "":
		return "", errors.New(result.Error)
	case err != nil:
		return "", err
	}
	return result.Dir, decodeErr
}

func goOutput(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := process.Run(ctx, cmd)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		err = fmt.Errorf("go is not on the PATH: install it to read the module %s, or run pinion-sandbox from the bin/ of a whole package, whose %s/ has them", ocmModule, BundleDir)
	case err != nil:
		err = fmt.Errorf("go %s: %w\n%s", cmd.Args[1], err, process.Tail(stderr.Bytes()))
	}
	return stdout.Bytes(), err
}
