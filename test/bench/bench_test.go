// Package bench measures pvc-tether on the sandbox. Each benchmark makes a fixed
// number of requests, whatever b.N is, so run them with -benchtime=1x, as "make bench" does.
package bench

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pvc-tether/pvc-tether/test/harness"
)

// concurrently calls do for 0 to n-1, from a number of clients.
func concurrently(b *testing.B, clients, n int, do func(int) error) {
	b.Helper()
	var group errgroup.Group
	group.SetLimit(clients)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	harness.Must(b, group.Wait())
}

func quantile[T time.Duration | float64](samples []T, q float64) T {
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)-1))]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// report prints figures as a benchmark of their own, without the meaningless time per operation.
func report(b *testing.B, name string, figures map[string]float64) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		for unit, value := range figures {
			b.ReportMetric(value, unit)
		}
	})
}
