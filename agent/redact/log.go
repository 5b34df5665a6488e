package redact

import (
	"errors"
	"slices"

	"github.com/go-logr/logr"
)

// Logger returns a logger that writes through another, without the secrets.
func (s *Set) Logger(next logr.Logger) logr.Logger {
	return logr.New(sink{next: next.WithCallDepth(2), hidden: s})
}

type sink struct {
	next   logr.Logger
	hidden *Set
}

func (sink) Init(logr.RuntimeInfo) {}

func (s sink) Enabled(level int) bool { return s.next.V(level).Enabled() }

func (s sink) Info(level int, text string, fields ...any) {
	s.next.V(level).Info(s.hidden.Text(text), s.clean(fields)...)
}

func (s sink) Error(err error, text string, fields ...any) {
	if err != nil {
		err = errors.New(s.hidden.Text(err.Error()))
	}
	s.next.Error(err, s.hidden.Text(text), s.clean(fields)...)
}

func (s sink) WithValues(fields ...any) logr.LogSink {
	return sink{next: s.next.WithValues(s.clean(fields)...), hidden: s.hidden}
}

func (s sink) WithName(name string) logr.LogSink {
	return sink{next: s.next.WithName(name), hidden: s.hidden}
}

// clean redacts the values among a log entry's alternating keys and values.
func (s sink) clean(fields []any) []any {
	fields = slices.Clone(fields)
	for i := 1; i < len(fields); i += 2 {
		switch value := fields[i].(type) {
		case string:
			fields[i] = s.hidden.Text(value)
		case error:
			fields[i] = s.hidden.Text(value.Error())
		}
	}
	return fields
}
