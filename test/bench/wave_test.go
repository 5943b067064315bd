package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

var (
	// waveLength covers the first survey of the namespace, and at least two more.
	waveLength = shrunk(150 * time.Second)
	// waveProbes is how many rescues, releases and other namespaces' deadlines are tried.
	waveProbes = shrunk(10)
)

// BenchmarkWave lets all the claims of a namespace with 2,000 pods fall due at the same second, on two replicas.
func BenchmarkWave(b *testing.B) {
	for _, claims := range []int{shrunk(5000), shrunk(50_000)} {
		part(b, fmt.Sprint("overdue=", claims), func(b *testing.B) map[string]float64 { return measureWave(b, claims) })
	}
}

func measureWave(b *testing.B, claims int) map[string]float64 {
	c := installedWith(b, sandbox.Options{Faulty: true})
	wave, bystander := newCountdowns(b, c), newCountdowns(b, c)
	deadline := prepareWave(b, wave, bystander, claims)

	// These rescues come in the last second.
	<-time.After(time.Until(deadline) - time.Second)
	for i := range waveProbes {
		harness.Create(wave.Tenant, fixture.Job(wave.claim(i, deadline).Name))
	}
	c.Faults.SetQuietly(sandbox.Fault{Only: "/namespaces/" + wave.Name + "/", Lists: true})
	wave.AwaitDate(deadline)

	var lateness, releases []time.Duration
	for i := range waveProbes {
		lateness = append(lateness, bystander.lateness(i))
		releases = append(releases, release(wave.Tenant))
		wave.AwaitDate(deadline.Add(waveLength * time.Duration(i+1) / time.Duration(waveProbes)))
	}
	collected, err := sandbox.Metric(b.Context(), c.Node.Replicas()[0], "pvc_tether_collected_total")
	harness.Must(b, err)
	deleted, took := collected-float64(waveProbes), time.Since(deadline)
	lists := float64(c.Faults.Hits())
	for i := range waveProbes {
		wave.Await(wave.claim(i, deadline).Name, "outlived-run")
	}
	return map[string]float64{
		"deletions/s": deleted / took.Seconds(), "lists/deletion": lists / deleted, "peak-MiB": peakMiB(b, c),
		"others-latest-s": quantile(lateness, 1).Seconds(), "slowest-release-s": quantile(releases, 1).Seconds(),
	}
}

// prepareWave returns the claims' deadline, which must be chosen before they are made, and come after the replicas have started.
func prepareWave(b *testing.B, wave, bystander countdowns, claims int) time.Time {
	c, ctx := wave.Cluster, b.Context()
	harness.Must(b, c.Scale(ctx, 0))
	crowd(b, wave.Tenant)
	sample := shrunk(1000)
	start := time.Now()
	concurrently(b, 8, sample, func(i int) error { return c.Client.Create(ctx, bystander.claim(i, farOff)) })
	needed := time.Since(start) * time.Duration(claims) / time.Duration(sample)
	deadline := time.Now().Add(needed*3/2 + 30*time.Second).Truncate(time.Second)

	concurrently(b, 8, claims, func(i int) error { return c.Client.Create(ctx, wave.claim(i, deadline)) })
	harness.Must(b, c.Scale(ctx, 2))
	harness.AwaitMetric(b, c, "pvc_tether_caches_fresh", 2)
	if time.Until(deadline) < 2*time.Second {
		b.Fatal("the replicas were not ready before the deadline")
	}
	return deadline
}
