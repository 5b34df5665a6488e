package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// The API's bounds on the parts of a finding.
const (
	maxObject = 400
	maxRemedy = 256
)

var severities = []v1alpha1.Severity{v1alpha1.SeverityBlocking, v1alpha1.SeverityWarning, v1alpha1.SeverityWaived}

// SumFindings applies the waivers and returns the findings as a status shows them: the counts
// stay exact, the list is capped, and the same findings in any order give the same result.
func SumFindings(found []v1alpha1.Finding, waived v1alpha1.Waivers) v1alpha1.Findings {
	found = slices.Clone(found)
	sum := v1alpha1.Findings{Total: int32(len(found))}
	for i := range found {
		if waived.Has(found[i].Name) {
			found[i].Severity = v1alpha1.SeverityWaived
		}
		if found[i].Severity == v1alpha1.SeverityBlocking {
			sum.Blocking++
		}
	}
	worse := func(a, b v1alpha1.Finding) int {
		return slices.Index(severities, a.Severity) - slices.Index(severities, b.Severity)
	}
	slices.SortFunc(found, func(a, b v1alpha1.Finding) int {
		return cmp.Or(worse(a, b), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})

	// Take the names in turn, so that a thousand of one do not hide another.
	turn := make([]int, len(found))
	order := make([]int, len(found))
	for i := range found {
		order[i] = i
		if i > 0 && found[i].Name == found[i-1].Name && found[i].Severity == found[i-1].Severity {
			turn[i] = turn[i-1] + 1
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(worse(found[a], found[b]), turn[a]-turn[b]) })
	order = order[:min(len(order), v1alpha1.MaxFindings)]
	slices.Sort(order)
	for _, i := range order {
		f := found[i]
		f.Object, f.Message, f.Remedy = message.Truncate(f.Object, maxObject), message.Cap(f.Message), message.Truncate(f.Remedy, maxRemedy)
		sum.Items = append(sum.Items, f)
	}
	return sum
}

// ExplainFindings words the worst of some findings, of which at least one blocks.
func ExplainFindings(sum v1alpha1.Findings) string {
	worst := sum.Items[0]
	text := fmt.Sprintf("%s: %s: %s. %s", worst.Name, worst.Object, worst.Message, worst.Remedy)
	if sum.Blocking > 1 {
		text += fmt.Sprintf(" (and %d more in status.findings)", sum.Blocking-1)
	}
	return message.Cap(text)
}
