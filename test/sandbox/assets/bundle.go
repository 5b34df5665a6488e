package assets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// BundleDir is the folder of a package, beside its bin, that holds OCM's CRDs.
const BundleDir = "share"

// BundleOCMCRDs copies OCM's CRDs and their license into the package at root,
// whose sandbox then needs no Go to read them.
func BundleOCMCRDs(ctx context.Context, root string) (err error) {
	version, err := ocmVersion(ctx)
	if err != nil {
		return fmt.Errorf("get OCM's CRDs: %w", err)
	}
	scratch, err := os.MkdirTemp("", "pinion-bundle-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	module, err := downloadModule(ctx, scratch, ocmModule+"@"+version)
	if err != nil {
		return fmt.Errorf("get OCM's CRDs: %w", err)
	}
	dir := bundleIn(root, version)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, file := range slices.Concat(ocmCRDs, []string{"LICENSE"}) {
		if err := copyFile(filepath.Join(dir, path.Base(file)), filepath.Join(module, file), 0o644); err != nil {
			return fmt.Errorf("bundle OCM's CRDs: %w", err)
		}
	}
	return nil
}

func bundleIn(root, version string) string { return filepath.Join(root, BundleDir, "ocm-"+version) }

// findBundle returns the CRDs' folder, if this program is in a package that has one.
func findBundle(version string) (dir string, ok bool) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	dir = bundleIn(filepath.Dir(filepath.Dir(self)), version)
	return dir, err == nil && exists(dir)
}

func readBundle(dir string) ([][]byte, error) {
	var crds [][]byte
	for _, file := range ocmCRDs {
		crd, err := os.ReadFile(filepath.Join(dir, path.Base(file)))
		if err != nil {
			return nil, fmt.Errorf("read OCM's CRDs: %w: unpack the package again", err)
		}
		crds = append(crds, crd)
	}
	return crds, nil
}
