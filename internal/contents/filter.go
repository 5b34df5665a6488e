package contents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Verdict says whether an add-on on a cluster is what a filter looks for.
type Verdict string

// The verdicts.
const (
	Affected   Verdict = "Affected"
	Unknown    Verdict = "Unknown"
	Unaffected Verdict = "Unaffected"
)

// Finding is a verdict with its evidence.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	// Why is what matched, or why there is no telling. It is empty for Unaffected.
	Why string `json:"why,omitempty"`
}

func unknown(format string, args ...any) Finding {
	return Finding{Unknown, message.Clean(fmt.Sprintf(format, args...))}
}

// Or returns the finding on something of which either part may match.
func (f Finding) Or(other Finding) Finding {
	if f.Verdict == Affected || (f.Verdict == Unknown && other.Verdict != Affected) {
		return f
	}
	return other
}

// Filter looks for an application version, an image, or both. The zero value looks for nothing.
type Filter struct {
	appVersion *version.Range
	image      *pattern
}

// NewFilter reads a range of versions and a pattern of images. Either may be empty.
func NewFilter(appVersion, image string) (f Filter, err error) {
	if strings.TrimSpace(appVersion) != "" {
		r, err := version.ParseRange(v1alpha1.Range(appVersion))
		if err != nil {
			return Filter{}, err
		}
		f.appVersion = &r
	}
	if strings.TrimSpace(image) != "" {
		if f.image, err = parsePattern(image); err != nil {
			return Filter{}, err
		}
	}
	return f, nil
}

// Empty reports whether the filter looks for nothing.
func (f Filter) Empty() bool { return f == Filter{} }

// Judge says whether an installation has all that a filter, which is not empty, looks for.
func (f Filter) Judge(in Installation) Finding {
	var parts []Finding
	if f.appVersion != nil {
		parts = append(parts, f.judgeAppVersion(in))
	}
	if f.image != nil {
		parts = append(parts, f.judgeImages(in))
	}
	for _, verdict := range []Verdict{Unaffected, Unknown} {
		if i := slices.IndexFunc(parts, func(part Finding) bool { return part.Verdict == verdict }); i >= 0 {
			return parts[i]
		}
	}
	return parts[len(parts)-1]
}

func (f Filter) judgeAppVersion(in Installation) Finding {
	found := Finding{Verdict: Unaffected}
	for _, c := range in.candidates {
		v, err := version.Parse(c.AppVersion)
		core, _, _ := strings.Cut(string(v), "-")
		switch {
		case c.AppVersion == "":
			found = found.Or(unknown("it has no known appVersion"))
		case err != nil:
			found = found.Or(unknown("its appVersion %s is no semantic version", c.AppVersion))
		case f.appVersion.Contains(v):
			return Finding{Affected, "appVersion " + message.Clean(c.AppVersion)}
		case f.appVersion.Contains(v1alpha1.Version(core)):
			found = found.Or(unknown("its appVersion %s may be a build of %s", c.AppVersion, core))
		}
	}
	if doubt := cmp.Or(in.doubt, in.appVersionDoubt); doubt != "" {
		found = found.Or(unknown("%s", doubt))
	}
	return found
}

func (f Filter) judgeImages(in Installation) Finding {
	found := Finding{Verdict: Unaffected}
	for _, c := range in.candidates {
		for _, image := range c.Images {
			found = found.Or(f.image.judge(image, in.rewrites))
		}
		if c.Incomplete != "" {
			found = found.Or(unknown("not all of its images are known: %s", c.Incomplete))
		}
	}
	if doubt := cmp.Or(in.doubt, in.imagesDoubt); doubt != "" {
		found = found.Or(unknown("%s", doubt))
	}
	return found
}
