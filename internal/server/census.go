package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/server/cache"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var (
	claimsMetric = prometheus.NewDesc("pvc_tether_claims", "Claims in the cluster, by state. Each replica reports them all.", []string{"state"}, nil)
	bytesMetric  = prometheus.NewDesc("pvc_tether_claim_bytes", "Size of the claims in the cluster, by state. Each replica reports them all.", []string{"state"}, nil)
	dueMetric    = prometheus.NewDesc("pvc_tether_due_bytes", "Size of the expiring claims whose deadline is within a time. Each replica reports them all.", []string{"within"}, nil)

	horizons = map[string]time.Duration{"1d": 24 * time.Hour, "7d": 7 * 24 * time.Hour}
)

// census totals the claims at each scrape.
type census struct{ cache *cache.Cache }

func (census) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- claimsMetric
	descriptions <- bytesMetric
	descriptions <- dueMetric
}

// Collect reports nothing while the caches fill, since a part would pass for the whole.
func (c census) Collect(metrics chan<- prometheus.Metric) {
	if !c.cache.Usable() {
		return
	}
	claims, bytes, due := map[lifetime.State]float64{}, map[lifetime.State]float64{}, map[string]float64{}
	now := time.Now()
	c.cache.EachClaim(func(claim lifetime.Claim, namespace ownerref.Namespace) {
		state := lifetime.StateOf(claim.Claim, namespace)
		claims[state]++
		bytes[state] += float64(claim.Bytes)
		if state != lifetime.Expiring {
			return
		}
		deadline := lifetime.Forecast(c.cache.Around(claim), now).Deadline
		for within, length := range horizons {
			if !deadline.IsZero() && deadline.Sub(now) <= length {
				due[within] += float64(claim.Bytes)
			}
		}
	})
	for _, state := range lifetime.Plain() {
		metrics <- prometheus.MustNewConstMetric(claimsMetric, prometheus.GaugeValue, claims[state], string(state))
		metrics <- prometheus.MustNewConstMetric(bytesMetric, prometheus.GaugeValue, bytes[state], string(state))
	}
	for within := range horizons {
		metrics <- prometheus.MustNewConstMetric(dueMetric, prometheus.GaugeValue, due[within], within)
	}
}
