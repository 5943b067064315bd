package controller

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

type metrics struct {
	releases *prometheus.CounterVec
	coOwners prometheus.Counter
	errors   prometheus.Counter
	expired  prometheus.Counter
	lost     prometheus.Counter

	collected, collectedBytes *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	m := metrics{
		releases: factory.NewCounterVec(prometheus.CounterOpts{Name: "pvc_tether_releases_total", Help: "Claims released after admission, by reason."}, []string{"reason"}),
		coOwners: factory.NewCounter(prometheus.CounterOpts{Name: "pvc_tether_co_owners_added_total", Help: "Workflows added as further owners of a claim."}),
		lost:     factory.NewCounter(prometheus.CounterOpts{Name: "pvc_tether_lost_claims_total", Help: "Claims that were deleted although a release was due."}),
		expired:  factory.NewCounter(prometheus.CounterOpts{Name: "pvc_tether_expired_claims_total", Help: "Claims that this replica let go or deleted, after the five checks."}),
		errors:   factory.NewCounter(prometheus.CounterOpts{Name: "pvc_tether_reconcile_errors_total", Help: "Failed attempts to change or delete a claim."}),
		collected: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "pvc_tether_collected_total", Help: "Tethered or expiring claims that were deleted, by cause. Each replica counts them all.",
		}, []string{"cause"}),
		collectedBytes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "pvc_tether_collected_bytes_total", Help: "Size of their volumes, once the claims are gone, without Retain ones. Each replica counts them all.",
		}, []string{"cause"}),
	}
	for why := range causeSentences {
		m.collected.WithLabelValues(string(why))
		m.collectedBytes.WithLabelValues(string(why))
	}
	for _, reason := range ownerref.Reasons(ownerref.AtRelease) {
		m.releases.WithLabelValues(string(reason))
	}
	return m
}
