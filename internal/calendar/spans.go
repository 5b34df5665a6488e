package calendar

import "time"

// Access says whether a cluster may change, and if not, why.
type Access string

// The kinds of access.
const (
	Open Access = "Open"
	// Closed is outside every window.
	Closed   Access = "Closed"
	Excluded Access = "Excluded"
)

// Span is a stretch of time with one kind of access.
type Span struct {
	Interval
	Access Access `json:"access"`
	// Exclusion names the one that holds, if one does.
	Exclusion string `json:"exclusion,omitempty"`
}

// Spans divides the time from from to until, with no gap. It agrees with Next.
func (c Calendar) Spans(from, until time.Time) (spans []Span) {
	for t := from; t.Before(until); {
		span := Span{Interval: Interval{Start: t.UTC(), End: until}, Access: Closed}
		exclusion, name := c.exclusion(t)
		switch start, end := c.window(t); {
		case c.Unreadable() != nil:
		case !exclusion.Start.After(t):
			span.Access, span.Exclusion, span.End = Excluded, name, exclusion.End
		case start.After(t):
			span.End = Earlier(start, exclusion.Start)
		default:
			span.Access, span.End = Open, Earlier(end, exclusion.Start)
		}
		span.End = Earlier(span.End, until).UTC()
		if n := len(spans) - 1; n >= 0 && spans[n].Access == span.Access && spans[n].Exclusion == span.Exclusion {
			spans[n].End = span.End
		} else {
			spans = append(spans, span)
		}
		t = span.End
	}
	return spans
}
