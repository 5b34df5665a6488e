package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/patch"
	"github.com/pinion-fleet/pinion/internal/values"
)

// maxInputBytes bounds a file named by a flag. It leaves room for comments
// around the largest values that a spec can hold.
const maxInputBytes = 4 << 20

// readInput reads a file, or standard input for "-".
func (a *app) readInput(path string) ([]byte, error) {
	in := a.In
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = f.Close() }()
		in = f
	}
	data, err := io.ReadAll(io.LimitReader(in, maxInputBytes+1))
	if len(data) > maxInputBytes {
		err = errors.Join(err, fmt.Errorf("%s is over the limit of %d MiB: check that it is the right file", path, maxInputBytes>>20))
	}
	return data, err
}

// readValues merges values files in order.
func (a *app) readValues(paths []string) (values.Values, error) {
	var merged values.Values
	for _, path := range paths {
		data, err := a.readInput(path)
		if err != nil {
			return nil, fmt.Errorf("reading values: %w", err)
		}
		parsed, err := chart.ParseValues(data)
		if err != nil {
			return nil, fmt.Errorf("reading values from %s: %w", path, err)
		}
		merged = values.Merge(merged, parsed)
	}
	return merged, values.Check(merged.Raw())
}

// readPatches joins the lists of patches in some files. The result is never nil.
func (a *app) readPatches(paths []string) (v1alpha1.Patches, error) {
	joined := v1alpha1.Patches{}
	for _, path := range paths {
		data, err := a.readInput(path)
		if err != nil {
			return nil, fmt.Errorf("reading patches: %w", err)
		}
		patches, err := patch.ParseFile(data)
		if err != nil {
			return nil, fmt.Errorf("reading patches from %s: %w", path, err)
		}
		joined = append(joined, patches...)
	}
	return joined, nil
}
