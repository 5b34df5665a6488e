package version

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Range is a set of versions. The zero value holds none.
type Range struct {
	all         bool
	constraints *semver.Constraints
}

// term is one comparison of a range, with any space after its operator.
var term = regexp.MustCompile(`[<>=!~^]*\s*[^\s,|]+`)

// ParseRange reads a range; an empty one holds every version. A prerelease is
// in a range if its precedence is. An error gives the position of the fault.
func ParseRange(text v1alpha1.Range) (Range, error) {
	s := strings.TrimSpace(string(text))
	if s == "" {
		return Range{all: true}, nil
	}
	constraints, err := semver.NewConstraint(s)
	if err == nil {
		constraints.IncludePrerelease = true
		return Range{constraints: constraints}, nil
	}
	position, fault := len(text), "the end"
	for _, at := range term.FindAllStringIndex(string(text), -1) {
		raw := string(text[at[0]:at[1]])
		part := strings.TrimSpace(raw)
		if _, err := semver.NewConstraint(part); err != nil && part != "-" {
			position, fault = at[1]-len(part)+1, fmt.Sprintf("%q", part)
			break
		}
	}
	return Range{}, fmt.Errorf(`%q is not a range of versions: see %s at position %d. Write one such as ">=1.2.0 <2.0.0" or "1.31.x"`, text, fault, position)
}

// Contains reports whether a version is valid and in the range.
func (r Range) Contains(v v1alpha1.Version) bool {
	s := parsed(v)
	return s != nil && (r.all || (r.constraints != nil && r.constraints.Check(s)))
}

// In reports whether a version is in a range. Nothing is in a malformed one.
func In(v v1alpha1.Version, text v1alpha1.Range) bool {
	r, _ := ParseRange(text) // the zero Range holds nothing
	return r.Contains(v)
}

var kubernetesCore = regexp.MustCompile(`^v?(\d+\.\d+\.\d+)`)

// Kubernetes returns a cluster's version without its vendor's suffix, which
// semver would take for a prerelease. It is empty if there is no telling.
func Kubernetes(reported string) v1alpha1.Version {
	if match := kubernetesCore.FindStringSubmatch(strings.TrimSpace(reported)); match != nil {
		return v1alpha1.Version(match[1])
	}
	return ""
}

// Line returns the major and minor numbers of a valid version.
func Line(v v1alpha1.Version) (major, minor uint64) {
	if s := parsed(v); s != nil {
		return s.Major(), s.Minor()
	}
	return 0, 0
}
