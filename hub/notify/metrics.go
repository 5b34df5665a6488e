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

// sinkMetrics are one sink's series.
type sinkMetrics struct {
	delivered, failed, dropped prometheus.Counter
	pending                    prometheus.Gauge
}

func metricsOf(sink string) sinkMetrics {
	return sinkMetrics{
		delivered: requestsTotal.WithLabelValues(sink, "delivered"),
		failed:    requestsTotal.WithLabelValues(sink, "failed"),
		dropped:   requestsTotal.WithLabelValues(sink, "dropped"),
		pending:   pendingEvents.WithLabelValues(sink),
	}
}

func forgetMetrics(sink string) {
	requestsTotal.DeletePartialMatch(prometheus.Labels{"sink": sink})
	pendingEvents.DeleteLabelValues(sink)
}
