package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

const (
	wavePods = 2000
	// waveLength covers the first survey of the namespace, and at least two more.
	waveLength = 150 * time.Second
	// waveProbes is how many rescues, releases and other namespaces' deadlines are tried.
	waveProbes = 10
)

// BenchmarkWave lets all the claims of a namespace with 2,000 pods fall due at the same second, on two replicas.
func BenchmarkWave(b *testing.B) {
	for _, claims := range []int{5000, 50_000} {
		b.Run(fmt.Sprint("overdue=", claims), func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			for unit, value := range measureWave(b, claims) {
				b.ReportMetric(value, unit)
			}
		})
	}
}

func measureWave(b *testing.B, claims int) map[string]float64 {
	c := harness.Start(b, sandbox.Options{NoArgoController: true, Faulty: true})
	harness.Must(b, c.Install(b.Context()))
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
		wave.AwaitDate(deadline.Add(waveLength * time.Duration(i+1) / waveProbes))
	}
	collected, err := sandbox.Metric(b.Context(), c.Node.Replicas()[0], "pvc_tether_collected_total")
	harness.Must(b, err)
	deleted, took := collected-waveProbes, time.Since(deadline)
	lists := float64(c.Faults.Hits())
	for i := range waveProbes {
		wave.Await(wave.claim(i, deadline).Name, "outlived-run")
	}
	peak := 0.0
	for _, replica := range c.Node.Replicas() {
		peak = max(peak, residentMiB(b, replica.PID(), "VmHWM"))
	}
	return map[string]float64{
		"deletions/s": deleted / took.Seconds(), "lists/deletion": lists / deleted, "peak-MiB": peak,
		"others-latest-s": quantile(lateness, 1).Seconds(), "slowest-release-s": quantile(releases, 1).Seconds(),
	}
}

// prepareWave returns the claims' deadline, which must be chosen before they are made, and come after the replicas have started.
func prepareWave(b *testing.B, wave, bystander countdowns, claims int) time.Time {
	c, ctx := wave.Cluster, b.Context()
	harness.Must(b, c.Scale(ctx, 0))
	concurrently(b, 8, wavePods, func(i int) error {
		pod := enlarge(fixture.Pod(fmt.Sprint("other-", i)))
		pod.Namespace, pod.Name = wave.Name, fmt.Sprint("pod-", i)
		return c.Client.Create(ctx, pod)
	})
	const sample = 1000
	start := time.Now()
	concurrently(b, 8, sample, func(i int) error { return c.Client.Create(ctx, bystander.claim(i, farOff)) })
	needed := time.Since(start) * time.Duration(claims) / sample
	deadline := time.Now().Add(needed*3/2 + 30*time.Second).Truncate(time.Second)

	concurrently(b, 8, claims, func(i int) error { return c.Client.Create(ctx, wave.claim(i, deadline)) })
	harness.Must(b, c.Scale(ctx, 2))
	harness.AwaitMetric(b, c, "pvc_tether_caches_fresh", 2)
	if time.Until(deadline) < 2*time.Second {
		b.Fatal("the replicas were not ready before the deadline")
	}
	return deadline
}
