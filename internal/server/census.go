package server

import (
	"maps"
	"sync"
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

	namespaceDueClaimsMetric = prometheus.NewDesc("pvc_tether_namespace_due_claims", "A namespace's expiring claims whose deadline is within a time. Each replica reports them all.", []string{"namespace", "within"}, nil)
	namespaceDueBytesMetric  = prometheus.NewDesc("pvc_tether_namespace_due_bytes", "Size of those claims. Each replica reports them all.", []string{"namespace", "within"}, nil)
	namespaceCollectedMetric = prometheus.NewDesc("pvc_tether_namespace_collected_bytes_total", "Size of the volumes that went with a namespace's tethered or expiring claims. Each replica counts them all.", []string{"namespace"}, nil)

	horizons = map[string]time.Duration{"1d": 24 * time.Hour, "7d": 7 * 24 * time.Hour}
)

// census totals the claims at each scrape.
type census struct {
	cache       *cache.Cache
	byNamespace bool

	mu sync.Mutex
	// freed holds the bytes collected in each namespace.
	freed map[string]float64
}

func newCensus(c *cache.Cache, byNamespace bool) *census {
	return &census{cache: c, byNamespace: byNamespace, freed: map[string]float64{}}
}

func (c *census) noteFreed(namespace string, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byNamespace {
		c.freed[namespace] += float64(bytes)
	}
}

func (*census) Describe(descriptions chan<- *prometheus.Desc) {
	for _, metric := range []*prometheus.Desc{claimsMetric, bytesMetric, dueMetric, namespaceDueClaimsMetric, namespaceDueBytesMetric, namespaceCollectedMetric} {
		descriptions <- metric
	}
}

type total struct{ claims, bytes float64 }

func (t total) plus(claim lifetime.Claim) total {
	return total{t.claims + 1, t.bytes + float64(claim.Bytes)}
}

// window is a namespace and one of the horizons. The namespace "" stands for the cluster.
type window struct{ namespace, within string }

// Collect reports nothing while the caches fill, since a part would pass for the whole.
func (c *census) Collect(metrics chan<- prometheus.Metric) {
	if !c.cache.Usable() {
		return
	}
	byState, due := c.count(time.Now())
	for _, state := range lifetime.Plain() {
		metrics <- prometheus.MustNewConstMetric(claimsMetric, prometheus.GaugeValue, byState[state].claims, string(state))
		metrics <- prometheus.MustNewConstMetric(bytesMetric, prometheus.GaugeValue, byState[state].bytes, string(state))
	}
	for within := range horizons {
		metrics <- prometheus.MustNewConstMetric(dueMetric, prometheus.GaugeValue, due[window{"", within}].bytes, within)
	}
	if !c.byNamespace {
		return
	}
	for namespace, freed := range c.freedByNamespace() {
		metrics <- prometheus.MustNewConstMetric(namespaceCollectedMetric, prometheus.CounterValue, freed, namespace)
		for within := range horizons {
			soon := due[window{namespace, within}]
			metrics <- prometheus.MustNewConstMetric(namespaceDueClaimsMetric, prometheus.GaugeValue, soon.claims, namespace, within)
			metrics <- prometheus.MustNewConstMetric(namespaceDueBytesMetric, prometheus.GaugeValue, soon.bytes, namespace, within)
		}
	}
}

func (c *census) count(now time.Time) (byState map[lifetime.State]total, due map[window]total) {
	byState, due = map[lifetime.State]total{}, map[window]total{}
	c.cache.EachClaim(func(claim lifetime.Claim, namespace ownerref.Namespace) {
		state := lifetime.StateOf(claim, namespace)
		byState[state] = byState[state].plus(claim)
		if state != lifetime.Expiring {
			return
		}
		deadline := lifetime.Forecast(c.cache.Around(claim), now).Deadline
		for within, length := range horizons {
			if deadline.IsZero() || deadline.Sub(now) > length {
				continue
			}
			for _, w := range []window{{"", within}, {claim.Namespace, within}} {
				due[w] = due[w].plus(claim)
			}
		}
	})
	return byState, due
}

// freedByNamespace has a zero for each labelled namespace, so that its first deletion shows as growth. It forgets those that have gone.
func (c *census) freedByNamespace() map[string]float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	current := map[string]float64{}
	for name, namespace := range c.cache.Namespaces() {
		if freed, counted := c.freed[name]; counted || namespace.Mode() != ownerref.ModeOff {
			current[name] = freed
		}
	}
	c.freed = current
	return maps.Clone(current)
}
