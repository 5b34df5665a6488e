package notify

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	requestsTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "pinion_sink_requests_total",
		Help: "Requests to an event sink, by result: delivered, failed (to be tried again) or dropped. Dropped also counts the events that the hub could not keep.",
	}, []string{"sink", "result"})
	pendingEvents = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "pinion_sink_pending_events",
		Help: "Events that wait for an event sink.",
	}, []string{"sink"})
)

// meters are one sink's series.
type meters struct {
	delivered, failed, dropped prometheus.Counter
	pending                    prometheus.Gauge
}

func metersOf(sink string) meters {
	return meters{
		delivered: requestsTotal.WithLabelValues(sink, "delivered"),
		failed:    requestsTotal.WithLabelValues(sink, "failed"),
		dropped:   requestsTotal.WithLabelValues(sink, "dropped"),
		pending:   pendingEvents.WithLabelValues(sink),
	}
}

func forgetMeters(sink string) {
	requestsTotal.DeletePartialMatch(prometheus.Labels{"sink": sink})
	pendingEvents.DeleteLabelValues(sink)
}
