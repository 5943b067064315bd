// Package bench measures pvc-tether on the sandbox. Each benchmark makes a fixed
// number of requests, whatever b.N is, so run them with -benchtime=1x, as "make bench" does.
//
// Three variables, of make or of the environment, vary them:
//
//	SANDBOX_RELEASE=DIR  measures another release: the absolute path of its source, with its programs in DIR/bin
//	BENCH_KEEP_FOR=0     puts that keep-for on the namespaces, in place of default settings
//	BENCH_SHRINK=20      divides the large sizes by that, for a quick trial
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

// report prints figures as a benchmark of their own.
func report(b *testing.B, name string, figures map[string]float64) {
	b.Helper()
	part(b, name, func(*testing.B) map[string]float64 { return figures })
}

// part takes figures only if -bench selects its name, and prints them without the meaningless time per operation.
func part(b *testing.B, name string, take func(*testing.B) map[string]float64) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		for unit, value := range take(b) {
			b.ReportMetric(value, unit)
		}
	})
}
