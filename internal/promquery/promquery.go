// Package promquery asks a server with Prometheus' API for a metric's readings.
//
// Whatever goes wrong becomes a reading with no value, in words that stay the same while the
// cause does, and that quote no credentials. It follows no redirect, and bounds each answer.
package promquery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/metric"
)

const (
	// Timeout bounds one query.
	Timeout = 10 * time.Second
	// maxAnswerBytes is several times what maxPoints of one series take.
	maxAnswerBytes = 2 << 20
	// maxPoints is below the 11,000 that Prometheus allows.
	maxPoints       = 10_000
	maxProblemBytes = 256
)

// Client reads metrics with the Secrets of one namespace. It is safe for concurrent use.
type Client struct {
	Secrets   client.Reader
	Namespace string

	transports sync.Map // an *http.Transport for each content of ca.crt
}

// Span is the times to read: End, and every Step before it back to Start. The zero Start and Step read End alone.
type Span struct {
	Start, End time.Time
	Step       time.Duration
}

// Read returns a query's readings in order. The last is for the span's end. answered is false if the server gave none.
func (c *Client) Read(ctx context.Context, m *v1alpha1.Metric, query string, span Span) (readings []metric.Reading, answered bool) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	times := rangeOf(span)
	series, err := c.query(ctx, m, query, times)
	if err != nil {
		return []metric.Reading{{At: span.End, Problem: message.Truncate(explain(err), maxProblemBytes)}}, false
	}
	return readingsOf(series, times, span.End), true
}

// rangeOf counts whole steps back from the end, so that a reading falls on it.
func rangeOf(span Span) promv1.Range {
	end := span.End.Truncate(time.Millisecond)
	length := max(end.Sub(cmp.Or(span.Start, end)), 0)
	step := max(span.Step, length/maxPoints+time.Second).Truncate(time.Second)
	return promv1.Range{Start: end.Add(-length.Truncate(step)), End: end, Step: step}
}

func (c *Client) query(ctx context.Context, m *v1alpha1.Metric, query string, times promv1.Range) (model.Matrix, error) {
	login, err := c.login(ctx, m.SecretRef)
	if err != nil {
		return nil, err
	}
	server, err := api.NewClient(api.Config{Address: m.Address, Client: &http.Client{
		Transport: login, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, err
	}
	value, warnings, err := promv1.NewAPI(server).QueryRange(ctx, query, times, promv1.WithTimeout(Timeout))
	if err != nil {
		return nil, err
	}
	// Prometheus' own remarks are on the query's style. Any other says that a part of the data is missing, as Thanos does.
	if i := slices.IndexFunc(warnings, func(w string) bool { return !strings.HasPrefix(w, "PromQL ") }); i >= 0 {
		return nil, fmt.Errorf("the answer may be partial: %s", warnings[i])
	}
	series, isMatrix := value.(model.Matrix)
	if !isMatrix {
		return nil, errors.New("the answer is not that of a range query")
	}
	return series, nil
}

// readingsOf judges each time by itself, since one series may take another's place as pods are replaced.
func readingsOf(series model.Matrix, times promv1.Range, end time.Time) (readings []metric.Reading) {
	byTime := map[model.Time][]float64{}
	for _, one := range series {
		for _, point := range one.Values {
			byTime[point.Timestamp] = append(byTime[point.Timestamp], float64(point.Value))
		}
	}
	// A server that caches may align the times to the step, so only a whole step without one is a gap.
	due := times.Start
	gapUntil := func(last time.Time) {
		const noData = "the query gives no data: check its names and labels"
		readings = append(readings, metric.Reading{At: calendar.Sooner(due, last), Problem: noData}, metric.Reading{At: last, Problem: noData})
	}
	for _, at := range slices.Sorted(maps.Keys(byTime)) {
		if before := at.Time().Add(-times.Step); !before.Before(due) {
			gapUntil(before)
		}
		due = at.Time().Add(times.Step)
		reading := metric.Reading{At: at.Time(), Value: byTime[at][0]}
		if n := len(byTime[at]); n > 1 {
			reading.Problem = fmt.Sprintf("the query gives %d series: reduce them to one, as with sum() or max()", n)
		} else if math.IsNaN(reading.Value) {
			reading.Problem = "the query gives NaN, as a ratio does when there is no traffic"
		}
		readings = append(readings, reading)
	}
	if last := len(readings) - 1; last >= 0 && end.Sub(readings[last].At) < times.Step {
		readings[last].At = end
		return readings
	}
	gapUntil(end)
	return readings
}

func explain(err error) string {
	if refused, is := errors.AsType[*promv1.Error](err); is {
		if refused.Type == promv1.ErrBadResponse && !strings.Contains(refused.Msg, "response code") {
			return "the answer is not that of Prometheus' API: check the address"
		}
		// Its detail is the whole body, which may be anything.
		return "the server answers " + refused.Msg
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return "the query gives too many series: reduce them to one, as with sum() or max()"
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("the server did not answer within %s", Timeout)
	}
	// The wrapping errors have the whole query, and a port that changes each time.
	if failed, is := errors.AsType[*net.OpError](err); is {
		return fmt.Sprintf("the server cannot be reached: %v", failed.Err)
	}
	if failed, is := errors.AsType[*url.Error](err); is {
		return fmt.Sprintf("the server cannot be reached: %v", failed.Err)
	}
	return err.Error()
}
