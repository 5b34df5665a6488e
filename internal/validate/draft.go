package validate

import (
	"context"
	"testing/fstest"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
)

// ReadProfiles returns the AddOnProfiles in a file as the API server would store them, with their defaults. The report has
// what is wrong with each of the file's objects by itself, such as a misspelt field. The rules that need a hub are left to it.
func ReadProfiles(ctx context.Context, name string, data []byte) (profiles []*v1alpha1.AddOnProfile, _ Report, _ error) {
	const file = "file"
	objects, notes, err := manifest.Objects(fstest.MapFS{file: {Data: data}}, file)
	if err != nil {
		return nil, Report{}, err
	}
	c := &checker{display: func(string) string { return name }, first: map[string]manifest.Position{}}
	if c.kinds, err = definitions(); err != nil {
		return nil, Report{}, err
	}
	// What was passed over may be the very profile that was meant.
	for _, note := range notes {
		c.add(note.Position, Problem{Severity: Error, Message: note.Text})
	}
	for i := range objects {
		s := &subject{Object: &objects[i], checker: c}
		if err := s.checkAlone(ctx); err != nil {
			return nil, Report{}, err
		}
		if p, isProfile := s.typed.(*v1alpha1.AddOnProfile); isProfile {
			profiles = append(profiles, p)
		}
	}
	return profiles, c.report(len(objects)), nil
}
