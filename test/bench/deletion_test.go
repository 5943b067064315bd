package bench

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

func claimOf(wf *wfv1.Workflow) types.NamespacedName {
	return types.NamespacedName{Namespace: wf.Namespace, Name: claimName(wf)}
}

// deleteSteadily deletes one Workflow at each tick, and returns when it did. It waits out an API server that is down.
func deleteSteadily(ctx context.Context, c *sandbox.Cluster, workflows []*wfv1.Workflow, interval time.Duration) ([]time.Time, error) {
	deleted := make([]time.Time, len(workflows))
	tick := time.Tick(interval)
	for i, wf := range workflows {
		<-tick
		deleted[i] = time.Now()
		if err := sandbox.Until(ctx, func() error { return client.IgnoreNotFound(c.Client.Delete(ctx, wf)) }); err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

func waitFigures(waits []time.Duration) map[string]float64 {
	return map[string]float64{"median-wait-s": quantile(waits, .5).Seconds(), "longest-wait-s": quantile(waits, 1).Seconds()}
}

// BenchmarkQuietDeletion deletes one Workflow at a time, and times its claim. The traffic is that of a claim's whole life.
func BenchmarkQuietDeletion(b *testing.B) {
	runs := shrunk(9)
	c := installedWith(b, sandbox.Options{Faulty: true})
	tenants := newTenants(b, c, 1)
	gone := watchDepartures(b, c)
	stopRecording := c.Faults.Record()
	workflows := addRuns(b, tenants, runs, 1)
	awaitQuiet(b, c)
	setPhase(b, c, workflows, wfv1.WorkflowSucceeded)

	var waits []time.Duration
	for _, wf := range workflows {
		deleted := time.Now()
		harness.Must(b, c.Client.Delete(b.Context(), wf))
		waits = append(waits, gone.await(b, claimOf(wf)).Sub(deleted))
		awaitQuiet(b, c)
	}
	figures := waitFigures(waits)
	maps.Copy(figures, trafficPerClaim(stopRecording(), runs))
	report(b, fmt.Sprint("runs=", runs), figures)
}

// measureStream deletes finished Workflows at a steady rate, and follows two replicas from the first until the last claim has gone.
func measureStream(b *testing.B, c *sandbox.Cluster, workflows []*wfv1.Workflow, interval time.Duration) map[string]float64 {
	gone := watchDepartures(b, c)
	stopRecording := c.Faults.Record()
	start := time.Now()
	var waits []time.Duration
	busy := processorCost(b, c, func() {
		deleted, err := deleteSteadily(b.Context(), c, workflows, interval)
		harness.Must(b, err)
		for i, wf := range workflows {
			waits = append(waits, gone.await(b, claimOf(wf)).Sub(deleted[i]))
		}
	})
	figures := waitFigures(waits)
	figures["both-replicas-cpu-%"] = 100 * busy.Seconds() / time.Since(start).Seconds()
	figures["peak-MiB"] = peakMiB(b, c)
	maps.Copy(figures, trafficPerClaim(stopRecording(), len(workflows)))
	return figures
}

// BenchmarkCrowdedNamespace deletes a Workflow each second, where a live reading is costly.
func BenchmarkCrowdedNamespace(b *testing.B) {
	runs := shrunk(120)
	c := installedWith(b, sandbox.Options{Faulty: true})
	tenants := newTenants(b, c, 1)
	crowd(b, tenants[0])
	workflows := addRuns(b, tenants, runs, 1)
	setPhase(b, c, workflows, wfv1.WorkflowSucceeded)
	report(b, fmt.Sprint("runs=", runs), measureStream(b, c, workflows, time.Second))
}

// BenchmarkManyNamespaces deletes four Workflows a second across 50 namespaces, with the garbage collector as slow as a real cluster's.
// It also times that collector's other work, before and meanwhile.
func BenchmarkManyNamespaces(b *testing.B) {
	const namespaces, interval = 50, time.Second / 4
	runs := shrunk(2000)
	c := installedWith(b, sandbox.Options{Faulty: true, DefaultControllerRate: true})
	workflows := addRuns(b, newTenants(b, c, namespaces), runs, 1)
	setPhase(b, c, workflows, wfv1.WorkflowSucceeded)
	bystander := harness.NewTenant(b, c, "")
	idle, err := timeCollection(bystander)
	harness.Must(b, err)

	stopProbing := probeCollector(bystander)
	figures := measureStream(b, c, workflows, interval)
	delays := stopProbing()
	figures["collector-idle-ms"] = milliseconds(idle)
	figures["collector-median-ms"] = milliseconds(quantile(delays, .5))
	figures["collector-longest-ms"] = milliseconds(quantile(delays, 1))
	report(b, fmt.Sprint("runs=", runs), figures)
}
