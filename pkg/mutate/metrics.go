package mutate

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Why an object passed without a decision.
const (
	causeBadReview  = "bad-review"
	causeBadObject  = "bad-object"
	causeTooLarge   = "too-large"
	causeOverloaded = "overloaded"
	causeLookup     = "lookup-failed"
	causePanic      = "panic"
)

type metrics struct {
	decisions *prometheus.CounterVec
	duration  *prometheus.HistogramVec
	errors    *prometheus.CounterVec
	uncached  prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	m := metrics{
		decisions: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "pvc_tether_decisions_total", Help: "Claims admitted, by reason. Dry runs are not counted.",
		}, []string{"reason"}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "pvc_tether_admission_duration_seconds", Help: "Time taken to answer the API server.",
			Buckets: []float64{.00025, .001, .0025, .01, .025, .1, .25, 1, 2.5},
		}, []string{"webhook"}),
		errors: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "pvc_tether_admission_errors_total", Help: "Requests that passed without a decision, by cause.",
		}, []string{"cause"}),
		uncached: factory.NewCounter(prometheus.CounterOpts{
			Name: "pvc_tether_cache_guard_templates_total", Help: "Templates whose KFP v1 caching was turned off.",
		}),
	}
	// Series start at zero, or an alert on their increase would miss the first event.
	for _, reason := range ownerref.Reasons(ownerref.AtAdmission) {
		m.decisions.WithLabelValues(reasonLabel(reason))
	}
	for _, cause := range []string{causeBadReview, causeBadObject, causeTooLarge, causeOverloaded, causeLookup, causePanic} {
		m.errors.WithLabelValues(cause)
	}
	return m
}

func reasonLabel(reason ownerref.Reason) string { return cmp.Or(string(reason), "untouched") }
