package manual

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
)

func TestTroubleshootingHasEveryReasonAndFinding(t *testing.T) {
	if err := checkReasons(readPage(t, "docs/troubleshooting.md"), declared(t, "Reason|Check")); err != nil {
		t.Error(err)
	}
}

func TestEveryReasonHasAMeaningAndTheGuideGivesItsRemedy(t *testing.T) {
	guide := readPage(t, "docs/troubleshooting.md")
	for _, name := range declared(t, "Reason") {
		reason := v1alpha1.Reason(name)
		remedy := cmp.Or(pinstate.MeaningOf(reason).Remedy, "Nothing")
		givesIt := func(r row) bool {
			// The table of successes has no column for a remedy.
			return slices.Contains(r.names, name) && slices.Concat(r.cells, []string{"Nothing"})[2] == remedy
		}
		if !pinstate.Known(reason) {
			t.Errorf("internal/pinstate/reasons.go lacks %s", name)
		} else if !slices.ContainsFunc(guide.rows, givesIt) {
			t.Errorf("no row of %s gives the remedy of %s: %q", guide.path, name, remedy)
		}
	}
}

func TestAMissingOrStaleReasonIsFound(t *testing.T) {
	p := sample("See ~SinkRefused~.\n\n| Reason | Meaning | What to do |\n|-|-|-|\n| ~LowDisk~ | Full | |\n| ~Renamed~ | Gone | Wait |")
	err := checkReasons(p, declared(t, "Reason|Check"))
	for _, want := range []string{"no row for SinkRefused", "no row for EmptyDir", "LowDisk has an empty cell", "the API has no Renamed"} {
		finds(t, err, want)
	}
}

// declared returns the values of the API's constants whose type matches a pattern.
func declared(t *testing.T, types string) (names []string) {
	t.Helper()
	files, err := fs.Glob(checkout, "apis/v1alpha1/*.go")
	must(t, err)
	constant := regexp.MustCompile(`\w+ +(?:` + types + `) += "(\w+)"`)
	for _, file := range files {
		source, err := fs.ReadFile(checkout, file)
		must(t, err)
		for _, m := range constant.FindAllSubmatch(source, -1) {
			names = append(names, string(m[1]))
		}
	}
	return names
}

// checkReasons requires a full row for each name, and a name for each row.
func checkReasons(p page, declared []string) error {
	var (
		errs      []error
		explained []string
	)
	for _, r := range p.rows {
		explained = append(explained, r.names...)
		if slices.Contains(r.cells, "") {
			errs = append(errs, fmt.Errorf("%s: the row of %s has an empty cell", p.path, r.cells[0]))
		}
	}
	for _, name := range declared {
		if !slices.Contains(explained, name) {
			errs = append(errs, fmt.Errorf("%s has no row for %s", p.path, name))
		}
	}
	for _, name := range explained {
		if !slices.Contains(declared, name) {
			errs = append(errs, fmt.Errorf("%s: the API has no %s", p.path, name))
		}
	}
	return errors.Join(errs...)
}
