package charts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

type stage string

const (
	install        stage = "Install"
	upgrade        stage = "Upgrade"
	rollback       stage = "Rollback"
	recovery       stage = "Recovery"
	uninstall      stage = "Uninstall"
	adoption       stage = "Adoption"
	adoptedUpgrade stage = "Its upgrade"
)

var stages = []stage{install, upgrade, rollback, recovery, uninstall, adoption, adoptedUpgrade}

type outcome string

const (
	same    outcome = "same"
	differs outcome = "DIFFERS"
	failed  outcome = "FAILED"
	// notCompared is a stage that Pinion completed, and Helm did not.
	notCompared outcome = "Pinion only"
	bothFailed  outcome = "both fail"
	notRun      outcome = "not run"
)

// row is the result of one pair.
type row struct {
	pair     pair
	outcomes map[stage]outcome
	// helmFailure is why some stages were not compared, or nil.
	helmFailure error
}

func (r row) String() string {
	cells := []string{r.pair.name, r.pair.older.version.String(), r.pair.newer.version.String()}
	for _, s := range stages {
		cells = append(cells, string(cmp.Or(r.outcomes[s], notRun)))
	}
	return markdownRow(cells)
}

func markdownRow(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }

// table prints as Markdown, followed by what could not be judged.
type table []row

func (t table) String() string {
	header := []string{"Chart", "From", "To"}
	for _, s := range stages {
		header = append(header, string(s))
	}
	lines := []string{markdownRow(header), strings.Repeat("|---", len(header)) + "|"}
	var notes []string
	for _, r := range slices.SortedFunc(slices.Values(t), func(a, b row) int { return cmp.Compare(a.pair.name, b.pair.name) }) {
		lines = append(lines, r.String())
		if r.helmFailure != nil {
			firstLine, _, _ := strings.Cut(r.helmFailure.Error(), "\n")
			notes = append(notes, fmt.Sprintf("%s cannot be judged from its %.400s", r.pair.name, firstLine))
		}
	}
	return strings.Join(slices.Concat(lines, []string{""}, notes), "\n") + "\n"
}
