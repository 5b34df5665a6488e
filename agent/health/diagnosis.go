package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	// maxOffenders is how many objects a report names.
	maxOffenders = 3
	// maxQuoteBytes bounds text taken from another controller, so that one
	// long condition does not crowd out the other offenders.
	maxQuoteBytes = 300
)

// diagnosis is the judgement of one object or pod. The zero value is Met.
type diagnosis struct {
	level   Level
	unknown bool
	message string
	stuck   []StuckPod
}

func progressing(format string, args ...any) diagnosis {
	return diagnosis{level: Progressing, message: fmt.Sprintf(format, args...)}
}

func troubled(format string, args ...any) diagnosis {
	return diagnosis{level: Troubled, message: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) diagnosis {
	return diagnosis{level: Failed, message: fmt.Sprintf(format, args...)}
}

func unreadable(err error) diagnosis {
	return diagnosis{level: Progressing, unknown: true, message: "cannot be read: " + quote(err.Error())}
}

func unobserved() diagnosis { return progressing("its controller has not seen the latest spec") }

// because adds a cause to v, and raises v to its level. A cause that is Met
// changes nothing.
func (v diagnosis) because(cause diagnosis) diagnosis {
	if cause.level != Met {
		v.level = max(v.level, cause.level)
		v.message += ": " + cause.message
	}
	return v
}

// about names the subject of v.
func (v diagnosis) about(subject string) diagnosis {
	if v.level != Met {
		v.message = subject + ": " + v.message
	}
	return v
}

// worstFirst orders by level and then by text, so that the order never depends
// on that of a list from the API server.
func worstFirst(a, b diagnosis) int {
	if a.level == b.level && a.unknown != b.unknown {
		if a.unknown {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(b.level, a.level), cmp.Compare(a.message, b.message))
}

// worst returns the worst of the diagnoses, or Met if there are none.
func worst(diagnoses ...diagnosis) diagnosis {
	if len(diagnoses) == 0 {
		return diagnosis{}
	}
	return slices.MinFunc(diagnoses, worstFirst)
}

// summarize rolls the diagnoses on all objects up into a report.
func summarize(diagnoses []diagnosis) Report {
	unmet := slices.DeleteFunc(slices.Clone(diagnoses), func(v diagnosis) bool { return v.level == Met })
	if len(unmet) == 0 {
		return Report{}
	}
	slices.SortFunc(unmet, worstFirst)

	report := Report{Level: unmet[0].level, Unknown: unmet[0].unknown}
	var parts []string
	for i, v := range unmet {
		if i < maxOffenders {
			parts = append(parts, v.message)
		}
		report.StuckPods = append(report.StuckPods, v.stuck...)
	}
	if rest := len(unmet) - maxOffenders; rest > 0 {
		parts = append(parts, "and "+message.Count(rest, "more object"))
	}
	report.Message = message.Cap(strings.Join(parts, "; "))
	return report
}

// quote prepares text that another controller wrote for use in a message.
func quote(text string) string {
	return strings.TrimSuffix(message.Truncate(text, maxQuoteBytes), ".")
}

// withDetail gives "summary (detail)", or the summary alone.
func withDetail(summary, detail string) string {
	detail = quote(detail)
	if detail == "" {
		return summary
	}
	return summary + " (" + detail + ")"
}
